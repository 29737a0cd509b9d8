package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/analysis/stats"
)

// Gate is the result of a CI check of comparisons.
type Gate struct {
	// Threshold is the fraction by which the candidate may take longer, such as 0.05.
	Threshold float64
	// Comparisons are all that were checked, with their Gate and GateReason set.
	Comparisons Comparisons
}

// Gate fails for a regression past threshold, and for a candidate case that failed, is missing, has
// more failed requests or cannot be compared.
//
// A regression takes over threshold longer, and is slower after Holm's correction for the number of
// comparisons. Without an interval, the ratio alone decides.
func (cs Comparisons) Gate(threshold float64) Gate {
	gate := Gate{Threshold: threshold, Comparisons: slices.Clone(cs)}
	isRegression := cs.findRegressions(threshold)
	hasResult := slices.ContainsFunc(cs, func(c Comparison) bool { return c.Ratio > 0 || c.Status == Compared })
	for i, c := range cs {
		reason := ""
		switch {
		case slices.Contains([]Status{Failed, Missing, MoreFailures, Incomparable}, c.Status):
			reason = c.Caveat
		case isRegression[i]:
			reason = fmt.Sprintf("slower by more than %.4g%%: it takes %.1f%% longer", 100*threshold, 100*(1/c.Ratio-1))
		case !hasResult:
			reason = "no case has results in both arms"
		}
		gate.Comparisons[i].Gate, gate.Comparisons[i].GateReason = "pass", reason
		if reason != "" {
			gate.Comparisons[i].Gate = "fail"
		}
	}
	return gate
}

func (cs Comparisons) findRegressions(threshold float64) []bool {
	isRegression := stats.FindSlower(cs.listEstimates())
	for i, c := range cs {
		isRegression[i] = c.Ratio > 0 && 1/c.Ratio-1 > threshold && (isRegression[i] || !c.HasInterval())
	}
	return isRegression
}

// Regressions keeps the comparisons that Gate counts as regressions past threshold, such as 0.05.
// Unlike Gate, it ignores failed and missing cases.
func (cs Comparisons) Regressions(threshold float64) Comparisons {
	regressions := Comparisons{}
	for i, isRegression := range cs.findRegressions(threshold) {
		if isRegression {
			regressions = append(regressions, cs[i])
		}
	}
	return regressions
}

// Failures are the comparisons that fail the gate.
func (g Gate) Failures() Comparisons {
	return g.Comparisons.filter(func(c Comparison) bool { return c.Gate == "fail" })
}

// Passed is false if a comparison fails the gate, or if there are none.
func (g Gate) Passed() bool { return len(g.Comparisons) > 0 && len(g.Failures()) == 0 }

// String is a one-line result that names the first failure.
func (g Gate) String() string {
	failures := g.Failures()
	switch {
	case len(g.Comparisons) == 0:
		return "Gate failed: there are no comparisons"
	case len(failures) == 0:
		return fmt.Sprintf("Gate passed: no regression of more than %.4g%%, and no failed or missing case",
			100*g.Threshold)
	}
	first := failures[0]
	name := strings.TrimSpace(string(first.Metric) + " " + first.Profile.String())
	return fmt.Sprintf("Gate failed for %d of %d comparisons, first {%s}: %s", len(failures), len(g.Comparisons), name,
		first.GateReason)
}

// MIMEBundle shows the comparisons and the result in a notebook.
func (g Gate) MIMEBundle() (data, metadata map[string]any, err error) {
	return displayWithNotes(g.Comparisons.Summary(), append(g.Comparisons.Notes(), g.String()))
}
