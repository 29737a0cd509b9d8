package cells

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
)

// functionBody is a function whose signature is bound and whose body is not yet compiled.
type functionBody struct {
	source *declaration
	decl   *ast.FuncDecl
	key    scopeKey
	symbol *symbol // nil for main and init
	// isDirect is set for a function without a slot. Every cell that uses it compiles its body again.
	isDirect bool
	// receiver is the type of a method's receiver.
	receiver template
}

func (p *checkedUnit) declareFunctions() error {
	for _, source := range p.declarations {
		decl, ok := source.Decl.(*ast.FuncDecl)
		if !ok {
			continue
		}
		b := &functionBody{source: source, decl: decl, key: scopeKey{name: decl.Name.Name}}
		p.functions = append(p.functions, b)
		if isEntryFunction(decl) || decl.Name.Name == "_" {
			continue
		}
		signature := p.Defs[decl.Name].Type().(*types.Signature)
		if receiver := signature.Recv(); receiver != nil {
			base := types.Unalias(receiver.Type())
			if pointer, ok := base.(*types.Pointer); ok {
				base = types.Unalias(pointer.Elem())
			}
			b.key.owner = p.symbolOf(base.(*types.Named).Obj())
		}
		// A variable cannot be generic, and recover works only directly in the deferred function.
		isGeneric := signature.TypeParams() != nil || signature.RecvTypeParams() != nil
		b.isDirect = isGeneric || decl.Recv != nil && collectIdentNames(decl.Body)["recover"]
		if b.isDirect {
			b.symbol = p.newSymbol(function, decl.Name.Name)
			b.symbol.linkName = ""
			b.symbol.stubDecl = concat(p.header(b, b.symbol), "{for{}}")
		} else {
			b.symbol = p.newSlot(b, signature)
		}
		if b.symbol == nil {
			return p.errorAt(decl.Pos(), "the signature of %s has a type that other cells cannot name", decl.Name.Name)
		}
		p.bind(b.key, b.symbol, source, nil)
	}
	return nil
}

// header rewrites a function up to its body. name is a string or a *symbol; a method ignores a *symbol.
func (p *checkedUnit) header(b *functionBody, name any) template {
	if _, isSymbol := name.(*symbol); isSymbol && b.decl.Recv != nil {
		name = b.decl.Name.Name
	}
	header := concat("func ")
	if b.decl.Recv != nil {
		header = concat(header, p.rewrite(b.decl.Recv), " ")
	}
	signature := *b.decl.Type
	signature.Func = b.decl.Name.End()
	return concat(header, name, p.rewrite(&signature), " ")
}

// newSlot declares a function as a variable of function type, and a method as a call to such a variable.
// It returns nil if other cells cannot name the signature.
func (p *checkedUnit) newSlot(b *functionBody, signature *types.Signature) *symbol {
	parameters, results := p.printSignature(signature)
	if results == nil {
		return nil
	}
	name := b.decl.Name.Name
	old := p.previousSymbol(b.key)
	if signature.Recv() == nil {
		typeExpr := concat("(", commaList(parameters), ")", results)
		s := p.intern(old, function, name, func(self *symbol) (stubDecl, fullDecl template) {
			register := concat("var _ = ", runtimeAlias, ".RegisterAddress(", fmt.Sprint(self.id), ", &", self, ", nil)")
			return concat("func ", self, typeExpr, "{for{}}"), concat("var ", self, " func", typeExpr, "\n", register)
		})
		s.hasRuntimeID = true
		return s
	}

	b.receiver = p.printType(signature.Recv().Type())
	var named, arguments []template
	for i, parameter := range slices.Concat([]template{b.receiver}, parameters) {
		argument := concat(fmt.Sprint(mangleMarker, "a", i))
		named = append(named, concat(argument, " ", parameter))
		arguments = append(arguments, argument)
	}
	header := concat("func (", named[0], ") ", name, "(", commaList(named[1:]), ")", results)
	call := commaList(arguments)
	if signature.Variadic() {
		call = concat(call, "...")
	}
	verb := ""
	if signature.Results().Len() > 0 {
		verb = "return "
	}
	return p.intern(old, function, name, func(self *symbol) (stubDecl, fullDecl template) {
		slot := concat("var ", self, " func(", commaList(named), ")", results, "\n")
		return concat(header, "{for{}}"), concat(slot, header, "{", verb, self, "(", call, ")}")
	})
}

// compiledFunctions is the generated code for a cell's functions and methods.
type compiledFunctions struct {
	decls, slotAssignments, initCalls, mainCall template
}

func (d *compilation) compileBodies() (compiled compiledFunctions, err error) {
	if len(d.functions) == 0 {
		return compiled, nil
	}
	var decls []ast.Decl
	for _, b := range d.functions {
		anonymous := *b.decl // its stub declares the name
		anonymous.Name = blankIdent(b.decl.Name.Pos())
		decls = append(decls, &anonymous)
	}
	p, err := d.check(decls, nil)
	if err != nil {
		return compiled, err
	}
	p.collectInstances()

	for _, b := range d.functions {
		name := d.newSymbol(local, b.decl.Name.Name).linkName
		var text template
		if b.isDirect {
			text = d.withLineDirective(b.decl.Pos(), concat(p.header(b, b.symbol), p.rewriteBody(b.decl.Body)))
			b.symbol.fullDecl = text
		} else {
			text = d.withLineDirective(b.decl.Pos(), concat(p.header(b, name), p.rewriteBody(b.decl.Body)))
			compiled.decls = append(compiled.decls, text...)
		}
		if isInit(b.decl) && !d.cell.isReplay && slices.Contains(d.cell.declarations, b.source) {
			compiled.initCalls = concat(compiled.initCalls, name, "()\n")
		}
		switch {
		case b.symbol == nil && b.decl.Name.Name == "main":
			compiled.mainCall = concat(name, "()\n")
		case b.symbol == nil || b.isDirect:
		case b.receiver != nil:
			compiled.slotAssignments = concat(compiled.slotAssignments, b.symbol, " = (", b.receiver, ").", name, "\n")
		default:
			compiled.slotAssignments = concat(compiled.slotAssignments, b.symbol, " = ", name, "\n")
		}
		if b.symbol != nil {
			d.declared[b.key] = binding{symbol: b.symbol, source: b.source, uses: text.referencedSymbols()}
		}
	}
	return compiled, nil
}

// earlierInits calls the init_* functions of earlier cells, which GoNB runs before every cell.
func (d *compilation) earlierInits() (calls template) {
	var found []binding
	for _, b := range d.declared {
		if b.source != nil && isInit(b.source.Decl) && !d.cell.isReplay && !slices.Contains(d.cell.declarations, b.source) {
			found = append(found, b)
		}
	}
	slices.SortFunc(found, func(a, b binding) int { return int(a.source.Pos() - b.source.Pos()) })
	for _, b := range found {
		calls = concat(calls, b.symbol, "()\n")
	}
	return calls
}
