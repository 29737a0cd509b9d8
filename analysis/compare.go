package analysis

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/decodelab/decodelab/analysis/internal/schema"
	"github.com/decodelab/decodelab/analysis/stats"
)

// CompareOptions change what Compare compares.
type CompareOptions struct {
	// Metrics replace each case's default metrics. A case that has none of them is left out.
	Metrics []Metric
	// RunNoise is the least relative standard deviation between runs that is assumed for an arm of
	// one process. 0 means stats.DefaultRunNoise, and a negative value means no margin.
	RunNoise float64
}

// Compare estimates, for each case and metric, how many times faster the candidate is.
//
// Runs that have both arms are each compared within themselves. They are never pooled, since their
// machines may differ. Of runs without arms, the first is the baseline and the others are
// candidates. In a single hyperfine file, the first command is the baseline.
func Compare(runs ...*Runs) (Comparisons, error) { return CompareOptions{}.Compare(runs...) }

// Compare is the function Compare with options.
func (o CompareOptions) Compare(runs ...*Runs) (Comparisons, error) {
	if len(runs) == 0 || slices.ContainsFunc(runs, func(r *Runs) bool { return r == nil || len(r.Processes) == 0 }) {
		return nil, errors.New("there are no runs to compare")
	}
	o.RunNoise = cmp.Or(o.RunNoise, stats.DefaultRunNoise)
	experiments, err := matchArms(runs)
	if err != nil {
		return nil, err
	}
	var comparisons Comparisons
	for _, e := range experiments {
		rows, err := o.compareExperiment(e)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if _, found := row.Profile["source"]; len(experiments) > 1 && !found {
				row.Profile["source"] = e.source
			}
		}
		comparisons = append(comparisons, rows...)
	}
	if len(comparisons) == 0 {
		return nil, fmt.Errorf("no case has one of the metrics %v in both arms", o.Metrics)
	}
	return comparisons, nil
}

func (o CompareOptions) compareExperiment(e experiment) (Comparisons, error) {
	rows := make([]Comparisons, len(e.cases))
	errs := make([]error, len(e.cases))
	var group sync.WaitGroup
	workerCount := min(runtime.GOMAXPROCS(0), len(e.cases))
	for worker := range workerCount {
		group.Go(func() {
			for i := worker; i < len(e.cases); i += workerCount {
				rows[i], errs[i] = o.compareCase(e, e.cases[i])
			}
		})
	}
	group.Wait()
	for i, err := range errs {
		if err != nil {
			return nil, fmt.Errorf("%s: profile {%s}: %w", e.source, e.cases[i].profile, err)
		}
	}
	return slices.Concat(rows...), nil
}

// compareCase returns a comparison for each metric, or one that says why there is no ratio.
func (o CompareOptions) compareCase(e experiment, c matchedCase) (rows Comparisons, err error) {
	template := Comparison{BaselineName: e.baselineName, CandidateName: e.candidateName, Status: Compared}
	template.Verdict = stats.Unclear
	baseline, candidate := c.selectUsable(&template, e.plannedPairs)
	add := func(row Comparison, metric Metric) {
		row.Profile, row.Metric, row.Unit = c.profile.Copy(), metric, metric.Unit()
		rows = append(rows, row)
	}
	if len(baseline) == 0 || len(candidate) == 0 {
		remaining := slices.Concat(baseline, candidate, c.baseline, c.candidate)[0]
		metrics := o.chooseMetrics(remaining, remaining)
		// A case that did not fail and lacks the requested metrics is not part of the comparison.
		if len(metrics) > 0 || len(o.Metrics) == 0 || remaining.Error != "" {
			add(template, append(metrics, remaining.TimedMetric())[0])
		}
		return rows, nil
	}

	var pairs [][2]*Process
	if baseline[0].Pair != "" && e.isPaired {
		if pairs, err = schema.MatchPairs(slices.Concat(baseline, candidate)); err != nil {
			return nil, err
		}
		template.Differences = listDifferences(pairs...)
	} else {
		template.Differences = listDifferences([2]*Process{baseline[0], candidate[0]})
	}
	before, after := findRepresentative(baseline), findRepresentative(candidate)
	metrics := o.chooseMetrics(before, after)
	if len(metrics) == 0 && (len(o.Metrics) == 0 || len(o.chooseMetrics(before, before)) > 0) {
		template.Status, template.Caveat = Incomparable, describeIncomparable(before, after)
		add(template, before.TimedMetric())
	}
	for _, metric := range metrics {
		row := template
		if metric.Unit() == schema.UnitRequests {
			if row.countRequests(baseline, candidate, metric) || len(o.Metrics) > 0 {
				add(row, metric)
			}
			continue
		}
		if err := row.estimate(baseline, candidate, pairs, metric, o.RunNoise); err != nil {
			return nil, err
		}
		add(row, metric)
	}
	return rows, nil
}

