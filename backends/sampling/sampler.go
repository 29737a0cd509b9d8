// Package sampling defines how a token is chosen from logits. Back ends that sample on the
// device are tested against it.
package sampling

import (
	"cmp"
	"math"
	"slices"
)

// Argmax defines greedy sampling: it returns the lowest id with the largest logit.
// The id is undefined unless all logits are finite.
func Argmax[F float32 | float64](logits []F) (id int, finite bool) {
	maxLogit := logits[0]
	for i, logit := range logits {
		if logit-logit != 0 { // NaN or infinite
			return 0, false
		}
		if logit > maxLogit {
			id, maxLogit = i, logit
		}
	}
	return id, true
}

// Params are the sampling parameters of one sequence. The zero value is greedy.
type Params struct {
	// Temperature divides the logits. At 0 the other fields are ignored.
	Temperature float64
	// TopK keeps the k most probable tokens; TopP then keeps the smallest set with that fraction
	// of the remaining probability mass. Ties go to the lowest id. 0 disables either filter.
	TopK int
	TopP float64
	Seed uint64
}

// Uniform returns the random number in [0, 1) for the token at position. The generator is
// counter-based, so the result depends only on Seed and position.
func (p Params) Uniform(position int) float64 {
	return float64(SplitMix64(SplitMix64(p.Seed+1)+uint64(position))>>11) / (1 << 53)
}

// SplitMix64 returns that generator's output for a counter.
func SplitMix64(x uint64) uint64 {
	x *= 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// Sampler holds the buffers that Sample reuses. The zero value is ready to use.
type Sampler struct{ kept, scratch []candidate }

type candidate struct {
	logit float32
	id    int32
	mass  float64 // unnormalized probability
}

func (c candidate) ranksAbove(other candidate) bool {
	return c.logit > other.logit || c.logit == other.logit && c.id < other.id
}

// Sample applies top-k and top-p, then inverts the CDF of the kept tokens, in order of id, at params.Uniform.
func (s *Sampler) Sample(logits []float32, params Params, position int) (id int, finite bool) {
	best, finite := Argmax(logits)
	if !finite || params.Temperature == 0 {
		return best, finite
	}
	s.keepTopK(logits, min(cmp.Or(params.TopK, len(logits)), len(logits)))
	for i, c := range s.kept {
		s.kept[i].mass = math.Exp((float64(c.logit) - float64(logits[best])) / params.Temperature)
	}
	if params.TopP > 0 && params.TopP < 1 {
		s.truncateToMass(params.TopP * sumMass(s.kept))
	}
	remaining := params.Uniform(position) * sumMass(s.kept)
	for _, c := range s.kept {
		remaining -= c.mass
		if remaining < 0 {
			return int(c.id), true
		}
	}
	return best, true // reached only through rounding error
}

// keepTopK truncates periodically and raises a threshold, so that most tokens cost one comparison.
func (s *Sampler) keepTopK(logits []float32, k int) {
	s.kept = s.kept[:0]
	threshold := float32(math.Inf(-1))
	for id, logit := range logits {
		if logit > threshold {
			s.kept = append(s.kept, candidate{logit, int32(id), 1})
			if len(s.kept) > 2*k+64 {
				threshold = s.truncateToMass(float64(k)).logit
			}
		}
	}
	if len(s.kept) > k {
		s.truncateToMass(float64(k))
	}
}

// truncateToMass keeps the smallest set of top-ranked candidates whose mass reaches target, and
// returns the lowest-ranked of them. It uses quickselect, so flat distributions need no sort.
func (s *Sampler) truncateToMass(target float64) (pivot candidate) {
	s.scratch = append(s.scratch[:0], s.kept...)
	for undecided := s.scratch; len(undecided) > 0; {
		middle := len(undecided) / 2
		pivot = undecided[middle]
		undecided[middle] = undecided[0]
		undecided = undecided[1:]
		countAbove := 0
		massAbove := 0.0
		for i, c := range undecided {
			if c.ranksAbove(pivot) {
				undecided[i], undecided[countAbove] = undecided[countAbove], c
				countAbove++
				massAbove += c.mass
			}
		}
		if massAbove >= target && countAbove > 0 {
			undecided = undecided[:countAbove]
			continue
		}
		target -= massAbove + pivot.mass
		if target <= 0 {
			break
		}
		undecided = undecided[countAbove:]
	}
	s.kept = slices.DeleteFunc(s.kept, pivot.ranksAbove)
	return pivot
}

func sumMass(candidates []candidate) (total float64) {
	for _, c := range candidates {
		total += c.mass
	}
	return total
}
