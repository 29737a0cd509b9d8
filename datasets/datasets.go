// Package datasets embeds published measurements. The measurements are their
// publishers' work: README.md in this directory gives the credit.
package datasets

import (
	"embed"
	"sync"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/analysis/frame"
)

//go:embed data
var data embed.FS

// MetalEvidence is the Aner project's paired timings of resident greedy decode
// against stepwise decode on Apple Metal: three captures and a follow-up study.
func MetalEvidence() analysis.File { return readFile("metal-greedy-evidence.json") }

// Leaderboard is Hugging Face's LLM-Perf leaderboard for one A100.
func Leaderboard() frame.Frame { return leaderboard() }

var leaderboard = sync.OnceValue(func() frame.Frame { return must(readFile("llm-perf-leaderboard-1xA100.csv").Table()) })

// GemmaReport is optimum-benchmark's JSON for Gemma-2B on an A10G.
func GemmaReport() analysis.File { return readFile("optimum-gemma-2b-a10g.json") }

// OptimumReport is an optimum-benchmark report that came without its
// configuration. Its decode latency includes the prefill.
func OptimumReport() analysis.File { return readFile("optimum-report.json") }

// LogitSelection is JSON with the time to sample or take the argmax of synthetic
// logits on a GPU, by batch and draft depth.
func LogitSelection() analysis.File { return readFile("logit-selection.json") }

func readFile(name string) analysis.File {
	return analysis.File{Name: name, Text: must(data.ReadFile("data/" + name))}
}

// must is for embedded data alone, all of which the tests read.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
