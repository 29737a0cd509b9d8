package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/decodelab/decodelab/analysis/internal/schema"
	"github.com/decodelab/decodelab/analysis/stats"
)

// estimate sets the ratio, the intervals and both arms' values. pairs is nil for unpaired arms.
func (c *Comparison) estimate(baseline, candidate []*Process, pairs [][2]*Process, metric Metric,
	runNoise float64,
) (err error) {
	tokenCount := baseline[0].TokenCount(metric)
	caveat := ""
	if pairs != nil {
		pairs = slices.DeleteFunc(slices.Clone(pairs), func(pair [2]*Process) bool {
			return !pair[0].HasMetric(metric) || !pair[1].HasMetric(metric)
		})
		if len(pairs) == 0 {
			c.Status, c.Caveat = Incomparable, "no ratio: no pair has the metric in both arms"
			return nil
		}
		c.Estimate, err = schema.ComparePairs(pairs, metric, tokenCount)
	} else {
		before, baselineCountAssumed := collectSample(baseline, metric, tokenCount)
		after, candidateCountAssumed := collectSample(candidate, metric, tokenCount)
		c.Estimate, err = stats.CompareSamples(before, after, runNoise)
		caveat = describeUnpaired(min(len(before.Processes), len(after.Processes)), runNoise)
		if assumedCount := max(baselineCountAssumed, candidateCountAssumed); assumedCount > 0 {
			caveat += fmt.Sprintf("; the number of repeats is not stated, so the tool's default of %d is assumed",
				assumedCount)
		}
	}
	if err != nil {
		return err
	}
	if !c.HasInterval() {
		caveat = "no interval: an arm has only one measurement"
	}
	c.Caveat = cmp.Or(c.Caveat, caveat)
	c.BaselineValue, c.CandidateValue = c.BaselineMedian, c.CandidateMedian
	if metric.IsRate() {
		c.BaselineValue, c.CandidateValue = tokenCount/c.BaselineMedian, tokenCount/c.CandidateMedian
	}
	return nil
}

func describeUnpaired(processCount int, runNoise float64) string {
	switch {
	case processCount > 1:
		return "unpaired: the interval leaves out drift between the two runs"
	case runNoise > 0:
		return fmt.Sprintf("repeats in one process: the interval allows for run-to-run noise of at least %.3g%%",
			100*runNoise)
	}
	return "repeats in one process: the interval leaves out run-to-run noise"
}

// collectSample groups an arm's times by OS process. The results in one file of another tool are
// one process. assumedCount is the tool's default number of repeats, if the interval depends on it.
func collectSample(processes []*Process, metric Metric, tokenCount float64) (sample stats.Sample, assumedCount int) {
	groups := schema.GroupBy(processes, func(p *Process) any {
		if p.Origin.Line > 0 {
			return p.Origin.Source
		}
		return p
	})
	for _, group := range groups {
		var times []float64
		for _, process := range group {
			times = process.AppendSeconds(times, metric, tokenCount)
		}
		if len(times) > 0 {
			sample.Processes = append(sample.Processes, times)
		}
	}
	if len(sample.Processes) != 1 {
		return sample, 0
	}
	if processes[0].Independent {
		sample.Processes = slices.Collect(slices.Chunk(sample.Processes[0], 1))
		return sample, 0
	}
	if len(sample.Processes[0]) > 1 {
		return sample, 0
	}
	if measurement, found := schema.Measure(processes, metric); found {
		sample.RelativeStdDev = measurement.StdDev / measurement.Value
		sample.Count = measurement.Count
		sample.AcrossRequests = isServing(processes[0])
		if measurement.CountAssumed {
			assumedCount = measurement.Count
		}
	}
	return sample, assumedCount
}

// countRequests sets both arms' counts of failed or completed requests, and reports whether either is above 0.
func (c *Comparison) countRequests(baseline, candidate []*Process, metric Metric) bool {
	count := func(processes []*Process, metric Metric) float64 {
		measurement, _ := schema.Measure(processes, metric)
		return measurement.Value
	}
	c.BaselineValue, c.CandidateValue = count(baseline, metric), count(candidate, metric)
	// The arms may have sent different numbers of requests, so their failure rates are compared.
	baselineTotal := c.BaselineValue + count(baseline, schema.CompletedRequests)
	candidateTotal := c.CandidateValue + count(candidate, schema.CompletedRequests)
	if metric == FailedRequests && c.CandidateValue*max(baselineTotal, 1) > c.BaselineValue*candidateTotal &&
		c.Status == Compared {
		c.Status = MoreFailures
		c.Caveat = fmt.Sprintf("%g of the candidate's %g requests failed", c.CandidateValue, candidateTotal)
	}
	return c.BaselineValue+c.CandidateValue > 0
}

var modelSizeSettings = []string{"model_size", "model_n_params", "size", "params"}

// listDifferences names what is not the same in the two arms of any pair.
func listDifferences(pairs ...[2]*Process) (differences []string) {
	add := func(difference string) {
		if !slices.Contains(differences, difference) {
			differences = append(differences, difference)
		}
	}
	addIfDifferent := func(name string, before, after any) {
		if before != after {
			add(fmt.Sprintf("%s %v → %v", name, cmp.Or(before, any("unset")), cmp.Or(after, any("unset"))))
		}
	}
	differ := func(before, after string) bool { return before != after && before != "" && after != "" }
	for _, pair := range pairs {
		baseline, candidate := pair[0], pair[1]
		if baseline.Setup != candidate.Setup || len(baseline.Settings) > 0 {
			before, after := baseline.Setup.Cells(), candidate.Setup.Cells()
			for i, name := range schema.SetupColumns {
				addIfDifferent(name, before[i], after[i])
			}
			for _, name := range slices.Sorted(maps.Keys(baseline.Settings)) {
				value := baseline.Settings[name]
				isInSetup := slices.Contains(before, any(value)) || name == "n_threads" || name == "threads"
				isImplied := baseline.Setup.Model != candidate.Setup.Model && slices.Contains(modelSizeSettings, name)
				if differ(value, candidate.Settings[name]) && !isInSetup && !isImplied {
					addIfDifferent(name, value, candidate.Settings[name])
				}
			}
		}
		before, after := schema.BaseName(baseline.Origin.ModelPath), schema.BaseName(candidate.Origin.ModelPath)
		if differ(before, after) && before != baseline.Setup.Model {
			addIfDifferent("model_file", before, after)
		}
		if differ(baseline.Build, candidate.Build) {
			addIfDifferent("build", baseline.Build, candidate.Build)
		}
		if differ(baseline.Weights, candidate.Weights) {
			add("weights differ")
		}
		if differ(baseline.IDs, candidate.IDs) {
			add("generated ids differ")
		}
	}
	return differences
}
