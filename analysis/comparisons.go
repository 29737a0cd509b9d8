package analysis

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/analysis/internal/schema"
	"github.com/decodelab/decodelab/analysis/stats"
)

// Status says whether a case has usable results in both arms.
type Status string

// The statuses. Failed, Missing, MoreFailures and Incomparable fail the gate.
const (
	Compared Status = "compared"
	// Failed means that a candidate process failed. The others may still give a ratio.
	Failed Status = "failed"
	// Missing means that only the baseline has the case, and Added that only the candidate has it.
	Missing Status = "missing"
	Added   Status = "added"
	// MoreFailures means that a larger fraction of the candidate's requests failed.
	MoreFailures   Status = "more failures"
	BaselineFailed Status = "baseline failed"
	// Incomparable means that the arms have no metric in common, or requests of different sizes.
	Incomparable Status = "incomparable"
)

// Comparison is the candidate against the baseline, on one metric of one case.
type Comparison struct {
	Profile Profile `json:"profile"`
	Metric  Metric  `json:"metric"`
	// Estimate has the Ratio 0 if there is none. For a rate, its medians are the times for the
	// baseline's number of tokens.
	stats.Estimate
	// BaselineValue and CandidateValue are in Unit.
	BaselineValue  float64 `json:"baseline_value"`
	CandidateValue float64 `json:"candidate_value"`
	Unit           string  `json:"unit"`
	// BaselineName and CandidateName are the arms' paths, or the settings in which they differ.
	BaselineName  string `json:"baseline"`
	CandidateName string `json:"candidate"`
	Status        Status `json:"status"`
	// Differences names what is not the same in the two arms: their setup, their weights or the ids
	// that they generated.
	Differences []string `json:"differences,omitempty"`
	// Caveat says what the intervals leave out, or why there is no ratio. Complete pairs have none.
	Caveat string `json:"caveat,omitempty"`
	// Gate is "pass" or "fail" in the comparisons of a Gate, and GateReason is the cause of a failure.
	Gate       string `json:"gate,omitempty"`
	GateReason string `json:"gate_reason,omitempty"`
}

// Comparisons is a table with one Comparison for each case and metric.
type Comparisons []Comparison

func (cs Comparisons) filter(predicate func(Comparison) bool) Comparisons {
	return slices.DeleteFunc(slices.Clone(cs), func(c Comparison) bool { return !predicate(c) })
}

// lookup returns a profile's value, or the metric, verdict or status.
func (c Comparison) lookup(key string) any {
	if value, found := c.Profile[key]; found {
		return value
	}
	return map[string]any{"metric": c.Metric, "verdict": c.Verdict, "status": c.Status}[key]
}

// Where keeps the comparisons that have the value for a profile key, or for "metric", "verdict" or
// "status". It panics on a key that no comparison has, which fails a notebook's cell. A slice
// cannot carry an error, and an empty one would pass for an answer.
func (cs Comparisons) Where(key string, value any) Comparisons {
	if len(cs) > 0 && !slices.ContainsFunc(cs, func(c Comparison) bool { return c.lookup(key) != nil }) {
		keys := strings.Join(append(cs.listProfileKeys(), "metric", "verdict", "status"), ", ")
		panic(fmt.Errorf("no comparison has the key %q; the keys are %s", key, keys))
	}
	return cs.filter(func(c Comparison) bool { return schema.FormatValue(c.lookup(key)) == schema.FormatValue(value) })
}

// listProfileKeys returns the keys of all profiles, in display order.
func (cs Comparisons) listProfileKeys() []string {
	union := Profile{}
	for _, c := range cs {
		maps.Copy(union, c.Profile)
	}
	return union.Keys()
}

// Matched keeps the comparisons that have a ratio.
func (cs Comparisons) Matched() Comparisons {
	return cs.filter(func(c Comparison) bool { return c.Ratio > 0 })
}

// Metrics lists the metrics, in the order in which they first occur.
func (cs Comparisons) Metrics() (metrics []Metric) {
	for _, c := range cs {
		if !slices.Contains(metrics, c.Metric) {
			metrics = append(metrics, c.Metric)
		}
	}
	return metrics
}

// Overall is the geometric mean of the ratios, with a count of the verdicts. It carries an error if
// there are no ratios, or if they are of several metrics.
func (cs Comparisons) Overall() stats.Overall {
	matched := cs.Matched()
	metrics := matched.Metrics()
	if len(metrics) > 1 {
		return stats.FailedOverall(fmt.Errorf("the comparisons mix the metrics %v; select one with Where(%q, %q)",
			metrics, "metric", metrics[0]))
	}
	overall := stats.Combine(matched.listEstimates())
	if len(metrics) == 1 {
		overall.Metric = string(metrics[0])
	}
	return overall
}

func (cs Comparisons) listEstimates() []stats.Estimate {
	estimates := make([]stats.Estimate, len(cs))
	for i, c := range cs {
		estimates[i] = c.Estimate
	}
	return estimates
}

// Labels splits the profiles into what most of them share, and what distinguishes each. A label
// ends with the metric if a profile has several.
func (cs Comparisons) Labels() (shared string, labels []string) {
	counts := map[[2]string]int{}
	profileCounts := map[string]int{}
	for _, c := range cs {
		profileCounts[schema.EncodeKey(c.Profile)]++
		for key, value := range c.Profile {
			counts[[2]string{key, schema.FormatValue(value)}]++
		}
	}
	common := Profile{}
	hasExceptions := false
	for setting, count := range counts {
		if len(cs) > 1 && 5*count >= 4*len(cs) {
			common[setting[0]] = setting[1]
			hasExceptions = hasExceptions || count < len(cs)
		}
	}
	for _, c := range cs {
		distinct := Profile{}
		for key := range common {
			distinct[key] = "unset"
		}
		maps.Copy(distinct, c.Profile)
		maps.DeleteFunc(distinct, func(key string, value any) bool { return common[key] == schema.FormatValue(value) })
		label := distinct.String()
		if len(profileCounts) < len(cs) {
			label = strings.TrimPrefix(label+", "+string(c.Metric), ", ")
		}
		labels = append(labels, label)
	}
	shared = common.String()
	if hasExceptions {
		shared += ", unless stated"
	}
	return shared, labels
}
