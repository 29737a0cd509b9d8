package cells

import (
	"fmt"
	"go/types"
	"iter"
)

// newBoxedVariable declares a variable whose type t is unexported from a library. Later cells cannot
// name t, so their code infers it from an exported expression of that type. It returns nil if the
// library has no such expression.
func (p *checkedUnit) newBoxedVariable(old *symbol, name string, t types.Type) *symbol {
	s := typePrinter{checkedUnit: p}
	s.print(t)
	if s.unexportedFrom == nil {
		return nil
	}
	library, err := p.packages.Import(p.ctx, s.unexportedFrom.Path())
	if err != nil {
		return nil
	}
	for value, valueType := range p.exportedValues(library) {
		result := -1
		signature, isFunction := valueType.(*types.Signature)
		for i := 0; isFunction && i < signature.Results().Len(); i++ {
			if types.Identical(signature.Results().At(i).Type(), t) {
				result = i
			}
		}
		if result < 0 && !types.Identical(valueType, t) {
			continue
		}
		var use template
		variable := p.intern(old, variable, name, func(self *symbol) (stubDecl, fullDecl template) {
			example, box := value, self.mangledName()+"box"
			var helper template
			if result >= 0 {
				example = concat(self.mangledName(), "of(", value, ")")
				helper = zeroResult(self.mangledName()+"of", signature, result)
			}
			use = concat("(*", runtimeAlias, ".Box(&", box, ", ", example, "))")
			stubDecl = concat(helper, "var ", self, " = ", example)
			return stubDecl, concat(helper, "var ", box, " any\nfunc _() { _ = ", example, " }")
		})
		variable.linkName = use.render(func(library *symbol) string { return library.linkName })
		return variable
	}
	return nil
}

// exportedValues lists expressions that are safe to evaluate: a library's variables and
// functions, and the fields and methods of its types.
func (p *checkedUnit) exportedValues(library *types.Package) iter.Seq2[template, types.Type] {
	return func(yield func(template, types.Type) bool) {
		for _, name := range library.Scope().Names() {
			object := library.Scope().Lookup(name)
			qualified := concat(p.packageSymbol(library.Path()), ".", name)
			generic, _ := object.Type().(interface{ TypeParams() *types.TypeParamList })
			_, isType := object.(*types.TypeName)
			if !object.Exported() || generic != nil && generic.TypeParams() != nil {
				continue
			}
			if !isType {
				if !yield(qualified, object.Type()) {
					return
				}
				continue
			}
			receiver, typeExpr := object.Type(), qualified
			if !types.IsInterface(receiver) {
				receiver, typeExpr = types.NewPointer(receiver), concat("(*", qualified, ")")
			}
			for method := range types.NewMethodSet(receiver).Methods() {
				m := method.Obj().(*types.Func)
				parameters := []*types.Var{types.NewParam(0, nil, "", receiver)}
				for parameter := range m.Signature().Params().Variables() {
					parameters = append(parameters, parameter)
				}
				expression := types.NewSignatureType(
					nil, nil, nil, types.NewTuple(parameters...), m.Signature().Results(), m.Signature().Variadic())
				if m.Exported() && !yield(concat(typeExpr, ".", m.Name()), expression) {
					return
				}
			}
			if structure, ok := object.Type().Underlying().(*types.Struct); ok {
				for field := range structure.Fields() {
					if field.Exported() && !yield(concat(qualified, "{}.", field.Name()), field.Type()) {
						return
					}
				}
			}
		}
	}
}

// zeroResult declares a generic function that takes a function with the arity of signature and
// returns the zero value of its result at index result.
func zeroResult(name string, signature *types.Signature, result int) template {
	var all, parameters, results []template
	for i := range signature.Params().Len() {
		parameter := concat(fmt.Sprint("P", i))
		all = append(all, parameter)
		if signature.Variadic() && i == signature.Params().Len()-1 {
			parameter = concat("...", parameter)
		}
		parameters = append(parameters, parameter)
	}
	for i := range signature.Results().Len() {
		results = append(results, concat(fmt.Sprint("R", i)))
	}
	return concat("func ", name, "[", commaList(append(all, results...)), " any]",
		"(func(", commaList(parameters), ") (", commaList(results), ")) (zero ", results[result], ") { return }\n")
}
