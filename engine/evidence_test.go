package engine_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/decodelab/decodelab/datasets"
	"github.com/decodelab/decodelab/engine"
	"github.com/decodelab/decodelab/engine/bench"
)

type diagnostic struct {
	Case         string
	HiddenSize   int      `json:"width"`
	Cap          int      `json:"chunk_steps"`
	Prompts      []int    `json:"prompt_lengths"`
	Seeds        []uint64 `json:"row_seeds"`
	MaxNewTokens []int    `json:"budgets"`
	IDs          [][]int  `json:"output_ids"`
	Positions    []int
	Statistics   struct {
		Forwards  int `json:"forward_calls"`
		Chunks    int `json:"greedy_chunks"`
		Readbacks int `json:"greedy_result_readbacks"`
		IDBytes   int `json:"greedy_id_bytes"`
	}
}

// testEvidence repeats capture 03's diagnostics: 28 profiles at 4 chunk caps.
func testEvidence(t *testing.T, device string) {
	var evidence struct {
		Experiments []struct {
			Diagnostics struct {
				Records []struct {
					Resident []diagnostic `json:"resident_records"`
				}
			}
		}
	}
	requireNoError(t, json.Unmarshal(datasets.MetalEvidence().Text, &evidence))
	records := evidence.Experiments[2].Diagnostics.Records
	workloads := bench.Evidence.Workloads
	if len(records) != 112 || len(workloads) != 31 {
		t.Fatalf("%d records and %d workloads", len(records), len(workloads))
	}
	for _, record := range records {
		expected := record.Resident[0]
		name := fmt.Sprintf("%s/batch=%d/width=%d/cap=%d",
			expected.Case, len(expected.MaxNewTokens), expected.HiddenSize, expected.Cap)
		t.Run(name, func(t *testing.T) {
			i := slices.IndexFunc(workloads, func(w bench.Workload) bool {
				return w.Name == expected.Case && slices.Equal(w.PromptTokens, expected.Prompts) &&
					slices.Equal(w.NewTokens, expected.MaxNewTokens) &&
					(w.Model == "reference-128") == (expected.HiddenSize == 128)
			})
			if i < 0 {
				t.Fatalf("no standard workload has the prompts %v and new-token counts %v",
					expected.Prompts, expected.MaxNewTokens)
			}
			assertDiagnostic(t, device, workloads[i], expected)
		})
	}
}

func assertDiagnostic(t *testing.T, device string, workload bench.Workload, expected diagnostic) {
	m := load(t, engine.Config{Model: workload.Model, Device: device, ChunkCap: expected.Cap})
	request := must(workload.Request(m))
	result := generate(t, m, request)
	for r, row := range result.Rows {
		if row.Position != expected.Positions[r] || len(row.IDs) != len(expected.IDs[r]) ||
			workload.StopAtEOS && !slices.Equal(row.IDs, expected.IDs[r]) {
			t.Errorf("row %d: ids %v to position %d, expected %v to %d",
				r, row.IDs, row.Position, expected.IDs[r], expected.Positions[r])
		}
		if request.Rows[r].Seed != expected.Seeds[r] {
			t.Errorf("row %d has the seed %d, expected %d", r, request.Rows[r].Seed, expected.Seeds[r])
		}
	}
	c, s := result.Counters, expected.Statistics
	counters := [...]int{c.Forwards, c.Chunks, c.ResultReadbacks, c.IDBytes}
	expectedCounters := [...]int{s.Forwards, s.Chunks, s.Readbacks, s.IDBytes}
	if counters != expectedCounters {
		t.Errorf("forwards, chunks, readbacks and id bytes are %v, expected %v", counters, expectedCounters)
	}

	if expected.Cap == engine.DefaultChunkCap { // the KV-cache check does not depend on the cap
		var eos []int32
		if workload.StopAtEOS {
			eos = []int32{257}
		}
		compareWithReference(t, m, load(t, engine.Config{Model: workload.Model, Device: "reference"}), request, eos)
	}
}
