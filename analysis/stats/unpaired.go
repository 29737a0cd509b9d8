package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// Sample is the times of one arm of an unpaired comparison.
type Sample struct {
	// Processes has the calls of each process.
	Processes [][]float64
	// RelativeStdDev and Count describe the repeats behind a single reported time. They are 0 if unknown.
	RelativeStdDev float64
	Count          int
	// AcrossRequests means that RelativeStdDev is over different requests, whose median is the
	// reported time. It then says nothing about the noise between runs.
	AcrossRequests bool
}

// DefaultRunNoise is the least relative standard deviation between runs that is assumed for an
// arm of one process.
const DefaultRunNoise = 0.03

// maxInferredRunNoise caps the noise between runs that is inferred from a process's repeats.
const maxInferredRunNoise = 0.1

// maxDegreesOfFreedom stands for a known variance.
const maxDegreesOfFreedom = 1000

// logMean is an arm's mean log time with its uncertainty.
type logMean struct {
	mean float64
	// unitVariance is the variance of one more process.
	unitVariance float64
	// estimatedVariance of the mean has degreesOfFreedom. assumedVariance is added to it.
	estimatedVariance float64
	degreesOfFreedom  float64
	assumedVariance   float64
	// samplingVariance leaves out the margin for noise between runs.
	samplingVariance float64
}

// units returns what the bootstrap resamples: processes, or the calls of a single process.
func (s Sample) units() [][]float64 {
	if len(s.Processes) == 1 {
		return slices.Collect(slices.Chunk(s.Processes[0], 1))
	}
	return s.Processes
}

// estimateLogMean returns false if the sample is a single time without a deviation.
func (s Sample) estimateLogMean(runNoise float64) (logMean, bool) {
	logs := logMedians(s.units())
	count := float64(len(logs))
	mean, variance := stat.MeanVariance(logs, nil)
	if len(logs) == 1 {
		if s.Count < 2 || !(s.RelativeStdDev > 0) {
			return logMean{}, false
		}
		count = float64(s.Count)
		variance = math.Log1p(s.RelativeStdDev * s.RelativeStdDev) // of a log-normal distribution's logarithm
	}
	result := logMean{mean: mean, unitVariance: variance, samplingVariance: variance / count, degreesOfFreedom: count - 1}
	if len(s.Processes) == 1 && len(logs) >= minTrimmedCount {
		result = estimateTrimmedMean(logs)
		variance = result.unitVariance
	}
	if s.AcrossRequests && len(logs) == 1 {
		result.samplingVariance *= math.Pi / 2 // the variance of a median
	}
	result.estimatedVariance = result.samplingVariance
	if len(s.Processes) > 1 || runNoise <= 0 {
		return result, true
	}
	// Repeats in one process share its memory layout, clocks and neighbors. Runs are assumed to
	// differ by at least runNoise, and by as much as the repeats do.
	inferred := min(variance, maxInferredRunNoise*maxInferredRunNoise)
	if inferred > runNoise*runNoise && !s.AcrossRequests {
		result.estimatedVariance += inferred
	} else {
		result.assumedVariance = runNoise * runNoise
	}
	result.unitVariance = result.estimatedVariance + result.assumedVariance
	return result, true
}

// minTrimmedCount is the least number of repeats of which a fifth is one.
const minTrimmedCount = 5

// estimateTrimmedMean is Yuen's estimate, with a fifth trimmed from each end. One slow repeat, such
// as a cold first one, would otherwise widen the interval enough to hide a regression. It sorts logs.
func estimateTrimmedMean(logs []float64) logMean {
	slices.Sort(logs)
	trimmedCount := len(logs) / minTrimmedCount
	kept := logs[trimmedCount : len(logs)-trimmedCount]
	winsorized := make([]float64, len(logs))
	for i, value := range logs {
		winsorized[i] = min(max(value, kept[0]), kept[len(kept)-1])
	}
	count, keptCount := float64(len(logs)), float64(len(kept))
	variance := (count - 1) * stat.Variance(winsorized, nil) / (keptCount * (keptCount - 1))
	return logMean{
		mean: stat.Mean(kept, nil), unitVariance: variance * count, samplingVariance: variance,
		degreesOfFreedom: keptCount - 1,
	}
}

// CompareSamples uses Welch's interval. For an arm of one process it adds a margin for the noise
// between runs, of at least runNoise; 0 adds none. A single time without a deviation gives a
// ratio without intervals.
func CompareSamples(baseline, candidate Sample, runNoise float64) (Estimate, error) {
	e, err := newEstimate(baseline.Processes, candidate.Processes)
	if err != nil {
		return e, err
	}
	before, baselineHasVariance := baseline.estimateLogMean(runNoise)
	after, candidateHasVariance := candidate.estimateLogMean(runNoise)
	if !baselineHasVariance || !candidateHasVariance {
		return e, nil
	}
	a, b := before.estimatedVariance, after.estimatedVariance
	variance := a + b + before.assumedVariance + after.assumedVariance
	degreesOfFreedom := variance * variance / (a*a/before.degreesOfFreedom + b*b/after.degreesOfFreedom)
	if before.assumedVariance+after.assumedVariance > 0 {
		degreesOfFreedom = min(degreesOfFreedom, maxDegreesOfFreedom)
	}
	e.LogRatioStdDev = math.Sqrt(before.unitVariance + after.unitVariance)
	e.runNoiseMargin = normalQuantile975 * math.Sqrt(max(0, variance-before.samplingVariance-after.samplingVariance))
	e.setIntervalAndVerdict(before.mean-after.mean, math.Sqrt(variance), degreesOfFreedom)

	if baselineUnits, candidateUnits := baseline.units(), candidate.units(); min(len(baselineUnits),
		len(candidateUnits)) > 1 {
		e.Percentile95, e.Exhaustive = bootstrapUnpaired(baselineUnits, candidateUnits)
	} else {
		margin := normalQuantile975 * math.Sqrt(before.samplingVariance+after.samplingVariance)
		e.Percentile95[0], e.Percentile95[1] = expInterval(math.Log(e.Ratio), margin)
	}
	return e, nil
}

// CompareUnpaired takes the calls of each process of two separate experiments, and uses
// Welch's interval. An arm of one process gives a ratio without intervals.
func CompareUnpaired(baseline, candidate [][]float64) (Estimate, error) {
	if min(len(baseline), len(candidate)) < 2 {
		return newEstimate(baseline, candidate)
	}
	return CompareSamples(Sample{Processes: baseline}, Sample{Processes: candidate}, 0)
}
