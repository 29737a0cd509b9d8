package frame

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// function is a function that expressions can call.
type function func(e *evaluator, arguments []operand) (operand, error)

type signature struct {
	name          string
	argumentCount int
}

var functions = map[signature]function{
	{"abs", 1}:   mathFunction(math.Abs),
	{"sqrt", 1}:  mathFunction(math.Sqrt),
	{"exp", 1}:   mathFunction(math.Exp),
	{"log", 1}:   mathFunction(math.Log),
	{"log2", 1}:  mathFunction(math.Log2),
	{"log10", 1}: mathFunction(math.Log10),
	{"floor", 1}: mathFunction(math.Floor),
	{"ceil", 1}:  mathFunction(math.Ceil),
	{"round", 1}: mathFunction(math.RoundToEven),
	{"round", 2}: binaryFunction(roundToDigits),
	{"min", 2}:   binaryFunction(func(a, b float64) float64 { return min(a, b) }),
	{"max", 2}:   binaryFunction(func(a, b float64) float64 { return max(a, b) }),

	{"float", 1}:  conversion(toFloat),
	{"int", 1}:    conversion(toInt),
	{"string", 1}: conversion(func(cell any) any { return fmt.Sprint(cell) }),

	{"lower", 1}:   stringFunction(func(s []string) any { return strings.ToLower(s[0]) }),
	{"upper", 1}:   stringFunction(func(s []string) any { return strings.ToUpper(s[0]) }),
	{"trim", 1}:    stringFunction(func(s []string) any { return strings.TrimSpace(s[0]) }),
	{"len", 1}:     stringFunction(func(s []string) any { return utf8.RuneCountInString(s[0]) }),
	{"replace", 3}: stringFunction(func(s []string) any { return strings.ReplaceAll(s[0], s[1], s[2]) }),
	{"extract", 2}: extractMatch,

	{"quantile", 2}: broadcastQuantile,
	{"rank", 1}:     rankWithinGroups,
	{"baseline", 2}: broadcastBaseline,
}

func findFunction(name string, argumentCount int) (function, bool) {
	if reduce, found := reducers[name]; found && argumentCount == 1 {
		return func(e *evaluator, arguments []operand) (operand, error) {
			return e.broadcastAggregate(reduce, arguments[0])
		}, true
	}
	result, found := functions[signature{name, argumentCount}]
	return result, found
}

// listFunctions returns entries such as "round(2)".
func listFunctions() []string {
	var entries []string
	for name := range maps.Keys(reducers) {
		entries = append(entries, name+"(1)")
	}
	for s := range maps.Keys(functions) {
		entries = append(entries, fmt.Sprintf("%s(%d)", s.name, s.argumentCount))
	}
	slices.Sort(entries)
	return entries
}

func mathFunction(apply func(float64) float64) function {
	kernel := elementwise(func(value, _ float64) float64 { return apply(value) })
	return func(_ *evaluator, arguments []operand) (operand, error) {
		return applyKernel(kernel, arguments[0], newIntScalar(0))
	}
}

func binaryFunction(apply func(a, b float64) float64) function {
	return func(_ *evaluator, arguments []operand) (operand, error) {
		return applyKernel(elementwise(apply), arguments[0], arguments[1])
	}
}

func roundToDigits(value, digits float64) float64 {
	scale := math.Pow(10, digits)
	return math.RoundToEven(value*scale) / scale
}

func conversion(convert func(cell any) any) function {
	return func(e *evaluator, arguments []operand) (operand, error) {
		return e.mapCells(func(cells []any) any { return convert(cells[0]) }, arguments[0])
	}
}

// toFloat returns a missing value for a string that is not a number.
func toFloat(cell any) any {
	switch cell := cell.(type) {
	case bool:
		return float64(boolToInt(cell))
	case string:
		if value, err := strconv.ParseFloat(strings.TrimSpace(cell), 64); err == nil {
			return value
		}
	}
	return Number(cell)
}

func toInt(cell any) any {
	if kindOf(cell) == intKind {
		return cell
	}
	if value := Number(toFloat(cell)); math.Abs(value) < math.MaxInt {
		return int(value)
	}
	return nil
}

func stringFunction(apply func(arguments []string) any) function {
	return func(e *evaluator, arguments []operand) (operand, error) {
		for _, argument := range arguments {
			if argument.kind != stringKind && !argument.isEmpty() {
				return operand{}, fmt.Errorf("expected strings, found %s", argument.describe())
			}
		}
		texts := make([]string, len(arguments))
		return e.mapCells(func(cells []any) any {
			for i, cell := range cells {
				texts[i] = cell.(string)
			}
			return apply(texts)
		}, arguments...)
	}
}

// extractMatch returns the pattern's first group, or its whole match if it has no group.
func extractMatch(e *evaluator, arguments []operand) (operand, error) {
	pattern, err := compilePattern(arguments[1])
	if err != nil {
		return operand{}, err
	}
	return stringFunction(func(texts []string) any {
		if match := pattern.FindStringSubmatch(texts[0]); match != nil {
			return match[min(pattern.NumSubexp(), 1)]
		}
		return nil
	})(e, arguments[:1])
}

// broadcastAggregate gives each row its group's aggregate.
func (e *evaluator) broadcastAggregate(reduce reducer, values operand) (operand, error) {
	g := e.groups().grouping
	reduced, err := reduce(e.materialize(values), g)
	if err != nil {
		return operand{}, err
	}
	return operand{column: reduced.take(g.codes)}, nil
}

func broadcastQuantile(e *evaluator, arguments []operand) (operand, error) {
	if !arguments[1].isScalar {
		return operand{}, fmt.Errorf("expected a constant p, found %s", arguments[1].describe())
	}
	return e.broadcastAggregate(quantileReducer(Number(arguments[1].cell(0))), arguments[0])
}

func rankWithinGroups(e *evaluator, arguments []operand) (operand, error) {
	return operand{column: rankColumn(e.materialize(arguments[0]), false, e.groups().grouping)}, nil
}

func broadcastBaseline(e *evaluator, arguments []operand) (operand, error) {
	mask, maskErr := e.toMask(arguments[1])
	rows, rowsErr := e.groups().findBaselineRows(mask)
	if err := cmp.Or(maskErr, rowsErr); err != nil {
		return operand{}, err
	}
	return operand{column: e.materialize(arguments[0]).take(rows)}, nil
}
