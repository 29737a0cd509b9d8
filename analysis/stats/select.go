package stats

import (
	"math"
	"math/bits"
	"slices"
)

// selectAdjacent returns the value of that rank and the one after it, which for the last is
// itself. It reorders values, in about linear time.
func selectAdjacent(values []float64, rank int) (low, high float64) {
	from, to := 0, len(values)-1
	for depthLimit := 2 * bits.Len(uint(len(values))); to-from > 12 && depthLimit > 0; depthLimit-- {
		a, b, c := values[from], values[(from+to)/2], values[to]
		pivot := max(min(a, b), min(max(a, b), c))
		i, j := from, to
		for i <= j {
			for values[i] < pivot {
				i++
			}
			for values[j] > pivot {
				j--
			}
			if i <= j {
				values[i], values[j] = values[j], values[i]
				i++
				j--
			}
		}
		switch {
		case rank <= j:
			to = j
		case rank >= i:
			from = i
		default:
			from, to = rank, rank
		}
	}
	slices.Sort(values[from : to+1])
	if rank == len(values)-1 {
		return values[rank], values[rank]
	}
	if rank < to {
		return values[rank], values[rank+1]
	}
	return values[rank], slices.Min(values[rank+1:])
}

// quantileInPlace is Quantile, but reorders values.
func quantileInPlace(values []float64, p float64) float64 {
	rank, fraction := math.Modf(p * float64(len(values)-1))
	low, high := selectAdjacent(values, int(rank))
	if fraction == 0 {
		return low
	}
	return low + (high-low)*fraction
}
