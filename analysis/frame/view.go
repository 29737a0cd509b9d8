package frame

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// A frame with more columns than these is condensed, in HTML and in plain text.
	maxPlainHTMLColumns = 6
	maxPlainTextColumns = 20
	// A condensed frame with more columns than this is reordered.
	maxOrderedColumns = 8

	maxPreviewRows    = 40
	maxDisplayColumns = 100
	maxListedNames    = 40
)

// view is a frame as it is displayed.
type view struct {
	table       Frame
	columnCount int       // of the original frame
	constants   []*column // stated once, below the table
	emptyNames  []string
}

// Columns of results, in the order in which a wide table shows them. Derived columns come after
// the identifying ones, and all others last.
var (
	identifyingColumns = []string{"rank", "source", "model", "profile", "arm", "metric", "quantization"}
	resultColumns      = []string{
		"baseline_value", "candidate_value", "unit", "change_percent", "verdict", "status", "decode_tokens_per_s", "note",
		"prefill_tokens_per_s", "ttft_s", "tpot_s", "output_tokens_per_s", "failed_requests", "hardware", "ttft_p99_s",
		"tpot_p99_s", "dtype", "params_b", "memory_mb", "open_llm_score", "experiment", "prefill_s", "end_to_end_s",
		"ratio", "batch", "prompt_tokens", "new_tokens", "context",
	}
)

func displayPriority(c *column) int {
	if index := slices.Index(identifyingColumns, c.name); index >= 0 {
		return index - len(identifyingColumns)
	}
	if index := slices.Index(resultColumns, c.name); index >= 0 {
		return 1 + index
	}
	if c.derived {
		return 0
	}
	return 1 + len(resultColumns)
}

// newView leaves a frame of at most maxPlainColumns columns as it is. Of a wider one it omits the
// empty columns and sets the constant ones aside; if it is still too wide, it reorders the rest.
func (f Frame) newView(maxPlainColumns int) view {
	v := view{table: f, columnCount: len(f.columns)}
	if len(f.columns) > maxPlainColumns && f.Len() > 0 {
		var varying []*column
		for _, c := range f.columns {
			switch {
			case c.isEmpty() && !c.derived:
				v.emptyNames = append(v.emptyNames, Printable(c.name))
			case c.length > 1 && c.name != "verdict" && !c.derived && c.isConstant():
				v.constants = append(v.constants, c)
			default:
				varying = append(varying, c)
			}
		}
		if len(varying) == 0 {
			varying, v.constants = v.constants, nil
		}
		if len(varying) > maxOrderedColumns {
			slices.SortStableFunc(varying, func(a, b *column) int { return displayPriority(a) - displayPriority(b) })
		}
		v.table = Frame{columns: varying}
	}
	v.table.columns = v.table.columns[:min(len(v.table.columns), maxDisplayColumns)]
	return v
}

func (c *column) isConstant() bool {
	first := c.cell(0)
	for row := range c.length {
		if c.cell(row) != first {
			return false
		}
	}
	return true
}

func (v view) describeConstants() string {
	var parts []string
	for _, c := range v.constants {
		parts = append(parts, Printable(c.name)+" = "+formatTruncated(c.cell(0)))
	}
	return strings.Join(parts, " · ")
}

func (v view) describeEmptyColumns() string {
	if len(v.emptyNames) > maxListedNames {
		return strings.Join(v.emptyNames[:maxListedNames], ", ") + ", …"
	}
	return strings.Join(v.emptyNames, ", ")
}

// describeSize returns "" if the table shows every row and column.
func (v view) describeSize(maxRows int) string {
	rowCount := v.table.Len()
	size := fmt.Sprintf("%d rows × %d columns", rowCount, v.columnCount)
	if omitted := v.columnCount - len(v.table.columns) - len(v.constants) - len(v.emptyNames); omitted > 0 {
		return fmt.Sprintf("%s, of which %d are not shown; use Select", size, omitted)
	}
	if rowCount == 0 || rowCount > maxRows {
		return size
	}
	return ""
}

func (v view) footnotes(maxRows int) (lines []string) {
	if size := v.describeSize(maxRows); size != "" {
		lines = append(lines, size)
	}
	if v.constants != nil {
		lines = append(lines, "In every row: "+v.describeConstants())
	}
	if v.emptyNames != nil {
		lines = append(lines, "Empty: "+v.describeEmptyColumns())
	}
	return lines
}
