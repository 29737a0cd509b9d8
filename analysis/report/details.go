package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/analysis/frame"
)

// maxItems bounds a list. The tables have the rest.
const maxItems = 20

func truncateItems(items []string) []string {
	if len(items) > maxItems {
		return append(items[:maxItems], fmt.Sprintf("And %d more.", len(items)-maxItems))
	}
	return items
}

// describeTable returns the notes of the comparison table that have no section of their own.
func describeTable(comparisons analysis.Comparisons) []string {
	return slices.DeleteFunc(comparisons.Notes(), func(note string) bool {
		return strings.HasPrefix(note, "Differences: ") || strings.HasPrefix(note, "Caveat: ")
	})
}

func listCaveats(comparisons analysis.Comparisons) []string {
	return truncateItems(listDistinct(comparisons, func(c analysis.Comparison) string { return c.Caveat }))
}

func listDifferences(comparisons analysis.Comparisons, table frame.Frame) []string {
	if len(comparisons) == 0 {
		return listVaryingSettings(table)
	}
	var differences []string
	counts := map[string]int{}
	for _, c := range comparisons {
		for _, difference := range c.Differences {
			if counts[difference] == 0 {
				differences = append(differences, difference)
			}
			counts[difference]++
		}
	}
	for i, difference := range differences {
		if counts[difference] < len(comparisons.Matched()) {
			differences[i] += fmt.Sprintf(" (in %d of %d comparisons)", counts[difference], len(comparisons))
		}
	}
	if len(differences) == 0 {
		return []string{"The files record no difference between the arms' setups."}
	}
	return truncateItems(differences)
}

var settingColumns = []string{
	"tool", "model", "hardware", "threads", "dtype", "quantization", "batch", "prompt_tokens", "new_tokens", "context",
}

func listVaryingSettings(table frame.Frame) (items []string) {
	const maxValues = 8
	for _, column := range settingColumns {
		values, _ := table.Query(column + " != nil").Distinct(column).Sort(column).Values(column)
		var texts []string
		for _, value := range values[:min(len(values), maxValues)] {
			texts = append(texts, fmt.Sprint(value))
		}
		if len(values) > maxValues {
			texts = append(texts, fmt.Sprintf("and %d more", len(values)-maxValues))
		}
		if len(values) > 1 {
			items = append(items, column+": "+strings.Join(texts, ", "))
		}
	}
	return items
}

func listFailures(table frame.Frame) (items []string) {
	noted := table.Query("note != nil").ValueCounts("note")
	for _, row := range noted.Rows() {
		items = append(items, fmt.Sprintf("%v (%s)", row["note"], formatCount(row["count"].(int), "result")))
	}
	return truncateItems(items)
}

func describeMachines(table frame.Frame, runs []*analysis.Runs) section {
	s := section{heading: "Machine"}
	columns := slices.DeleteFunc([]string{"source", "tool", "build", "hardware", "device", "threads"},
		func(name string) bool { return !table.Has(name) })
	if setups := table.Select(columns...).Distinct().DropEmpty(); len(setups.Names()) > 1 {
		s.tables = []frame.Frame{setups}
	}
	for _, r := range runs {
		for _, process := range r.Processes {
			if text := describeMachine(process.Machine); text != "" && !slices.Contains(s.items, text) {
				s.items = append(s.items, text)
			}
		}
	}
	if len(s.items) == 0 && table.Query("hardware != nil").Len() == 0 {
		s.items = []string{"The files do not record the hardware."}
	}
	s.items = truncateItems(s.items)
	return s
}

func describeMachine(m analysis.Machine) string {
	parts := []string{m.Processor}
	if m.Cores > 0 {
		parts = append(parts, formatCount(m.Cores, "core"))
	}
	if m.MemoryBytes > 0 {
		parts = append(parts, fmt.Sprintf("%.0f GB of memory", float64(m.MemoryBytes)/1e9))
	}
	parts = append(parts, m.System, m.Driver)
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}
