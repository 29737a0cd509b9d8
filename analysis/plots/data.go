package plots

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/analysis/frame"
)

// selectPlottable keeps the rows that have a finite number in all the columns. The notes count the
// others, and state what a reader must know about the columns.
func selectPlottable(table frame.Frame, columns ...string) (plottable frame.Frame, notes []string, err error) {
	plottable = table
	var incomplete []string
	for _, column := range columns {
		if _, err := table.Floats(column); err != nil {
			return table, nil, err
		}
		filtered := plottable.Where(column, ">", -maxMagnitude).Where(column, "<", maxMagnitude)
		if filtered.Len() < plottable.Len() {
			incomplete = append(incomplete, column)
		}
		plottable = filtered
	}
	if table.Len() == 0 {
		return table, nil, fmt.Errorf("the table has no rows")
	}
	if plottable.Len() == 0 {
		return table, nil, fmt.Errorf("no row has a number in %s", strings.Join(incomplete, " and "))
	}
	if omitted := table.Len() - plottable.Len(); omitted > 0 {
		notes = append(notes, fmt.Sprintf("Not drawn: %d of %d rows, which have no %s.",
			omitted, table.Len(), strings.Join(incomplete, " or no ")))
	}
	isScore := func(column string) bool { return strings.Contains(column, scoreColumn) }
	if slices.ContainsFunc(columns, isScore) && mayBeQuantized(plottable) {
		notes = append(notes, ScoreCaveat)
	}
	return plottable, notes, nil
}

// ScoreCaveat is noted on every figure that plots open_llm_score for rows that may be quantized.
const ScoreCaveat = "The score is the unquantized model's, in quantized rows too: it does not show what quantization costs."

func mayBeQuantized(table frame.Frame) bool {
	return !table.Has("quantization") || table.Query(`string(quantization) != "none"`).Len() > 0
}

// collectNumbers returns the plottable values in those of the columns that the table has.
func collectNumbers(table frame.Frame, columns ...string) (values []float64) {
	for _, column := range columns {
		numbers, _ := table.Floats(column)
		values = append(values, slices.DeleteFunc(numbers, func(value float64) bool { return !isPlottable(value) })...)
	}
	return values
}

func isPlottable(value float64) bool { return math.Abs(value) < maxMagnitude }

// selectTimes adds the column "ms" to the frame of Results.Samples.
func selectTimes(samples frame.Frame) (frame.Frame, []string, error) {
	return selectPlottable(samples.Eval("ms = 1000 * seconds"), "seconds", "ms")
}
