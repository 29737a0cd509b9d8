package bench

import (
	"cmp"

	"github.com/decodelab/decodelab/analysis"
)

// Grid is every combination of its lists. An empty list leaves that setting to the
// arms, or uses the leaderboard's workload.
type Grid struct {
	Models, DTypes, Devices []string
	ChunkCaps, Batches      []int
	// Contexts are prompt lengths, and so the tokens in the KV cache when decode starts.
	Contexts  []int
	NewTokens int
}

// Plan has a workload for each combination.
func (g Grid) Plan() Plan {
	var workloads []Workload
	for _, model := range orDefault(g.Models, "") {
		for _, device := range orDefault(g.Devices, "") {
			for _, dtype := range orDefault(g.DTypes, "") {
				for _, chunkCap := range orDefault(g.ChunkCaps, 0) {
					for _, batch := range orDefault(g.Batches, analysis.LeaderboardBatch) {
						for _, promptTokens := range orDefault(g.Contexts, analysis.LeaderboardPromptTokens) {
							w := Uniform("", batch, promptTokens, cmp.Or(g.NewTokens, analysis.LeaderboardNewTokens))
							w.Model, w.Device, w.DType, w.ChunkCap = model, device, dtype, chunkCap
							workloads = append(workloads, w)
							if len(workloads) > maxTrials {
								return Plan{Workloads: workloads} // it is rejected when run
							}
						}
					}
				}
			}
		}
	}
	return Plan{Workloads: workloads}
}

func orDefault[T any](list []T, defaultValue T) []T {
	if len(list) == 0 {
		return []T{defaultValue}
	}
	return list
}
