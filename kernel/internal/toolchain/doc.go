package toolchain

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"path/filepath"
	"slices"
)

// Doc returns the doc comment of a package, or of an object that a package declares.
func (t *Toolchain) Doc(object types.Object) string {
	if name, isPackage := object.(*types.PkgName); isPackage {
		return t.packageDoc(t.packages[name.Imported().Path()])
	}
	if object.Pkg() == nil || t.packages[object.Pkg().Path()] == nil {
		return ""
	}
	position := t.files.Position(object.Pos())
	filename := filepath.Join(t.packages[object.Pkg().Path()].Dir, path.Base(position.Filename))
	if t.docs[filename] == nil {
		t.docs[filename] = parseDocs(filename)
	}
	return t.docs[filename][docKey{object.Name(), position.Line}]
}

// docKey identifies a declaration in a file.
type docKey struct {
	name string
	line int
}

func parseDocs(filename string) map[docKey]string {
	docs := map[docKey]string{}
	fileSet := token.NewFileSet()
	file, err := parser.ParseFile(fileSet, filename, nil, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return docs
	}
	ast.PreorderStack(file, nil, func(node ast.Node, parents []ast.Node) bool {
		if ident, ok := node.(*ast.Ident); ok {
			key := docKey{ident.Name, fileSet.Position(ident.Pos()).Line}
			if docs[key] == "" {
				docs[key] = commentOf(parents)
			}
		}
		_, isBody := node.(*ast.BlockStmt)
		return !isBody
	})
	return docs
}

// commentOf returns the comment of the innermost declaration in parents, or else that of its group.
func commentOf(parents []ast.Node) (text string) {
	for _, parent := range slices.Backward(parents) {
		switch parent := parent.(type) {
		case *ast.Field:
			return parent.Doc.Text() + parent.Comment.Text()
		case *ast.FuncDecl:
			return parent.Doc.Text()
		case *ast.ValueSpec:
			text = parent.Doc.Text() + parent.Comment.Text()
		case *ast.TypeSpec:
			text = parent.Doc.Text()
		case *ast.GenDecl:
			return parent.Doc.Text()
		}
		if text != "" {
			break
		}
	}
	return text
}

func (t *Toolchain) packageDoc(p *packageInfo) (text string) {
	if p == nil {
		return ""
	}
	for _, name := range p.GoFiles {
		const mode = parser.PackageClauseOnly | parser.ParseComments
		if file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(p.Dir, name), nil, mode); err == nil {
			text += file.Doc.Text()
		}
	}
	return text
}
