package completion

import (
	"cmp"
	"context"
	"fmt"
	"go/doc"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/kernel/internal/cellruntime"
	"github.com/decodelab/decodelab/kernel/internal/cells"
	"github.com/decodelab/decodelab/kernel/internal/gotypes"
	"github.com/decodelab/decodelab/kernel/internal/lexer"
)

// Inspect documents the name at the cursor, or else the function whose argument list contains the cursor.
func (c *Completer) Inspect(ctx context.Context, code string, cursor int) (text string) {
	offsets := []int{cursor}
	brackets := lexer.OpenBrackets(code[:cursor])
	if i := slices.IndexFunc(brackets, func(l lexer.Lexeme) bool { return l.Token == token.LPAREN }); i >= 0 {
		offsets = append(offsets, brackets[i].Offset)
	}
	for _, offset := range offsets {
		if start, end := lexer.IdentRange(code, offset); start < end && text == "" {
			c.Notebook.CheckPartialCell(ctx, code, start, end, func(p *cells.PartialCell) {
				if object := c.findObject(ctx, p); object != nil {
					text = c.describe(p, object)
				}
			})
		}
	}
	return strings.TrimSpace(cellruntime.Demangle(text))
}

func (c *Completer) findObject(ctx context.Context, p *cells.PartialCell) types.Object {
	name := p.Ident.Name
	if object := p.ObjectOf(p.Ident); object != nil {
		return object
	}
	for _, field := range listLiteralFields(p) { // the cell may be truncated before the colon
		if field.Name() == name {
			return field
		}
	}
	if paths := c.Packages.Candidates(name); len(paths) > 0 {
		if library, err := c.Packages.Import(ctx, paths[0]); err == nil {
			return types.NewPkgName(token.NoPos, p.Package(), name, library)
		}
	}
	return nil
}

func (c *Completer) describe(p *cells.PartialCell, object types.Object) string {
	header := types.ObjectString(object, p.Qualifier)
	if name, isPackage := object.(*types.PkgName); isPackage {
		return joinSections(header, c.Packages.Doc(object), c.formatPackageMembers(name.Imported()))
	}
	comment := c.Packages.Doc(object)
	if object.Pkg() == p.Package() {
		var source string
		source, comment = p.Definition(object)
		header = cmp.Or(source, header)
	} else if _, isType := object.(*types.TypeName); isType && object.Pkg() != nil {
		header = c.formatType(p, object)
	}
	named, isNamed := types.Unalias(gotypes.Dereference(object.Type())).(*types.Named)
	_, isVariable := object.(*types.Var)
	_, isType := object.(*types.TypeName)
	if isNamed && isVariable && comment == "" {
		comment = c.Packages.Doc(named.Obj())
	}
	if isNamed && isType {
		methods := slices.DeleteFunc(listMethods(named), func(m types.Object) bool { return !isAccessible(p, m) })
		return joinSections(header, comment, c.formatSummaries("Methods", methods))
	}
	return joinSections(header, comment)
}

func joinSections(sections ...string) string {
	var nonEmpty []string
	for _, section := range sections {
		if section = strings.TrimSpace(section); section != "" {
			nonEmpty = append(nonEmpty, section)
		}
	}
	return strings.Join(nonEmpty, "\n\n")
}

// formatType prints a library's type declaration. A struct has its exported fields with their comments, and no tags.
func (c *Completer) formatType(p *cells.PartialCell, object types.Object) string {
	prefix := fmt.Sprintf("type %s.%s ", object.Pkg().Name(), object.Name())
	structType, isStruct := object.Type().Underlying().(*types.Struct)
	if !isStruct {
		return prefix + types.TypeString(object.Type().Underlying(), p.Qualifier)
	}
	var fields strings.Builder
	previousComment := ""
	for field := range structType.Fields() {
		if !field.Exported() {
			continue
		}
		if comment := c.Packages.Doc(field); comment != previousComment { // fields on one line share a comment
			for line := range strings.Lines(comment) {
				fields.WriteString("    // " + line)
			}
			previousComment = comment
		}
		fmt.Fprintf(&fields, "    %s %s\n", field.Name(), types.TypeString(field.Type(), p.Qualifier))
	}
	if fields.Len() == 0 {
		return prefix + "struct{ /* unexported fields */ }"
	}
	return prefix + "struct {\n" + fields.String() + "}"
}

func (c *Completer) formatPackageMembers(library *types.Package) string {
	var functions, typeNames, values []types.Object
	for _, object := range listObjects(library.Scope()) {
		if !object.Exported() {
			continue
		}
		switch object.(type) {
		case *types.Func:
			functions = append(functions, object)
		case *types.TypeName:
			typeNames = append(typeNames, object)
		default:
			values = append(values, object)
		}
	}
	return joinSections(
		c.formatSummaries("Functions", functions),
		c.formatSummaries("Types", typeNames),
		c.formatSummaries("Variables and constants", values),
	)
}

// formatSummaries lists each object with its signature and the first sentence of its comment.
func (c *Completer) formatSummaries(heading string, objects []types.Object) string {
	if len(objects) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString(heading + ":\n")
	for _, object := range objects {
		qualifier := func(other *types.Package) string {
			if other == object.Pkg() {
				return ""
			}
			return other.Name()
		}
		signature := ""
		if function, isFunction := object.(*types.Func); isFunction {
			signature = strings.TrimPrefix(types.TypeString(function.Type(), qualifier), "func")
		}
		fmt.Fprintf(&text, "    %s%s\n", object.Name(), signature)
		if synopsis := new(doc.Package).Synopsis(c.Packages.Doc(object)); synopsis != "" {
			fmt.Fprintf(&text, "        %s\n", synopsis)
		}
	}
	return text.String()
}
