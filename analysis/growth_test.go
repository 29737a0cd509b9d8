package analysis_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/analysis/frame"
	"github.com/decodelab/decodelab/analysis/leaderboard"
	"github.com/decodelab/decodelab/analysis/plots"
)

// generatedFiles are a start, an item with its number for every #, a separator and an end.
var generatedFiles = map[string][4]string{
	"pairs":       {"arm,pair,seconds,case\n", "baseline,1,2,c#\ncandidate,1,1,c#", "\n", ""},
	"plain":       {"model,batch,decode_tokens_per_s\n", "m#,#,1.5", "\n", ""},
	"leaderboard": {"Model,Prefill (s),Decode (tokens/s)\n", "m#,0.5,#", "\n", ""},
	"go":          {"", "BenchmarkA# 1 5 ns/op", "\n", ""},
	"markdown":    {"| model | test | t/s |\n", "| m | tg# | 5 ± 1 |", "\n", ""},
	"batched":     {"| PP | TG | B | S_TG t/s |\n", "| # | 4 | 2 | 9 |", "\n", ""},
	"llama-bench": {"[", `{"n_prompt":0,"n_gen":#,"avg_ts":2,"samples_ns":[2e9,1e9]}`, ",", "]"},
	"serving":     {"", `{"median_ttft_ms":#,"median_tpot_ms":2,"request_rate":#}`, "\n", ""},
	"hyperfine":   {`{"results":[`, `{"command":"c#","times":[1,2]}`, ",", "]}"},
	"google":      {`{"benchmarks":[`, `{"name":"b#","real_time":1}`, ",", "]}"},
	"optimum": {`{"decode":{"latency":{"unit":"s","values":[1]}},"per_token":{"latency":{"values":[`, "#", ",",
		"]}}}"},
	"runs": {`{"format":"decodelab.runs","version":1}`, `{"profile":{"batch":#},"calls":[{"seconds":1}]}`, "\n",
		""},
}

// buildJobs returns each operation on an input of rowCount rows.
func buildJobs(rowCount int) map[string]func() error {
	rows := make([][]any, rowCount)
	for r := range rows {
		rows[r] = []any{fmt.Sprint("m", r*7919%rowCount), "gpu", "e", "f16", "none", 1 + r%8,
			1 + float64(r*31%rowCount), float64(r % 97), 1., 1., r, "token", 0, "s"}
	}
	table := frame.New([]string{
		"model", "hardware", "experiment", "dtype", "quantization", "batch", decodeRate, "open_llm_score", "prefill_s",
		"memory_mb", "index", "timed", "row", "source",
	}, rows)
	samples := table.With("seconds", func(row map[string]any) any { return row[decodeRate] })
	jobs := map[string]func() error{
		"frame/csv":      func() error { return table.WriteCSV(io.Discard) },
		"frame/markdown": func() error { return table.WriteMarkdown(io.Discard) },
		"frame/json": func() error {
			var text bytes.Buffer
			must(0, table.WriteJSON(&text))
			return frame.ReadJSON(&text).Err()
		},
	}
	for name, work := range map[string]func() frame.Frame{
		"where":    func() frame.Frame { return table.Where("batch", ">", 2) },
		"sort":     func() frame.Frame { return table.Sort("model") },
		"distinct": func() frame.Frame { return table.Distinct() },
		"describe": table.Describe,
		"concat":   func() frame.Frame { return frame.Concat(table, table) },
		"filter":   func() frame.Frame { return table.Filter(func(row map[string]any) bool { return row["batch"] == 1 }) },
		"pivot":    func() frame.Frame { return table.Pivot("model", "batch", frame.Mean(decodeRate)) },
		"outer":    func() frame.Frame { return table.OuterJoin(table, "model") },
		"tidy":     func() frame.Frame { return leaderboard.Tidy(table) },
		"scores":   func() frame.Frame { return leaderboard.Scores(table, table).Frame },
		"across":   func() frame.Frame { return leaderboard.Across(table, table).Frame },
	} {
		jobs["frame/"+name] = func() error { return work().Err() }
	}
	for name, draw := range map[string]func() *plots.Figure{
		"throughput":   func() *plots.Figure { return plots.Throughput(table) },
		"scaling":      func() *plots.Figure { return plots.Scaling(table, "index", decodeRate) },
		"pareto":       func() *plots.Figure { return plots.Pareto(table, decodeRate, "open_llm_score") },
		"heatmap":      func() *plots.Figure { return plots.Heatmap(table, "batch", "dtype", decodeRate) },
		"trace":        func() *plots.Figure { return plots.Trace(samples) },
		"distribution": func() *plots.Figure { return plots.Distribution(samples) },
	} {
		jobs["plot/"+name] = func() error { _, err := draw().PNG(); return err }
	}
	for name, parts := range generatedFiles {
		items := make([]string, rowCount)
		for i := range items {
			items[i] = strings.ReplaceAll(parts[1], "#", fmt.Sprint(i+1))
		}
		file := analysis.File{Text: []byte(parts[0] + strings.Join(items, parts[2]) + parts[3])}
		jobs["read/"+name] = func() error { _, err := file.Table(); return err }
	}
	return jobs
}

// BenchmarkGrowth gives each reader, operation and plot ten times its input. Run it with -benchtime 1x.
func BenchmarkGrowth(b *testing.B) {
	small, large := buildJobs(3000), buildJobs(30_000)
	measureCost := func(b *testing.B, job func() error) (seconds, bytes float64) {
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		start := time.Now()
		if err := job(); err != nil {
			b.Fatal(err)
		}
		seconds = time.Since(start).Seconds()
		runtime.ReadMemStats(&after)
		return seconds, float64(after.TotalAlloc - before.TotalAlloc)
	}
	for _, name := range slices.Sorted(maps.Keys(small)) {
		b.Run(name, func(b *testing.B) {
			smallSeconds, smallBytes := measureCost(b, small[name])
			seconds, bytes := measureCost(b, large[name])
			b.ReportMetric(1e9*seconds, "ns/op")
			b.ReportMetric(seconds/smallSeconds, "x-time")
			b.ReportMetric(bytes/smallBytes, "x-bytes")
		})
	}
}