// selectUsable leaves out the processes that failed, and the half pair at which an experiment
// stopped. It records the reason in row.
func (c matchedCase) selectUsable(row *Comparison, plannedPairs int) (baseline, candidate []*Process) {
	hasFailed := func(p *Process) bool { return p.Error != "" }
	baseline = slices.DeleteFunc(slices.Clone(c.baseline), hasFailed)
	candidate = slices.DeleteFunc(slices.Clone(c.candidate), hasFailed)
	hasFailures := len(baseline) < len(c.baseline) || len(candidate) < len(c.candidate)
	if plannedPairs > 0 || hasFailures && len(baseline) > 0 && baseline[0].Pair != "" {
		baseline, candidate = selectPaired(baseline, candidate), selectPaired(candidate, baseline)
	}
	baselineFailure := slices.IndexFunc(c.baseline, hasFailed)
	candidateFailure := slices.IndexFunc(c.candidate, hasFailed)
	switch {
	case candidateFailure >= 0:
		row.Status, row.Caveat = Failed, "the candidate failed: "+c.candidate[candidateFailure].Error
	case baselineFailure >= 0:
		row.Status, row.Caveat = BaselineFailed, "the baseline failed: "+c.baseline[baselineFailure].Error
	case len(baseline) < plannedPairs:
		row.Caveat = fmt.Sprintf("unfinished: %d pairs were planned", plannedPairs)
		if len(baseline) == 0 {
			row.Status = Missing
		}
	case len(candidate) == 0:
		row.Status, row.Caveat = Missing, "only the baseline has this profile"
	case len(baseline) == 0:
		row.Status, row.Caveat = Added, cmp.Or(c.caveat, "only the candidate has this profile")
	}
	return baseline, candidate
}

// selectPaired returns the processes whose pair is in others.
func selectPaired(processes, others []*Process) []*Process {
	pairs := map[string]bool{}
	for _, other := range others {
		pairs[other.Pair] = true
	}
	return slices.DeleteFunc(slices.Clone(processes), func(p *Process) bool { return !pairs[p.Pair] })
}

// findRepresentative returns the repeat with the most metrics. A logged request may lack a phase, and
// only some of an arm's runs may have failures.
func findRepresentative(repeats []*Process) *Process {
	if repeats[0].Origin.Line == 0 {
		return repeats[0]
	}
	countMetrics := func(p *Process) (count int) {
		for _, metric := range []Metric{Decode, Prefill, TTFT, TPOT, FailedRequests} {
			if p.HasMetric(metric) {
				count++
			}
		}
		return count
	}
	return slices.MaxFunc(repeats, func(a, b *Process) int { return countMetrics(a) - countMetrics(b) })
}

var sizeDependentMetrics = []Metric{Time, schema.TimeP90, schema.TimeP99, schema.PrefillTime, schema.DecodeTime}

func isServing(p *Process) bool { return p.Setup.Timed == TimedServing || p.Round != nil }

// chooseMetrics returns the metrics on which two results are compared. Rates are per token, so
// they are comparable at any size. The times of complete requests are not.
func (o CompareOptions) chooseMetrics(baseline, candidate *Process) []Metric {
	hasSameSize := baseline.Setup.HasSameSize(candidate.Setup)
	selectShared := func(metrics ...Metric) []Metric {
		return slices.DeleteFunc(slices.Clone(metrics), func(metric Metric) bool {
			if metric == FailedRequests {
				return !baseline.HasMetric(metric) && !candidate.HasMetric(metric)
			}
			return slices.Contains(sizeDependentMetrics, metric) && !hasSameSize || !baseline.HasMetric(metric) ||
				!candidate.HasMetric(metric)
		})
	}
	if len(o.Metrics) > 0 {
		return selectShared(o.Metrics...)
	}
	var preferences [][]Metric
	if isServing(baseline) || isServing(candidate) {
		preferences = append(preferences, []Metric{TTFT, TTFTP99, TPOT, TPOTP99, Throughput})
	}
	if len(baseline.Calls) > 0 && len(candidate.Calls) > 0 && !baseline.Setup.IsPhase() && !candidate.Setup.IsPhase() {
		preferences = append(preferences, []Metric{Time})
	}
	preferences = append(preferences, []Metric{Decode, Prefill}, []Metric{Time},
		[]Metric{schema.DecodeTime, schema.PrefillTime, schema.TotalThroughput})
	for _, metrics := range preferences {
		if shared := selectShared(metrics...); len(shared) > 0 {
			return append(shared, selectShared(FailedRequests)...)
		}
	}
	return nil
}

func describeIncomparable(baseline, candidate *Process) string {
	if before, after := baseline.TimedMetric(), candidate.TimedMetric(); before != after {
		return fmt.Sprintf("no ratio: the baseline measured %s, and the candidate %s", before, after)
	}
	if !baseline.Setup.HasSameSize(candidate.Setup) {
		return "no ratio: the requests have different sizes"
	}
	return "no ratio: the candidate lacks the metric"
}
