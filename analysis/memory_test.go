package analysis_test

import (
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/decodelab/decodelab/analysis"
)

// BenchmarkMemory reports the live heap of a file's results and table, as a multiple of the file's
// size. Run it with -benchtime 1x.
func BenchmarkMemory(b *testing.B) {
	const fileBytes = 8 << 20
	readSample := func(path string) string {
		return string(must(os.ReadFile(filepath.Join(regressionsDirectory, path)))) + "\n"
	}
	// Each file is a header and a repeated body.
	inputs := map[string][2]string{
		"llama-bench json":     {"", readSample("compare/missing-profile/old.json")},
		"llama-bench markdown": {llamaHeader, llamaRow},
		"vLLM":                 {"", readSample("compare/serving-unchanged/old.json")},
		"llama-server log":     {"", readSample("readers/llama-server-timings.txt")},
		"Go":                   {"", readSample("compare/go-benchmark-failed/old.txt")},
		"CSV":                  {"model,batch,decode_tokens_per_s,gpu,watts\n", "org/wren-3b,8,64.25,Acme 9,212.5\n"},
	}
	measureHeap := func() float64 {
		var statistics runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&statistics)
		return float64(statistics.HeapAlloc)
	}
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		b.Run(name, func(b *testing.B) {
			header, body := inputs[name][0], inputs[name][1]
			file := analysis.File{Text: []byte(header + strings.Repeat(body, fileBytes/len(body)))}
			for b.Loop() {
				before := measureHeap()
				results := must(analysis.Of(file))
				table := results.Table()
				b.ReportMetric((measureHeap()-before)/fileBytes, "x-file")
				runtime.KeepAlive([]any{results, table, file})
			}
		})
	}
}
