package stats

import (
	"cmp"
	"iter"
	"math/rand/v2"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
)

const (
	// maxExhaustivePairs have 6,435 distinct draws, fewer than seededDraws.
	maxExhaustivePairs = 8
	// maxExhaustiveUnpaired processes in each arm have 126 × 126.
	maxExhaustiveUnpaired = 5
	seededDraws           = 10_000
	drawSeed              = 20261015
)

// bootstrapPairs resamples whole pairs and recomputes the ratio of medians. A draw's
// order does not matter, so n^n ordered draws are a few weighted multisets: 256
// are 35.
func bootstrapPairs(baseline, candidate [][]float64) (interval [2]float64, exhaustive bool) {
	exhaustive = len(baseline) <= maxExhaustivePairs
	d := getResamples(len(baseline), exhaustive, 0)
	ratios := d.medians(baseline)
	floats.Div(ratios, d.medians(candidate))
	return percentileInterval95(ratios, d.weights), exhaustive
}

// bootstrapUnpaired resamples each arm's processes independently.
func bootstrapUnpaired(baseline, candidate [][]float64) (interval [2]float64, exhaustive bool) {
	exhaustive = max(len(baseline), len(candidate)) <= maxExhaustiveUnpaired
	before := getResamples(len(baseline), exhaustive, 0)
	after := getResamples(len(candidate), exhaustive, 1)
	numerators, denominators := before.medians(baseline), after.medians(candidate)
	if !exhaustive {
		return percentileInterval95(floats.DivTo(numerators, numerators, denominators), nil), false
	}
	var ratios []float64
	var weights []int
	for i, numerator := range numerators {
		for j, denominator := range denominators {
			ratios = append(ratios, numerator/denominator)
			weights = append(weights, before.weights[i]*after.weights[j])
		}
	}
	return percentileInterval95(ratios, weights), true
}

// outcome is the ratio of one resample, and how many ordered draws give it.
type outcome struct {
	ratio  float64
	weight int
}

// percentileInterval95 counts each ratio once if there are no weights.
func percentileInterval95(ratios []float64, weights []int) [2]float64 {
	if weights == nil {
		return [2]float64{quantileInPlace(ratios, 0.025), quantileInPlace(ratios, 0.975)}
	}
	outcomes := make([]outcome, len(ratios))
	draws := 0
	for i, weight := range weights {
		outcomes[i] = outcome{ratios[i], weight}
		draws += weight
	}
	slices.SortFunc(outcomes, func(a, b outcome) int { return cmp.Compare(a.ratio, b.ratio) })
	return [2]float64{percentile(outcomes, draws, 0.025), percentile(outcomes, draws, 0.975)}
}

// forEachMultiset visits every way to draw n of n, with its multinomial coefficient.
func forEachMultiset(n int, visit func(counts []int, weight int)) {
	counts := make([]int, n)
	var choose func(index, left, weight int)
	choose = func(index, left, weight int) {
		if index == n-1 {
			counts[index] = left
			visit(counts, weight)
			return
		}
		for taken := 0; taken <= left; taken++ {
			counts[index] = taken
			choose(index+1, left-taken, weight)
			weight = weight * (left - taken) / (taken + 1)
		}
	}
	choose(0, n, 1)
}

// resamples are draws of n processes, each as a count for every process.
type resamples struct {
	each    iter.Seq[[]int]
	weights []int // nil for seeded ones
}

// The draws of maxCachedProcesses take 5 MB.
const maxCachedProcesses = 64

var resampleCache sync.Map

// getResamples is deterministic, and caches the small results.
func getResamples(n int, exhaustive bool, stream uint64) (d resamples) {
	key := [3]any{n, exhaustive, stream}
	if cached, found := resampleCache.Load(key); found {
		return cached.(resamples)
	}
	d.each = func(yield func([]int) bool) {
		random := rand.New(rand.NewPCG(drawSeed, stream))
		counts := make([]int, n)
		for range seededDraws {
			clear(counts)
			for range n {
				counts[random.IntN(n)]++
			}
			if !yield(counts) {
				return
			}
		}
	}
	if n > maxCachedProcesses {
		return d
	}
	var all []int
	if exhaustive {
		forEachMultiset(n, func(counts []int, weight int) {
			all = append(all, counts...)
			d.weights = append(d.weights, weight)
		})
	} else {
		for counts := range d.each {
			all = append(all, counts...)
		}
	}
	d.each = slices.Chunk(all, n)
	resampleCache.Store(key, d)
	return d
}

func (d resamples) medians(processes [][]float64) []float64 {
	pool := newPool(processes)
	medians := make([]float64, 0, cmp.Or(len(d.weights), seededDraws))
	for counts := range d.each {
		medians = append(medians, pool.median(counts))
	}
	return medians
}

// percentile interpolates linearly at p × (draws - 1).
func percentile(sorted []outcome, draws int, p float64) float64 {
	at := func(rank int) float64 {
		i := 0
		for ; rank >= sorted[i].weight; i++ {
			rank -= sorted[i].weight
		}
		return sorted[i].ratio
	}
	position := p * float64(draws-1)
	rank := int(position)
	low, high := at(rank), at(rank+1)
	return low + (high-low)*(position-float64(rank))
}

// pool is one arm's calls, sorted once so that no resample needs sorting.
type pool struct {
	calls []call
	sizes []int // calls in each process
}

type call struct {
	seconds float64
	process int
}

func newPool(processes [][]float64) pool {
	var p pool
	for process, calls := range processes {
		p.sizes = append(p.sizes, len(calls))
		for _, seconds := range calls {
			p.calls = append(p.calls, call{seconds, process})
		}
	}
	slices.SortFunc(p.calls, func(a, b call) int { return cmp.Compare(a.seconds, b.seconds) })
	return p
}

// median is that of the sample which holds process i counts[i] times.
func (p pool) median(counts []int) float64 {
	total := 0
	for process, size := range p.sizes {
		total += size * counts[process]
	}
	i, seen := -1, 0
	at := func(rank int) float64 {
		for seen <= rank {
			i++
			seen += counts[p.calls[i].process]
		}
		return p.calls[i].seconds
	}
	low := at((total - 1) / 2)
	return (low + at(total/2)) / 2
}
