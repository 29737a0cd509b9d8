package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/analysis/frame"
)

func formatCount(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

func listDistinct(comparisons analysis.Comparisons, key func(analysis.Comparison) string) (values []string) {
	for _, c := range comparisons {
		if value := key(c); value != "" && !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values
}

func selectCandidate(comparisons analysis.Comparisons, name string) analysis.Comparisons {
	return slices.DeleteFunc(slices.Clone(comparisons), func(c analysis.Comparison) bool { return c.CandidateName != name })
}

// splitByMetric keeps a serving comparison, which has many metrics for few cases, in one group.
func splitByMetric(comparisons analysis.Comparisons) []analysis.Comparisons {
	const maxMixedRows = 24
	if len(comparisons) <= maxMixedRows {
		return []analysis.Comparisons{comparisons}
	}
	var groups []analysis.Comparisons
	for _, metric := range comparisons.Metrics() {
		groups = append(groups, comparisons.Where("metric", metric))
	}
	return groups
}

// concludeComparisons states the cases without a ratio first, and then each metric's result.
func concludeComparisons(comparisons analysis.Comparisons) (findings []string) {
	isCompared := func(c analysis.Comparison) bool { return c.Status == analysis.Compared }
	unusual := slices.DeleteFunc(slices.Clone(comparisons), isCompared)
	if len(comparisons.Matched()) == 0 {
		findings = append(findings, "No case has comparable results in both arms.")
	}
	if len(unusual) > 0 {
		findings = append(findings, fmt.Sprintf("Of %s, these need attention: %s.",
			formatCount(len(comparisons), "comparison"), countOutcomes(unusual)))
	}
	matched := comparisons.Matched()
	for _, metric := range matched.Metrics() {
		findings = append(findings, concludeMetric(matched.Where("metric", metric)))
	}
	return findings
}

func countOutcomes(comparisons analysis.Comparisons) string {
	counts := map[string]int{}
	for _, c := range comparisons {
		counts[c.Outcome()]++
	}
	outcomes := listDistinct(comparisons, analysis.Comparison.Outcome)
	slices.SortStableFunc(outcomes, func(a, b string) int { return counts[b] - counts[a] })
	for i, outcome := range outcomes {
		outcomes[i] = fmt.Sprint(counts[outcome], " ", strings.Replace(outcome, "no interval", "with no interval", 1))
	}
	return strings.Join(outcomes, ", ")
}

func concludeMetric(comparisons analysis.Comparisons) string {
	first := comparisons[0]
	if len(comparisons) == 1 {
		return fmt.Sprintf("%s: %s, %s, %s.", first.Metric, first.Outcome(), first.FormatChange(), first.FormatValues())
	}
	overall := comparisons.Overall()
	interval := ""
	if overall.Interval95[0] > 0 {
		interval = fmt.Sprintf(" (%.2f to %.2f)", overall.Interval95[0], overall.Interval95[1])
	}
	worst := slices.MinFunc(comparisons, func(a, b analysis.Comparison) int { return cmp.Compare(a.Ratio, b.Ratio) })
	best := slices.MaxFunc(comparisons, func(a, b analysis.Comparison) int { return cmp.Compare(a.Ratio, b.Ratio) })
	return fmt.Sprintf("%s: the candidate runs at %.2f×%s the baseline's speed, as a geometric mean of %d cases: %s. "+
		"They range from %.2f× to %.2f×.",
		first.Metric, overall.Ratio, interval, len(comparisons), countOutcomes(comparisons), worst.Ratio, best.Ratio)
}

func concludeRanking(table frame.Frame, metric, title string) string {
	unit := frame.Unit(metric)
	order := "-" + metric
	if unit == "s" {
		order = metric
	}
	sorted := table.Where(metric, "<", math.Inf(1)).Sort(order)
	best, worst := sorted.Head(1).Rows()[0], sorted.Tail(1).Rows()[0]
	if sorted.Len() == 1 {
		return fmt.Sprintf("%s: %s %s (%s).", title, formatNumber(best[metric]), unit, describeResult(best))
	}
	return fmt.Sprintf("%s: the best of %d is %s %s (%s), and the worst %s.",
		title, sorted.Len(), formatNumber(best[metric]), unit, describeResult(best), formatNumber(worst[metric]))
}

func formatNumber(cell any) string {
	if value := frame.Number(cell); value >= 1000 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.4g", frame.Number(cell))
}

func describeResult(row map[string]any) string {
	var parts []string
	for _, cell := range []any{cmp.Or(row["model"], row["profile"]), row["source"]} {
		if cell != nil {
			parts = append(parts, fmt.Sprint(cell))
		}
	}
	return strings.Join(parts, ", in ")
}
