package frame

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"
)

var floatKernels = map[string]floatKernel{
	"+":  func(destination, left, right []float64) { floats.AddTo(destination, left, right) },
	"-":  func(destination, left, right []float64) { floats.SubTo(destination, left, right) },
	"*":  func(destination, left, right []float64) { floats.MulTo(destination, left, right) },
	"/":  func(destination, left, right []float64) { floats.DivTo(destination, left, right) },
	"%":  elementwise(floorMod),
	"**": elementwise(math.Pow),
	"^":  elementwise(math.Pow),
}

// floorMod has the sign of b, as in Python.
func floorMod(a, b float64) float64 {
	remainder := math.Mod(a, b)
	if remainder != 0 && (remainder < 0) != (b < 0) {
		remainder += b
	}
	return remainder
}

// intOperators report false on overflow or division by zero.
var intOperators = map[string]func(a, b int) (int, bool){
	"+": func(a, b int) (int, bool) { return a + b, (a+b > a) == (b > 0) },
	"-": func(a, b int) (int, bool) { return a - b, (a-b < a) == (b > 0) },
	"*": func(a, b int) (int, bool) { return a * b, math.Abs(float64(a)*float64(b)) < 1<<63-1<<11 },
	"%": func(a, b int) (int, bool) {
		if b == 0 {
			return 0, false
		}
		remainder := a % b
		if remainder != 0 && (remainder < 0) != (b < 0) {
			remainder += b
		}
		return remainder, true
	},
}

// applyArithmetic keeps two ints as ints under + - * and %, unless a result overflows.
func (e *evaluator) applyArithmetic(operator string, left, right operand) (operand, error) {
	kernel := floatKernels[operator]
	if kernel == nil {
		return operand{}, fmt.Errorf("the operator %s is not supported in a frame expression", operator)
	}
	if apply := intOperators[operator]; apply != nil && left.kind == intKind && right.kind == intKind {
		if result, ok := e.applyIntOperator(apply, left, right); ok {
			return result, nil
		}
	}
	return applyKernel(kernel, left, right)
}

func (e *evaluator) applyIntOperator(apply func(a, b int) (int, bool), left, right operand) (operand, bool) {
	isScalar := left.isScalar && right.isScalar
	rowCount := e.frame.Len()
	if isScalar {
		rowCount = 1
	}
	result := newIntColumn(make([]int, rowCount), nil)
	if left.missing != nil || right.missing != nil {
		result.missing = make([]bool, rowCount)
		for row := range rowCount {
			result.missing[row] = left.isMissing(left.index(row)) || right.isMissing(right.index(row))
		}
	}
	var overflowed atomic.Bool
	parallelRows(rowCount, func(start, end int) {
		for row := start; row < end; row++ {
			if result.missing != nil && result.missing[row] {
				continue
			}
			value, ok := apply(left.ints[left.index(row)], right.ints[right.index(row)])
			if !ok {
				overflowed.Store(true)
				return
			}
			result.ints[row] = value
		}
	})
	return operand{column: result, isScalar: isScalar}, !overflowed.Load()
}

var comparisonOperators = []string{"==", "!=", "<", "<=", ">", ">="}

// compare returns a bool column. Comparing with nil tests for a missing value.
func (e *evaluator) compare(operator string, left, right operand) (operand, error) {
	switch operator {
	case "!=":
		equal, err := e.compare("==", left, right)
		if err != nil {
			return operand{}, err
		}
		return operand{column: newBoolColumn(negate(equal.bools))}, nil
	case ">":
		return e.compare("<", right, left)
	case ">=":
		return e.compare("<=", right, left)
	}
	var mask []bool
	switch {
	case operator == "==" && right.isScalar && right.isEmpty():
		mask = findMissing(e.materialize(left))
	case operator == "==" && left.isScalar && left.isEmpty():
		mask = findMissing(e.materialize(right))
	case left.isEmpty() || right.isEmpty():
		mask = make([]bool, e.frame.Len())
	case left.kind == stringKind && right.kind == stringKind,
		operator == "==" && (isMarkerComparison(left, right) || isMarkerComparison(right, left)):
		mask = e.testStrings(left, right, stringComparisons[operator])
	case left.kind == intKind && right.kind == intKind && left.missing == nil && right.missing == nil:
		mask = compareBlocks(operator, e.frame.Len(), left.newIntReader, right.newIntReader)
	case left.kind == right.kind || left.isNumeric() && right.isNumeric():
		mask = compareBlocks(operator, e.frame.Len(), left.newFloatReader, right.newFloatReader)
	default:
		return operand{}, fmt.Errorf("%s cannot be compared with %s", left.describe(), right.describe())
	}
	return operand{column: newBoolColumn(mask)}, nil
}

// isMarkerComparison is true of speed == "OOM", if speed has status markers.
func isMarkerComparison(numbers, text operand) bool {
	return numbers.isNumeric() && numbers.codes != nil && text.kind == stringKind &&
		!slices.ContainsFunc(text.dictionary, isNumericString)
}

var stringComparisons = map[string]func(a, b string) bool{
	"==": func(a, b string) bool { return a == b },
	"<":  func(a, b string) bool { return a < b },
	"<=": func(a, b string) bool { return a <= b },
}

func compareBlocks[T int | float64](operator string, rowCount int, newLeft, newRight func() blockReader[T]) []bool {
	mask := make([]bool, rowCount)
	forEachBlock(rowCount, func() func(start, end int) {
		readLeft, readRight := newLeft(), newRight()
		return func(start, end int) {
			result := mask[start:end]
			left, right := readLeft(start, end)[:len(result)], readRight(start, end)[:len(result)]
			switch operator {
			case "==":
				for i := range result {
					result[i] = left[i] == right[i]
				}
			case "<":
				for i := range result {
					result[i] = left[i] < right[i]
				}
			case "<=":
				for i := range result {
					result[i] = left[i] <= right[i]
				}
			}
		}
	})
	return mask
}

