package frame

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/decodelab/decodelab/analysis/stats"
)

// Aggregate reduces a column to one value for each group. It skips missing values.
type Aggregate struct {
	column, name string
	reduce       reducer
}

// reducer returns a column with one row for each group.
type reducer func(c *column, g grouping) (*column, error)

// As names the result. The default, such as median_prefill_s, keeps the unit at the end.
func (a Aggregate) As(name string) Aggregate {
	a.name = name
	return a
}

// reducers are the aggregates that take no parameter, by their names in expressions.
var reducers = map[string]reducer{
	"count":    countValues,
	"distinct": countDistinct,
	"first":    firstValues,
	"sum":      sumValues,
	"mean":     numericReducer(meanGroups),
	"min":      numericReducer(func(values []float64, g grouping) []float64 { return extremeGroups(values, g, -1) }),
	"max":      numericReducer(func(values []float64, g grouping) []float64 { return extremeGroups(values, g, 1) }),
	"std":      sampleReducer(func(sample []float64) float64 { return stat.StdDev(sample, nil) }),
	"median":   quantileReducer(0.5),
}

func newAggregate(function, column string) Aggregate {
	return Aggregate{column, function + "_" + column, reducers[function]}
}

// Count is the number of values.
func Count(column string) Aggregate { return newAggregate("count", column).As(column + "_count") }

// CountDistinct is the number of distinct values.
func CountDistinct(column string) Aggregate {
	return newAggregate("distinct", column).As(column + "_distinct")
}

// First is the first value. It keeps the column's name.
func First(column string) Aggregate { return newAggregate("first", column).As(column) }

// Sum is the sum, which is 0 for no values. Of booleans, it counts the true ones.
func Sum(column string) Aggregate { return newAggregate("sum", column) }

// Mean is the arithmetic mean.
func Mean(column string) Aggregate { return newAggregate("mean", column) }

// Std is the sample standard deviation.
func Std(column string) Aggregate { return newAggregate("std", column) }

// Min is the least value.
func Min(column string) Aggregate { return newAggregate("min", column) }

// Max is the greatest value.
func Max(column string) Aggregate { return newAggregate("max", column) }

// Median is the middle value, or the mean of the middle two.
func Median(column string) Aggregate { return newAggregate("median", column) }

// Quantile is the quantile p, from 0 to 1, with linear interpolation.
func Quantile(column string, p float64) Aggregate {
	return Aggregate{column, fmt.Sprintf("p%.6g_%s", 100*p, column), quantileReducer(p)}
}

func countValues(c *column, g grouping) (*column, error) {
	counts := make([]int, g.count)
	for row, code := range g.codes {
		counts[code] += boolToInt(!c.isMissing(row))
	}
	return newIntColumn(counts, nil), nil
}

func countDistinct(c *column, g grouping) (*column, error) {
	counts := make([]int, g.count)
	for _, row := range g.refine(factorizeColumn(c)).firstRows() {
		counts[g.codes[row]] += boolToInt(!c.isMissing(int(row)))
	}
	return newIntColumn(counts, nil), nil
}

func firstValues(c *column, g grouping) (*column, error) {
	rows := slices.Repeat([]int32{noRow}, g.count)
	for row, code := range slices.Backward(g.codes) {
		if !c.isMissing(row) {
			rows[code] = int32(row)
		}
	}
	return c.take(rows), nil
}

func numericReducer(reduce func(values []float64, g grouping) []float64) reducer {
	return func(c *column, g grouping) (*column, error) {
		if c.kind == stringKind && !c.isEmpty() {
			return nil, newNotNumericError(c)
		}
		return newFloatColumn(reduce(c.asFloats(), g)), nil
	}
}

type accumulator struct{ sum, count float64 }

func accumulateGroups(values []float64, g grouping) []accumulator {
	totals := make([]accumulator, g.count)
	for row, code := range g.codes {
		if value := values[row]; !math.IsNaN(value) {
			totals[code].sum += value
			totals[code].count++
		}
	}
	return totals
}

// sumValues counts the true values of a bool column, as ints.
func sumValues(c *column, g grouping) (*column, error) {
	if c.kind != boolKind {
		return numericReducer(sumGroups)(c, g)
	}
	counts := make([]int, g.count)
	for row, code := range g.codes {
		counts[code] += boolToInt(c.bools[row])
	}
	return newIntColumn(counts, nil), nil
}

func sumGroups(values []float64, g grouping) []float64 {
	sums := make([]float64, g.count)
	for code, total := range accumulateGroups(values, g) {
		sums[code] = total.sum
	}
	return sums
}

func meanGroups(values []float64, g grouping) []float64 {
	means := make([]float64, g.count)
	for code, total := range accumulateGroups(values, g) {
		means[code] = total.sum / total.count
	}
	return means
}

// extremeGroups returns the maxima for sign 1, and the minima for sign -1.
func extremeGroups(values []float64, g grouping, sign float64) []float64 {
	extremes := slices.Repeat([]float64{math.NaN()}, g.count)
	for row, code := range g.codes {
		if sign*values[row] > sign*extremes[code] || math.IsNaN(extremes[code]) {
			extremes[code] = values[row]
		}
	}
	return extremes
}

// sampleReducer applies statistic to each group that has at least one value.
func sampleReducer(statistic func(sample []float64) float64) reducer {
	return numericReducer(func(values []float64, g grouping) []float64 {
		ordered, offsets := partition(g, values)
		results := make([]float64, g.count)
		parallelFor(g.count, len(values), func(start, end int) {
			for code := start; code < end; code++ {
				results[code] = math.NaN()
				if sample := slices.DeleteFunc(ordered[offsets[code]:offsets[code+1]], math.IsNaN); len(sample) > 0 {
					results[code] = statistic(sample)
				}
			}
		})
		return results
	})
}

func quantileReducer(p float64) reducer {
	if !(p >= 0 && p <= 1) {
		return func(*column, grouping) (*column, error) {
			return nil, fmt.Errorf("the quantile p is %g; expected 0 to 1", p)
		}
	}
	if p == 0.5 {
		return sampleReducer(stats.Median)
	}
	return sampleReducer(func(sample []float64) float64 { return stats.Quantile(sample, p) })
}
