package cells

import (
	"fmt"
	"go/ast"
	goconstant "go/constant"
	"go/token"
	"go/types"
)

// declare binds the cell's types and constants, and the signatures of its functions and methods.
func (d *compilation) declare() error {
	var decls []ast.Decl
	for _, source := range d.declarations {
		for _, ident := range declaredIdents(source.Decl) {
			if isPredeclaredType(ident.Name) {
				return d.errorAt(ident.Pos(), "cannot redeclare the predeclared type %s; choose another name", ident.Name)
			}
			delete(d.scope, scopeKey{name: ident.Name})
		}
		if f, ok := source.Decl.(*ast.FuncDecl); !ok {
			decls = append(decls, source.Decl)
		} else if f.Body == nil {
			return d.errorAt(f.Pos(), "missing function body")
		} else {
			signature := *f
			infiniteLoop := &ast.ForStmt{Body: &ast.BlockStmt{}} // a terminating statement for any result list
			signature.Body = &ast.BlockStmt{Lbrace: f.Body.Lbrace, List: []ast.Stmt{infiniteLoop}, Rbrace: f.Body.Rbrace}
			decls = append(decls, &signature)
		}
	}
	if len(decls) == 0 {
		return nil
	}
	for _, source := range d.declarations {
		if receiver, method := methodName(source.Decl); receiver != "" {
			if owner := d.scope[scopeKey{name: receiver}].symbol; owner != nil {
				delete(d.scope, scopeKey{owner, method})
			}
		}
	}
	p, err := d.check(decls, nil)
	if err != nil {
		return err
	}
	if err := p.declareTypesAndConstants(); err != nil {
		return err
	}
	return p.declareFunctions()
}

// declareTypesAndConstants reuses the symbol of each declaration that is unchanged. Declarations may
// be mutually recursive, so it assumes that none changed and iterates to a fixed point.
func (p *checkedUnit) declareTypesAndConstants() error {
	type spec struct {
		source *declaration
		ident  *ast.Ident
		kind   kind
		decl   template
	}
	var specs []*spec
	for _, source := range p.declarations {
		group, ok := source.Decl.(*ast.GenDecl)
		if !ok {
			continue
		}
		specKind := constant
		if group.Tok == token.TYPE {
			specKind = typeName
		}
		for _, ident := range declaredIdents(group) {
			s := p.previousSymbol(scopeKey{name: ident.Name})
			if s == nil || s.kind != specKind {
				s = p.newSymbol(specKind, ident.Name)
			}
			p.objects[p.Defs[ident]] = s
			specs = append(specs, &spec{source: source, ident: ident, kind: specKind})
		}
	}
	for converged := false; !converged; {
		converged = true
		for _, spec := range specs {
			object := p.Defs[spec.ident]
			if spec.kind == typeName {
				spec.decl = concat("type ", p.rewrite(spec.source.Decl))
			} else {
				spec.decl = p.constantDecl(object.(*types.Const))
			}
			if spec.decl == nil {
				return p.errorAt(spec.ident.Pos(), "constant %s has the unexported type %s, which other cells cannot name",
					spec.ident.Name, object.Type())
			}
			if old := p.objects[object].fullDecl; old != nil && old.normalizedText() != spec.decl.normalizedText() {
				p.objects[object] = p.newSymbol(spec.kind, spec.ident.Name)
				converged = false
			}
		}
	}
	for _, spec := range specs {
		object := p.Defs[spec.ident]
		s := p.objects[object]
		s.stubDecl, s.fullDecl = spec.decl, spec.decl
		if named, ok := object.Type().(*types.Named); ok && spec.kind == typeName {
			constraint, isInterface := named.Underlying().(*types.Interface)
			s.isConcrete = named.Obj() == object && named.TypeParams() == nil && (!isInterface || constraint.IsMethodSet())
		}
		p.bind(scopeKey{name: spec.ident.Name}, s, spec.source, p.rewrite(spec.source.Decl).referencedSymbols())
	}
	return nil
}

// untypedPrefixes give a literal the untyped kind that its value alone would not have.
var untypedPrefixes = map[types.BasicKind]string{
	types.UntypedRune:    `'\x00' + `,
	types.UntypedFloat:   "0.0 + ",
	types.UntypedComplex: "0i + ",
}

// constantDecl declares c by its exact value. It returns nil if other cells cannot name its type.
func (p *checkedUnit) constantDecl(c *types.Const) template {
	value := formatConstant(c.Val())
	if basic, ok := c.Type().(*types.Basic); ok && basic.Info()&types.IsUntyped != 0 {
		return concat("const ", p.objects[c], " = ", untypedPrefixes[basic.Kind()], value)
	}
	if typeExpr := p.printType(c.Type()); typeExpr != nil {
		return concat("const ", p.objects[c], " ", typeExpr, " = ", value)
	}
	return nil
}

func formatConstant(value goconstant.Value) string {
	switch value.Kind() {
	case goconstant.Bool: // a cell may shadow true and false
		if goconstant.BoolVal(value) {
			return "0 == 0"
		}
		return "0 != 0"
	case goconstant.Float: // a fraction, or a hexadecimal float
		return "1.0*" + value.ExactString()
	case goconstant.Complex:
		return fmt.Sprintf("%s + 1i*%s", formatConstant(goconstant.Real(value)), formatConstant(goconstant.Imag(value)))
	}
	return value.ExactString()
}
