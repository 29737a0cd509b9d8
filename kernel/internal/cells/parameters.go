package cells

import (
	"context"
	"encoding/json"
	"fmt"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/decodelab/decodelab/kernel/internal/gotypes"
)

// ParameterStatement returns Go code that sets name to a JSON value. If name is already a variable or
// a constant, it keeps its type. Otherwise the type is inferred from the value.
func (n *Notebook) ParameterStatement(ctx context.Context, name, jsonValue string) (string, error) {
	if !token.IsIdentifier(name) {
		return "", fmt.Errorf("the parameter name %q is not a Go identifier", name)
	}
	if !json.Valid([]byte(jsonValue)) {
		return "", fmt.Errorf("the value of %s is %q; expected JSON", name, jsonValue)
	}
	decoder := json.NewDecoder(strings.NewReader(jsonValue))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return "", err
	}
	p, err := n.checkScope(ctx)
	if err != nil {
		return "", err
	}
	b, bound := n.scope[scopeKey{name: name}]
	if !bound || b.kind != variable && b.kind != constant {
		return name + " := " + p.formatParameter(value, inferType(value)), nil
	}
	t := p.checked.Scope().Lookup(name).Type()
	expression := p.formatParameter(value, t)
	switch {
	case b.kind == variable:
		return name + " = " + expression, nil
	case t == types.Typ[types.UntypedFloat]:
		return fmt.Sprintf("const %s = 0.0 + %s", name, expression), nil
	case gotypes.HasInfo(t, types.IsUntyped):
		return fmt.Sprintf("const %s = %s", name, expression), nil
	}
	return fmt.Sprintf("const %s %s = %s", name, types.TypeString(t, p.Qualifier), expression), nil
}

var anyType = types.Universe.Lookup("any").Type()

func inferType(value any) types.Type {
	switch value := value.(type) {
	case bool:
		return types.Typ[types.Bool]
	case string:
		return types.Typ[types.String]
	case json.Number:
		if _, err := value.Int64(); err == nil {
			return types.Typ[types.Int]
		}
		return types.Typ[types.Float64]
	case []any:
		return types.NewSlice(inferElementType(value))
	case map[string]any:
		return types.NewMap(types.Typ[types.String], inferElementType(slices.Collect(maps.Values(value))))
	}
	return anyType
}

func inferElementType(values []any) types.Type {
	common := anyType
	for i, value := range values {
		t := inferType(value)
		switch {
		case i == 0 || types.Identical(t, common):
			common = t
		case gotypes.HasInfo(t, types.IsNumeric) && gotypes.HasInfo(common, types.IsNumeric):
			common = types.Typ[types.Float64]
		default:
			return anyType
		}
	}
	return common
}

// formatParameter returns an expression for value that is assignable to t. If the two do not match,
// the type checker reports it when the statement is compiled.
func (p *checkedUnit) formatParameter(value any, t types.Type) string {
	typeName := func(t types.Type) string { return types.TypeString(t, p.Qualifier) }
	var elements []string
	switch value := value.(type) {
	case nil:
		return "any(nil)"
	case string:
		if duration, err := time.ParseDuration(value); err == nil && typeName(t) == "time.Duration" {
			return fmt.Sprint(int64(duration))
		}
		return strconv.Quote(value)
	case []any:
		if !gotypes.Is[*types.Slice](t) {
			t = inferType(value)
		}
		for _, element := range value {
			elements = append(elements, p.formatParameter(element, t.Underlying().(*types.Slice).Elem()))
		}
	case map[string]any:
		if !gotypes.Is[*types.Map](t) {
			t = inferType(value)
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			element := p.formatParameter(value[key], t.Underlying().(*types.Map).Elem())
			elements = append(elements, strconv.Quote(key)+": "+element)
		}
	default:
		if gotypes.HasInfo(t, types.IsString) { // papermill -p parses 7 and true before it knows the type
			return strconv.Quote(fmt.Sprint(value))
		}
		return fmt.Sprint(value)
	}
	return typeName(t) + "{" + strings.Join(elements, ", ") + "}"
}
