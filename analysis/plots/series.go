package plots

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/analysis/frame"
)

// series is the rows that share the values of some columns.
type series struct {
	frame.Frame
	key, label string
	marker     marker
}

// splitSeries groups the rows, in the natural order of their values. A label has the values of the
// columns that vary.
func splitSeries(table frame.Frame, by []string, maxCount int) ([]series, error) {
	if len(by) == 0 {
		return []series{{Frame: table}}, table.Err()
	}
	if err := table.Distinct(by...).Err(); err != nil {
		return nil, err
	}
	if count := countCombinations(table, by); count > maxCount {
		return nil, fmt.Errorf("%q have %d distinct values, and this plot shows at most %d; keep fewer rows", by, count, maxCount)
	}
	groups, err := table.GroupBy(by...).Frames()
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(groups, func(a, b frame.Frame) int {
		return slices.CompareFunc(selectCells(firstRow(a), by), selectCells(firstRow(b), by), compareCells)
	})
	varying, _ := partitionColumns(table, by)
	all := make([]series, len(groups))
	for i, group := range groups {
		all[i] = series{Frame: group, key: encodeKey(firstRow(group), by), label: describeRow(firstRow(group), varying)}
	}
	return all, nil
}

func firstRow(table frame.Frame) map[string]any { return table.Take(0).Rows()[0] }

func selectCells(row map[string]any, columns []string) []any {
	cells := make([]any, len(columns))
	for i, column := range columns {
		cells[i] = row[column]
	}
	return cells
}

func encodeKey(row map[string]any, columns []string) string {
	return fmt.Sprintf("%#v", selectCells(row, columns))
}

// compareCells orders numbers, then strings naturally, then missing values.
func compareCells(a, b any) int {
	x, y := frame.Number(a), frame.Number(b)
	switch {
	case a == b:
		return 0
	case !math.IsNaN(x) && !math.IsNaN(y):
		return cmp.Compare(x, y)
	case b == nil || !math.IsNaN(x):
		return -1
	case a == nil || !math.IsNaN(y):
		return 1
	}
	return compareNaturally(fmt.Sprint(a), fmt.Sprint(b))
}

// countCombinations counts the distinct combinations of values in existing columns.
func countCombinations(table frame.Frame, columns []string) int {
	if len(columns) == 0 {
		return min(table.Len(), 1)
	}
	return table.Select(slices.Compact(slices.Sorted(slices.Values(columns)))...).Distinct().Len()
}

// isDeterminedBy reports whether rows with equal keys have equal values in columns.
func isDeterminedBy(table frame.Frame, columns []string, keys ...string) bool {
	return countCombinations(table, slices.Concat(keys, columns)) == countCombinations(table, keys)
}

func partitionColumns(table frame.Frame, columns []string) (varying, constant []string) {
	for _, column := range columns {
		if countCombinations(table, []string{column}) > 1 {
			varying = append(varying, column)
		} else {
			constant = append(constant, column)
		}
	}
	return varying, constant
}

// filterPresent keeps the columns that the table has.
func filterPresent(table frame.Frame, columns ...string) []string {
	return slices.DeleteFunc(slices.Clone(columns), func(column string) bool { return !table.Has(column) })
}

var (
	// selfDescribingColumns have values that need no column name, and are preferred as labels.
	selfDescribingColumns = []string{"model", "arm", "quantization", "dtype", "hardware", "tool", "source", "timed", "server"}
	workloadColumns       = []string{
		"threads", "batch", "prompt_tokens", "new_tokens", "context", "max_concurrency", "request_rate",
	}
	// compositeColumns repeat other columns, so they are a last resort.
	compositeColumns = []string{"case", "experiment", "profile"}
	// nonSettingPattern matches the columns that record an outcome or a time, and not a setting.
	nonSettingPattern = regexp.MustCompile(
		`^(samples|note|differs|ours|rank|row|index|count|completed|caveat|verdict|\x00.*)$` +
			`|time$|date|stddev|^total_|failed|/op$`)
)

// findDistinguishingColumns returns a small set of setting columns that, with keys, distinguishes as
// many rows as all the setting columns do.
func findDistinguishingColumns(table frame.Frame, keys []string) (chosen []string) {
	count := countCombinations(table, keys)
	if count == table.Len() {
		return nil
	}
	others := slices.DeleteFunc(table.Names(), func(name string) bool {
		return slices.Contains(compositeColumns, name) || !isSettingColumn(table, name)
	})
	preferred := filterPresent(table, slices.Concat(selfDescribingColumns, workloadColumns)...)
	for _, candidate := range slices.Concat(preferred, others, filterPresent(table, compositeColumns...)) {
		if count == table.Len() {
			break
		}
		if refined := countCombinations(table, slices.Concat(keys, chosen, []string{candidate})); refined > count {
			chosen = append(chosen, candidate)
			count = refined
		}
	}
	for i := len(chosen) - 1; i >= 0; i-- { // a later column may have made an earlier one redundant
		without := slices.Delete(slices.Clone(chosen), i, i+1)
		if countCombinations(table, slices.Concat(keys, without)) == count {
			chosen = without
		}
	}
	return chosen
}

// isSettingColumn is false of measurements, which have a unit or are floats.
func isSettingColumn(table frame.Frame, name string) bool {
	if nonSettingPattern.MatchString(name) || frame.Unit(name) != "" {
		return false
	}
	values, _ := table.Values(name)
	isFloat := func(value any) bool {
		_, ok := value.(float64)
		return ok
	}
	return name == "request_rate" || !slices.ContainsFunc(values, isFloat)
}

func formatCell(value any) string {
	if number, isFloat := value.(float64); isFloat {
		return formatNumber(number)
	}
	return fmt.Sprint(value)
}

// describeRow lists a row's values, with the column's name where a value alone would be unclear.
func describeRow(row map[string]any, columns []string) string {
	const maxAmbiguousLength = 5
	var parts []string
	for _, column := range columns {
		text, isString := row[column].(string)
		isSelfDescribing := slices.Contains(selfDescribingColumns, column) || slices.Contains(compositeColumns, column)
		switch {
		case row[column] == nil:
		case column == "quantization" && text == "none":
			if len(columns) == 1 {
				parts = append(parts, "unquantized")
			}
		case isString && (isSelfDescribing || len(text) > maxAmbiguousLength):
			parts = append(parts, text)
		default:
			parts = append(parts, strings.TrimSuffix(column, "_tokens")+" "+formatCell(row[column]))
		}
	}
	return strings.Join(slices.Compact(parts), ", ")
}

// describeValues lists a row's values, for a legend whose title names the columns.
func describeValues(row map[string]any, columns []string) string {
	parts := make([]string, len(columns))
	for i, column := range columns {
		parts[i] = "(missing)"
		if row[column] != nil {
			parts[i] = formatCell(row[column])
		}
	}
	return strings.Join(parts, ", ")
}
