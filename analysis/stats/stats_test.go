package stats

import (
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
)

// simulatePairs has log-normal noise: 10% between processes, and 5% within one.
func simulatePairs(random *rand.Rand, count int, ratio float64) []Pair {
	process := func(scale float64) []float64 {
		scale *= math.Exp(0.1 * random.NormFloat64())
		calls := make([]float64, 3)
		for i := range calls {
			calls[i] = scale * math.Exp(0.05*random.NormFloat64())
		}
		return calls
	}
	pairs := make([]Pair, count)
	for i := range pairs {
		pairs[i] = Pair{process(ratio), process(1)}
	}
	return pairs
}

func mustCompare(t *testing.T, pairs []Pair) Estimate {
	t.Helper()
	e, err := Compare(pairs)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestVerdictsAreCalibrated(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for pairs, trials := range map[int]int{2: 4000, 3: 4000, 4: 4000, 6: 4000, 12: 2000} {
		random, falseAlarms := rand.New(rand.NewPCG(uint64(pairs), 0)), 0
		for range trials {
			e := mustCompare(t, simulatePairs(random, pairs, 1))
			if e.Ratio < e.Interval95[0] || e.Ratio > e.Interval95[1] {
				t.Fatalf("the interval misses its own ratio: %+v", e)
			}
			if e.Verdict != Unclear {
				falseAlarms++
			}
		}
		if falseAlarmRate := float64(falseAlarms) / float64(trials); falseAlarmRate > 0.06 || falseAlarmRate < 0.03 {
			t.Errorf("%d pairs: %.1f%% of identical programs get a verdict", pairs, 100*falseAlarmRate)
		}
	}
	if e := mustCompare(t, simulatePairs(random, 12, 0.7)); e.Verdict != Slower || e.Exhaustive {
		t.Errorf("got %+v", e)
	}
}

func TestUnpairedVerdictsAreCalibrated(t *testing.T) {
	random, falseAlarms := rand.New(rand.NewPCG(5, 6)), 0
	const trials = 2000
	for range trials {
		var baseline, candidate [][]float64
		for _, pair := range simulatePairs(random, 4, 1) {
			baseline, candidate = append(baseline, pair.Baseline), append(candidate, pair.Candidate)
		}
		if e, err := CompareUnpaired(baseline, candidate[1:]); err != nil || e.Verdict != Unclear {
			falseAlarms++
		}
	}
	if falseAlarms > 0.06*trials {
		t.Errorf("%d of %d identical programs get a verdict", falseAlarms, trials)
	}
}

func TestIntervalsMatchNumPyAndSciPy(t *testing.T) {
	var cases []struct {
		Baseline, Candidate [][]float64
		Paired              bool
		Expected            [5]float64 `json:"want"`
	}
	data, err := os.ReadFile("testdata/intervals.json")
	if err := errors.Join(err, json.Unmarshal(data, &cases)); err != nil || len(cases) == 0 {
		t.Fatal("no cases: ", err)
	}
	for _, c := range cases {
		e, err := CompareUnpaired(c.Baseline, c.Candidate)
		if c.Paired {
			var pairs []Pair
			for i := range c.Baseline {
				pairs = append(pairs, Pair{c.Baseline[i], c.Candidate[i]})
			}
			e = mustCompare(t, pairs)
		}
		got := []float64{e.Ratio, e.Percentile95[0], e.Percentile95[1], e.Interval95[0], e.Interval95[1]}
		if err != nil || !floats.EqualApprox(got, c.Expected[:], 1e-9) {
			t.Errorf("paired %v: got %v, expected %v, error %v", c.Paired, got, c.Expected, err)
		}
	}
}

func TestPlanningAndCombining(t *testing.T) {
	// With the table's t, 0.1 × 2.093 / √20 = 0.0468 and 0.1 × 2.101 / √19 = 0.0482.
	if got := (Estimate{LogRatioStdDev: 0.1, Interval95: [2]float64{1, 2}}).PairsFor(math.Expm1(0.0475)); got != 20 {
		t.Errorf("%d pairs, expected 20", got)
	}
	one := mustCompare(t, []Pair{{[]float64{2}, []float64{1}}})
	if one.Ratio != 2 || one.HasInterval() || one.Verdict != Unclear || one.PairsFor(0.1) != 0 {
		t.Errorf("one pair gives %+v", one)
	}
	// Half-widths of 0.3 and 0.4 make one of 0.5, which the mean halves.
	around := func(ratio, width float64) [2]float64 {
		return [2]float64{ratio * math.Exp(-width), ratio * math.Exp(width)}
	}
	o := Combine([]Estimate{
		{Ratio: 8, Interval95: around(8, 0.3), Verdict: Faster},
		{Ratio: 0.5, Interval95: around(0.5, 0.4), Verdict: Slower},
	})
	const expected = "Geometric mean of 2 ratios: 2.000 (1.558 to 2.568). " +
		"1 faster and 1 slower, where chance alone would give 0.1 verdicts."
	if o.String() != expected {
		t.Errorf("got %s", o)
	}
}

func TestUnusableTimes(t *testing.T) {
	good := Pair{[]float64{1}, []float64{1}}
	for _, pairs := range [][]Pair{
		nil,
		{good, {}},
		{good, {[]float64{0}, []float64{1}}},
		{good, {[]float64{1}, []float64{math.NaN()}}},
	} {
		if e, err := Compare(pairs); err == nil {
			t.Errorf("%v gives %+v", pairs, e)
		}
	}
}

// The expected interval is that of scipy.stats.ttest_ind(equal_var=False, trim=0.2) on the logarithms.
func TestRepeatsUseYuensInterval(t *testing.T) {
	baseline := Sample{Processes: [][]float64{{1.0, 1.02, 0.99, 1.03, 1.9}}}
	candidate := Sample{Processes: [][]float64{{1.5, 1.46, 1.55, 1.52, 1.49, 1.4, 1.6}}}
	e, err := CompareSamples(baseline, candidate, 0)
	if expected := []float64{0.645941895357, 0.707580533535}; err != nil ||
		!floats.EqualApprox(e.Interval95[:], expected, 1e-9) {
		t.Errorf("got %v, expected %v, error %v", e.Interval95, expected, err)
	}
}

func TestHolmStepsDown(t *testing.T) {
	withPValue := func(p float64) Estimate {
		statistic := distuv.StudentsT{Sigma: 1, Nu: 11}.Quantile(p)
		return Estimate{Verdict: Slower, Interval95: [2]float64{0.5, 0.9}, tStatistic: statistic, degreesOfFreedom: 11}
	}
	// In order, the four p-values are tested against 0.025/4, 0.025/3, 0.025/2 and 0.025. The third
	// fails, which ends the test. An estimate without an interval does not count.
	estimates := []Estimate{withPValue(0.02), withPValue(0.008), {Ratio: 0.1}, withPValue(0.006), withPValue(0.013)}
	if isSlower := FindSlower(estimates); !slices.Equal(isSlower, []bool{false, true, false, true, false}) {
		t.Errorf("got %v", isSlower)
	}
}
