package schema

import (
	"fmt"

	"github.com/decodelab/decodelab/analysis/stats"
)

// GroupBy keeps the order in which keys first appear.
func GroupBy[T any, K comparable](items []T, getKey func(T) K) [][]T {
	groupIndexes := map[K]int{}
	itemGroups := make([]int, len(items))
	var sizes []int
	for i, item := range items {
		key := getKey(item)
		index, found := groupIndexes[key]
		if !found {
			index = len(sizes)
			groupIndexes[key] = index
			sizes = append(sizes, 0)
		}
		itemGroups[i] = index
		sizes[index]++
	}
	groups := make([][]T, len(sizes))
	storage := make([]T, len(items))
	for index, size := range sizes {
		groups[index] = storage[:0:size]
		storage = storage[size:]
	}
	for i, index := range itemGroups {
		groups[index] = append(groups[index], items[i])
	}
	return groups
}

// Pointers lets processes be grouped without copying them.
func Pointers(processes []Process) []*Process {
	pointers := make([]*Process, len(processes))
	for i := range processes {
		pointers[i] = &processes[i]
	}
	return pointers
}

// newProfileEncoder returns EncodeKey with a one-entry cache, since neighbors mostly share a profile.
func newProfileEncoder() func(*Process) string {
	var lastProfile Profile
	var lastKey string
	return func(p *Process) string {
		if !p.Profile.isIdentical(lastProfile) {
			lastProfile, lastKey = p.Profile, EncodeKey(p.Profile)
		}
		return lastKey
	}
}

// GroupByProfile groups the processes of both arms by case.
func GroupByProfile(processes []*Process) [][]*Process {
	return GroupBy(processes, newProfileEncoder())
}

// GroupRepeats groups the processes that make one row of a table. Each result that another tool
// printed stays a separate row.
func GroupRepeats(processes []*Process) [][]*Process {
	type configuration struct {
		profile, failure, source string
		arm                      Arm
		setup                    Setup
	}
	encodeProfile := newProfileEncoder()
	firsts := map[configuration]*Process{}
	return GroupBy(processes, func(p *Process) *Process {
		if p.Origin.Line > 0 {
			return p
		}
		key := configuration{encodeProfile(p), p.Error, p.Origin.Source, p.Arm, p.Setup}
		if firsts[key] == nil {
			firsts[key] = p
		}
		return firsts[key]
	})
}

// MatchPairs returns the baseline and the candidate of each pair of one profile.
func MatchPairs(processes []*Process) (pairs [][2]*Process, err error) {
	for _, group := range GroupBy(processes, func(p *Process) string { return p.Pair }) {
		pair := [2]*Process{group[0], group[len(group)-1]}
		if pair[0].Arm == Candidate {
			pair[0], pair[1] = pair[1], pair[0]
		}
		if len(group) != 2 || pair[0].Arm != Baseline || pair[1].Arm != Candidate {
			return nil, fmt.Errorf("pair %s is unmatched: it needs exactly one baseline and one candidate process",
				pair[0].Pair)
		}
		pairs = append(pairs, pair)
	}
	return pairs, nil
}

// ComparePairs estimates the ratio of metric, with rates as times for tokenCount tokens.
func ComparePairs(pairs [][2]*Process, metric Metric, tokenCount float64) (stats.Estimate, error) {
	times := make([]stats.Pair, len(pairs))
	for i, pair := range pairs {
		times[i].Baseline = pair[0].AppendSeconds(make([]float64, 0, len(pair[0].Calls)), metric, tokenCount)
		times[i].Candidate = pair[1].AppendSeconds(make([]float64, 0, len(pair[1].Calls)), metric, tokenCount)
	}
	return stats.Compare(times)
}

// Resources are the load times and the peak memory of a group of repeats.
type Resources struct {
	LoadSeconds            []float64
	HostBytes, DeviceBytes int64
}

// PoolResources leaves out the load times that are unknown.
func PoolResources(processes []*Process) (resources Resources) {
	for _, process := range processes {
		resources.HostBytes = max(resources.HostBytes, process.HostBytes)
		resources.DeviceBytes = max(resources.DeviceBytes, process.DeviceBytes)
		if process.LoadSeconds > 0 {
			resources.LoadSeconds = append(resources.LoadSeconds, process.LoadSeconds)
		}
	}
	return resources
}