// testStrings is false where either string is missing. Against a scalar, it calls predicate
// once per dictionary entry.
func (e *evaluator) testStrings(left, right operand, predicate func(a, b string) bool) []bool {
	if left.isScalar && !right.isScalar {
		return e.testStrings(right, left, func(a, b string) bool { return predicate(b, a) })
	}
	if left.codes == nil || right.codes == nil {
		return make([]bool, e.frame.Len())
	}
	subject := e.materialize(left)
	if right.isScalar && right.hasString(0) {
		results := make([]bool, len(subject.dictionary))
		for code := 1; code < len(results); code++ {
			results[code] = predicate(subject.dictionary[code], right.dictionary[right.codes[0]])
		}
		return gather(results, subject.codes, false)
	}
	mask := make([]bool, subject.length)
	for row, code := range subject.codes {
		otherCode := right.codes[right.index(row)]
		mask[row] = code != 0 && otherCode != 0 && predicate(subject.dictionary[code], right.dictionary[otherCode])
	}
	return mask
}

var stringPredicates = map[string]func(text, part string) bool{
	"contains": strings.Contains, "startsWith": strings.HasPrefix, "endsWith": strings.HasSuffix,
}

func (e *evaluator) matchStrings(operator string, left, right operand) (operand, error) {
	for _, o := range []operand{left, right} {
		if o.codes == nil && !o.isEmpty() {
			return operand{}, fmt.Errorf("%s takes strings, not %s", operator, o.describe())
		}
	}
	predicate := stringPredicates[operator]
	if operator == "matches" {
		pattern, err := compilePattern(right)
		if err != nil {
			return operand{}, err
		}
		predicate = func(text, _ string) bool { return pattern.MatchString(text) }
	}
	return operand{column: newBoolColumn(e.testStrings(left, right, predicate))}, nil
}

func compilePattern(pattern operand) (*regexp.Regexp, error) {
	source, err := constantOf[string](pattern)
	if err != nil {
		return nil, err
	}
	return regexp.Compile(source)
}

func constantOf[T any](o operand) (T, error) {
	var zero T
	if o.isScalar {
		if value, ok := o.cell(0).(T); ok {
			return value, nil
		}
	}
	return zero, fmt.Errorf("expected a constant %T, found %s", zero, o.describe())
}

func (e *evaluator) applyLogical(operator string, left, right operand) (operand, error) {
	leftMask, err := e.toMask(left)
	if err != nil {
		return operand{}, err
	}
	rightMask, err := e.toMask(right)
	if err != nil {
		return operand{}, err
	}
	required := 1 + boolToInt(operator == "&&" || operator == "and")
	mask := make([]bool, len(leftMask))
	parallelRows(len(mask), func(start, end int) {
		for row := start; row < end; row++ { // a sum has no data-dependent branch
			mask[row] = boolToInt(leftMask[row])+boolToInt(rightMask[row]) >= required
		}
	})
	return operand{column: newBoolColumn(mask)}, nil
}

func negate(mask []bool) []bool {
	result := make([]bool, len(mask))
	for row, value := range mask {
		result[row] = !value
	}
	return result
}

func findMissing(c *column) []bool {
	mask := make([]bool, c.length)
	for row := range mask {
		mask[row] = c.isMissing(row)
	}
	return mask
}

// choose takes ifTrue where mask is true, and ifFalse elsewhere.
func (e *evaluator) choose(mask []bool, ifTrue, ifFalse operand) (operand, error) {
	ifTrue, ifFalse = e.resolve(ifTrue), e.resolve(ifFalse)
	both, err := concatColumns("", ifTrue.column, ifFalse.column)
	if err != nil {
		return operand{}, fmt.Errorf("%s and %s do not mix", ifTrue.describe(), ifFalse.describe())
	}
	rows := make([]int32, len(mask))
	for row, isTrue := range mask {
		if isTrue {
			rows[row] = int32(ifTrue.index(row))
		} else {
			rows[row] = int32(ifTrue.length + ifFalse.index(row))
		}
	}
	return operand{column: both.take(rows)}, nil
}

func (e *evaluator) concatenate(left, right operand) (operand, error) {
	for _, o := range []operand{left, right} {
		if o.kind != stringKind && !o.isEmpty() {
			return operand{}, fmt.Errorf("a string cannot be added to %s; convert it with string()", o.describe())
		}
	}
	return e.mapCells(func(cells []any) any { return cells[0].(string) + cells[1].(string) }, left, right)
}

// mapCells calls function once for each distinct combination of the operands' cells. The result
// is missing where a cell is nil.
func (e *evaluator) mapCells(function func(cells []any) any, operands ...operand) (operand, error) {
	columns := make([]*column, len(operands))
	for i, o := range operands {
		columns[i] = e.materialize(o)
	}
	combinations := factorize(e.frame.Len(), columns)
	results := make([]any, combinations.count)
	cells := make([]any, len(columns))
	for code, row := range combinations.firstRows() {
		for i, c := range columns {
			cells[i] = c.cell(int(row))
		}
		if !slices.Contains(cells, nil) {
			results[code] = function(cells)
		}
	}
	distinct, err := newColumn("", results)
	if err != nil {
		return operand{}, err
	}
	return operand{column: distinct.take(combinations.codes)}, nil
}
