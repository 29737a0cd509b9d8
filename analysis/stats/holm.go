package stats

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// familyErrorRate is one-sided, so that for one estimate the test agrees with Verdict.
const familyErrorRate = 0.025

// slowerPValue is the one-sided p-value against the hypothesis that the candidate is not slower.
func (e Estimate) slowerPValue() float64 {
	switch {
	case e.Verdict != Slower:
		return 1
	case math.IsInf(e.tStatistic, 0):
		return 0
	case e.degreesOfFreedom == 0: // an Estimate decoded from JSON keeps only its interval
		standardError := math.Log(e.Interval95[1]/e.Interval95[0]) / 2 / normalQuantile975
		return distuv.UnitNormal.CDF(math.Log(e.Interval95[1]*e.Interval95[0]) / 2 / standardError)
	}
	return distuv.StudentsT{Sigma: 1, Nu: e.degreesOfFreedom}.CDF(e.tStatistic)
}

// FindSlower reports which estimates are slower after Holm's correction for their number. If no
// candidate is slower, it reports any with a probability of at most 2.5%. Estimates without an
// interval are not tested.
func FindSlower(estimates []Estimate) []bool {
	var tested []int
	pValues := make([]float64, len(estimates))
	for i, e := range estimates {
		if e.HasInterval() {
			tested = append(tested, i)
			pValues[i] = e.slowerPValue()
		}
	}
	slices.SortFunc(tested, func(a, b int) int { return cmp.Compare(pValues[a], pValues[b]) })
	isSlower := make([]bool, len(estimates))
	for rank, index := range tested {
		if pValues[index] > familyErrorRate/float64(len(tested)-rank) {
			break
		}
		isSlower[index] = true
	}
	return isSlower
}
