package stats

import (
	"errors"
	"fmt"
	"math"
)

// Overall summarizes the estimates of several profiles.
type Overall struct {
	// Metric names what the estimates measure, if known.
	Metric   string
	Profiles int
	// Ratio is the geometric mean, or NaN if Err is not nil. Interval95 treats the profiles'
	// errors as independent, except for the noise between runs. It is
	// zero if one of them has no interval.
	Ratio      float64
	Interval95 [2]float64
	// Faster and Slower count verdicts. ExpectedFalsePositives is their expected sum for identical programs.
	Faster, Slower         int
	ExpectedFalsePositives float64

	err error
}

// FailedOverall returns an Overall that carries err.
func FailedOverall(err error) Overall { return Overall{Ratio: math.NaN(), err: err} }

// Err is the reason why there is no summary.
func (o Overall) Err() error { return o.err }

// Combine gives all profiles equal weight. The summary of no estimates is an error.
func Combine(estimates []Estimate) Overall {
	if len(estimates) == 0 {
		return FailedOverall(errors.New("there are no comparisons with a ratio to summarize"))
	}
	o := Overall{Profiles: len(estimates)}
	count := float64(len(estimates))
	var mean, lowerMargin, upperMargin, sharedMargin float64
	for _, e := range estimates {
		mean += math.Log(e.Ratio) / count
		removeShared := func(margin float64) float64 {
			return math.Sqrt(max(0, margin*margin-e.runNoiseMargin*e.runNoiseMargin))
		}
		lowerMargin = math.Hypot(lowerMargin, removeShared(math.Log(e.Ratio/e.Interval95[0]))/count)
		upperMargin = math.Hypot(upperMargin, removeShared(math.Log(e.Interval95[1]/e.Ratio))/count)
		sharedMargin += e.runNoiseMargin / count
		if e.HasInterval() {
			o.ExpectedFalsePositives += 0.05
		}
		switch e.Verdict {
		case Faster:
			o.Faster++
		case Slower:
			o.Slower++
		}
	}
	o.Ratio = math.Exp(mean)
	if !math.IsInf(lowerMargin, 0) {
		o.Interval95[0] = math.Exp(mean - math.Hypot(lowerMargin, sharedMargin))
		o.Interval95[1] = math.Exp(mean + math.Hypot(upperMargin, sharedMargin))
	}
	return o
}

func (o Overall) String() string {
	if o.err != nil {
		return "error: " + o.err.Error()
	}
	subject := "ratios"
	if o.Metric != "" {
		subject = o.Metric + " ratios"
	}
	interval := ""
	if o.Interval95[0] > 0 {
		interval = fmt.Sprintf(" (%.3f to %.3f)", o.Interval95[0], o.Interval95[1])
	}
	text := fmt.Sprintf("Geometric mean of %d %s: %.3f%s.", o.Profiles, subject, o.Ratio, interval)
	if o.ExpectedFalsePositives == 0 { // no estimate has an interval
		return text
	}
	return fmt.Sprintf("%s %d faster and %d slower, where chance alone would give %.1f verdicts.",
		text, o.Faster, o.Slower, o.ExpectedFalsePositives)
}

// MIMEBundle displays the summary in a notebook, or fails the cell with Err.
func (o Overall) MIMEBundle() (data, metadata map[string]any, err error) {
	if o.err != nil {
		return nil, nil, o.err
	}
	return map[string]any{"text/plain": o.String()}, nil, nil
}
