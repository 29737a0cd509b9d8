// Package stats compares the timings of two programs, run in matched pairs of processes or unpaired.
package stats

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

const normalQuantile975 = 1.959963984540054

// Pair is the timed calls of two matched processes. Calls within a process are
// not independent, so the pair is the unit of every interval.
type Pair struct{ Baseline, Candidate []float64 }

// Verdict describes the candidate.
type Verdict string

// The verdicts.
const (
	Faster  Verdict = "faster"
	Slower  Verdict = "slower"
	Unclear Verdict = "unclear"
)

// Estimate is how many times faster the candidate is than the baseline.
type Estimate struct {
	// Ratio is the median of all baseline calls over that of all candidate calls.
	Ratio float64 `json:"ratio"`
	// Percentile95 is the bootstrap interval over whole pairs. Published results
	// use it, but with few pairs it is too narrow for a verdict.
	Percentile95 [2]float64 `json:"percentile95,omitzero"`
	// Interval95 is the t interval of the pairs' log ratios, widened to contain Ratio.
	Interval95 [2]float64 `json:"interval95,omitzero"`
	// Verdict is Unclear unless Interval95 excludes 1.
	Verdict Verdict `json:"verdict"`

	BaselineMedian  float64 `json:"baseline_s"`
	CandidateMedian float64 `json:"candidate_s"`
	Pairs           int     `json:"pairs"` // 0 if the arms are unpaired
	// LogRatioStdDev is the standard deviation of one pair's log ratio.
	LogRatioStdDev float64 `json:"spread"`
	// Exhaustive is false if Percentile95 comes from seeded draws, not from all of them.
	Exhaustive bool `json:"exhaustive"`

	// The t statistic of the mean log ratio, from which Interval95 was computed.
	tStatistic       float64
	degreesOfFreedom float64
	// runNoiseMargin is the part of the interval's log half-width that the cases of one run share.
	runNoiseMargin float64
}

func validateTimes(processes [][]float64) error {
	for i, calls := range processes {
		if len(calls) == 0 || slices.ContainsFunc(calls, func(t float64) bool { return !IsTime(t) }) {
			return fmt.Errorf("process %d has the times %.20v; expected positive finite times", i, calls)
		}
	}
	return nil
}

// newEstimate computes the ratio without its intervals.
func newEstimate(baseline, candidate [][]float64) (Estimate, error) {
	for _, processes := range [][][]float64{baseline, candidate} {
		if err := validateTimes(processes); err != nil {
			return Estimate{}, err
		}
	}
	e := Estimate{
		BaselineMedian:  Median(slices.Concat(baseline...)),
		CandidateMedian: Median(slices.Concat(candidate...)),
		Verdict:         Unclear,
	}
	e.Ratio = e.BaselineMedian / e.CandidateMedian
	if !IsTime(e.Ratio) {
		return e, fmt.Errorf("the medians %g s and %g s have no finite ratio", e.BaselineMedian, e.CandidateMedian)
	}
	return e, nil
}

func logMedians(processes [][]float64) []float64 {
	logs := make([]float64, len(processes))
	for i, calls := range processes {
		logs[i] = math.Log(Median(calls))
	}
	return logs
}

// setIntervalAndVerdict sets the t interval of a mean log ratio. Centering it on Ratio would
// reduce its coverage; widening it cannot.
func (e *Estimate) setIntervalAndVerdict(mean, standardError, degreesOfFreedom float64) {
	low, high := expInterval(mean, tMargin(standardError, degreesOfFreedom))
	e.Interval95 = [2]float64{min(low, e.Ratio), max(high, e.Ratio)}
	e.tStatistic = mean / standardError
	e.degreesOfFreedom = degreesOfFreedom
	switch {
	case e.Interval95[0] > 1:
		e.Verdict = Faster
	case e.Interval95[1] < 1:
		e.Verdict = Slower
	}
}

func expInterval(mean, margin float64) (low, high float64) {
	const maxExponent = 700 // the result stays finite and positive
	return math.Exp(max(mean-margin, -maxExponent)), math.Exp(min(mean+margin, maxExponent))
}

func tMargin(standardError, degreesOfFreedom float64) float64 {
	if standardError == 0 {
		return 0
	}
	if index := int(degreesOfFreedom); float64(index) == degreesOfFreedom && index < len(tQuantileTable()) {
		return tQuantileTable()[index] * standardError
	}
	return tQuantile(degreesOfFreedom) * standardError
}

func tQuantile(degreesOfFreedom float64) float64 {
	return distuv.StudentsT{Sigma: 1, Nu: degreesOfFreedom}.Quantile(0.975)
}

// tQuantileTable is indexed by degrees of freedom. One quantile costs as much as a small comparison.
var tQuantileTable = sync.OnceValue(func() []float64 {
	quantiles := make([]float64, 32)
	for index := 1; index < len(quantiles); index++ {
		quantiles[index] = tQuantile(float64(index))
	}
	return quantiles
})

// Compare takes positive finite times. One pair gives a ratio without intervals.
func Compare(pairs []Pair) (Estimate, error) {
	baseline, candidate := make([][]float64, len(pairs)), make([][]float64, len(pairs))
	for i, pair := range pairs {
		baseline[i], candidate[i] = pair.Baseline, pair.Candidate
	}
	e, err := newEstimate(baseline, candidate)
	e.Pairs = len(pairs)
	if err != nil || len(pairs) < 2 {
		return e, err
	}
	e.Percentile95, e.Exhaustive = bootstrapPairs(baseline, candidate)
	logRatios := logMedians(baseline)
	floats.Sub(logRatios, logMedians(candidate))
	mean, stdDev := stat.MeanStdDev(logRatios, nil)
	e.LogRatioStdDev = stdDev
	e.setIntervalAndVerdict(mean, stdDev/math.Sqrt(float64(len(pairs))), float64(len(pairs)-1))
	return e, nil
}

// HasInterval is false if there were too few processes for one.
func (e Estimate) HasInterval() bool { return e.Interval95[0] > 0 }

// PairsFor is how many pairs as noisy as these would bring Interval95 within a fraction of
// the ratio, such as 0.02. It is 0 without an interval.
func (e Estimate) PairsFor(precision float64) int {
	const maxPairs = 1 << 30
	if !e.HasInterval() || !(precision > 0) {
		return 0
	}
	return 2 + sort.Search(maxPairs, func(i int) bool {
		return tMargin(e.LogRatioStdDev/math.Sqrt(float64(i+2)), float64(i+1)) <= math.Log1p(precision)
	})
}

// MeanInterval is the 95% t interval of the values' mean, as a distance from it. It is
// NaN for fewer than two.
func MeanInterval(values []float64) float64 {
	if len(values) < 2 {
		return math.NaN()
	}
	return tMargin(stat.StdDev(values, nil)/math.Sqrt(float64(len(values))), float64(len(values)-1))
}

// Quantile interpolates linearly, as NumPy does. It is NaN without values or outside 0 to 1.
func Quantile(values []float64, p float64) float64 {
	if len(values) == 0 || !(p >= 0 && p <= 1) {
		return math.NaN()
	}
	return quantileInPlace(slices.Clone(values), p)
}

// IsTime reports whether t is positive and finite.
func IsTime(t float64) bool { return t > 0 && !math.IsInf(t, 0) }

// Median leaves values in their order. It is NaN if there are none.
func Median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	low, high := selectAdjacent(slices.Clone(values), (len(values)-1)/2)
	if len(values)%2 == 1 {
		return low
	}
	return (low + high) / 2
}
