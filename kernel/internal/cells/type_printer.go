package cells

import (
	"fmt"
	"go/types"
	"strconv"
)

// printType returns a type expression for t that is valid in any later cell. It returns nil if there
// is none: t involves a library's unexported type, a type parameter or a function-local type.
func (p *checkedUnit) printType(t types.Type) template {
	s := typePrinter{checkedUnit: p}
	if typeExpr := s.print(t); !s.failed {
		return typeExpr
	}
	return nil
}

// printSignature omits the parameter names. results is nil if printType would return nil.
func (p *checkedUnit) printSignature(t *types.Signature) (parameters []template, results template) {
	s := typePrinter{checkedUnit: p}
	if parameters, results = s.signature(t); s.failed {
		return nil, nil
	}
	return parameters, results
}

type typePrinter struct {
	*checkedUnit
	failed         bool
	unexportedFrom *types.Package // the library that declares an unexported part of the type
}

var channelKeywords = map[types.ChanDir]string{
	types.SendRecv: "chan", types.SendOnly: "chan<-", types.RecvOnly: "<-chan",
}

func (s *typePrinter) print(t types.Type) template {
	switch t := t.(type) {
	case *types.Basic:
		if t.Kind() == types.UnsafePointer {
			return concat(s.packageSymbol("unsafe"), ".Pointer")
		}
		return concat(types.Typ[t.Kind()].Name())
	case *types.Pointer:
		return concat("*", s.print(t.Elem()))
	case *types.Slice:
		return concat("[]", s.print(t.Elem()))
	case *types.Array:
		return concat(fmt.Sprintf("[%d]", t.Len()), s.print(t.Elem()))
	case *types.Map:
		return concat("map[", s.print(t.Key()), "]", s.print(t.Elem()))
	case *types.Chan:
		return concat(channelKeywords[t.Dir()], " (", s.print(t.Elem()), ")")
	case *types.Signature:
		parameters, results := s.signature(t)
		return concat("func(", commaList(parameters), ")", results)
	case *types.Struct:
		return s.printStruct(t)
	case *types.Interface:
		typeExpr := concat("interface{")
		for method := range t.Methods() {
			parameters, results := s.signature(method.Signature())
			typeExpr = concat(typeExpr, s.memberName(method), "(", commaList(parameters), ")", results, ";")
		}
		return concat(typeExpr, "}")
	case *types.Alias:
		if actual := s.printType(types.Unalias(t)); actual != nil {
			return actual
		}
		return s.printNamed(t.Obj(), t.TypeArgs())
	case *types.Named:
		return s.printNamed(t.Obj(), t.TypeArgs())
	}
	s.failed = true
	return nil
}

func (s *typePrinter) printNamed(object *types.TypeName, arguments *types.TypeList) (typeExpr template) {
	switch {
	case object.Pkg() == nil:
		typeExpr = concat(object.Name())
	case object.Parent() == s.checked.Scope():
		typeExpr = concat(s.symbolOf(object))
	case object.Pkg() != s.checked && object.Exported():
		typeExpr = concat(s.packageSymbol(object.Pkg().Path()), ".", object.Name())
	default:
		s.failed = true
		if object.Pkg() != s.checked {
			s.unexportedFrom = object.Pkg()
		}
	}
	if arguments.Len() == 0 {
		return typeExpr
	}
	var list []template
	for argument := range arguments.Types() {
		list = append(list, s.print(argument))
	}
	return concat(typeExpr, "[", commaList(list), "]")
}

func (s *typePrinter) memberName(object types.Object) string {
	s.failed = s.failed || !object.Exported() && object.Pkg() != s.checked
	return object.Name()
}

func (s *typePrinter) printStruct(t *types.Struct) template {
	typeExpr := concat("struct{")
	for i := range t.NumFields() {
		field := t.Field(i)
		alias, isAlias := field.Type().(*types.Alias)
		name := s.memberName(field)
		switch {
		case !field.Embedded():
			typeExpr = concat(typeExpr, name, " ", s.print(field.Type()))
		case isAlias:
			typeExpr = concat(typeExpr, s.printNamed(alias.Obj(), alias.TypeArgs()))
		default:
			typeExpr = concat(typeExpr, s.print(field.Type()))
		}
		if tag := t.Tag(i); tag != "" {
			typeExpr = concat(typeExpr, " ", strconv.Quote(tag))
		}
		typeExpr = concat(typeExpr, ";")
	}
	return concat(typeExpr, "}")
}

func (s *typePrinter) signature(t *types.Signature) (parameters []template, results template) {
	for i := range t.Params().Len() {
		if parameter := t.Params().At(i).Type(); t.Variadic() && i == t.Params().Len()-1 {
			parameters = append(parameters, concat("...", s.print(parameter.(*types.Slice).Elem())))
		} else {
			parameters = append(parameters, s.print(parameter))
		}
	}
	var list []template
	for result := range t.Results().Variables() {
		list = append(list, s.print(result.Type()))
	}
	return parameters, concat("(", commaList(list), ")")
}
