package bench

import (
	"fmt"

	"github.com/decodelab/decodelab/analysis"
)

var (
	// Standard is the Metal evidence's workloads that generate from random
	// weights. They fit any model.
	Standard = Plan{Workloads: []Workload{
		Uniform("tiny", 1, 8, 8), Uniform("tiny", 8, 8, 8),
		Uniform("long", 1, 8, 64), Uniform("long", 8, 8, 64),
		{Name: "ragged", PromptTokens: []int{1, 3, 7, 31, 2, 5, 13, 47}, NewTokens: []int{32, 1, 16, 2, 24, 3, 8, 4}},
		{Name: "zero_mixed", PromptTokens: []int{0, 1, 8, 3, 8, 0, 31, 5}, NewTokens: []int{0, 1, 0, 8, 64, 1, 0, 16}},
	}}
	// FourPairs is Standard with the evidence's smaller number of pairs.
	FourPairs = Plan{Workloads: Standard.Workloads, Pairs: 4}
	// Evidence is all 31 profiles of the evidence, each on its reference model: 28 greedy
	// ones, two that sample, and a control on the CPU.
	Evidence = Plan{Workloads: listEvidenceWorkloads()}
	// Leaderboard is the workload of the LLM-Perf leaderboard.
	Leaderboard = Plan{Workloads: []Workload{
		Uniform("leaderboard", analysis.LeaderboardBatch, analysis.LeaderboardPromptTokens, analysis.LeaderboardNewTokens),
	}}
	// Gemma is the workload of the published Gemma-2B report, with its warm-ups and timed calls.
	Gemma = Plan{Workloads: []Workload{Uniform("gemma", 1, 7, 128)}, Warmups: 10, Calls: 2}
)

func listEvidenceWorkloads() (all []Workload) {
	add := func(model string, stopAtEOS bool, workloads ...Workload) {
		for _, w := range workloads {
			w.Model = model
			w.StopAtEOS = stopAtEOS
			all = append(all, w)
		}
	}
	add("reference", false, Standard.Workloads...)
	add("reference-128", false, Standard.Workloads[:2]...)
	for _, batch := range []int{1, 8} {
		add("reference", false, Uniform("all_zero", batch, 0, 0), Uniform("one", batch, 0, 1))
		for _, eos := range []int{1, 2, 3, 4, 5, 6, 8, 9, 10} {
			if batch == 8 || eos <= 6 {
				add(fmt.Sprint("reference-eos", 6+eos), true, Uniform(fmt.Sprint("eos", eos), batch, 8, 64))
			}
		}
	}
	add("reference-eos64", true, Workload{
		Name:         "mixed_eos",
		PromptTokens: []int{1, 57, 58, 59, 60, 61, 63, 65},
		NewTokens:    []int{64, 31, 31, 31, 31, 31, 31, 31},
	})
	for _, batch := range []int{1, 8} {
		sampled := Uniform("tiny_sampled", batch, 8, 8)
		sampled.Temperature, sampled.TopK, sampled.TopP = 0.7, 8, 0.95
		add("reference", false, sampled)
	}
	control := Uniform("tiny_on_cpu", 1, 8, 8)
	control.Device = "cpu"
	add("reference", false, control)
	return all
}
