package analysis_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/analysis/frame"
	"github.com/decodelab/decodelab/analysis/plots"
)

var inputs = flag.String("inputs", "", "the directory that scripts/bench_analysis.py fills")

// BenchmarkBesidePython has a counterpart in that script for each case, under the same name.
func BenchmarkBesidePython(b *testing.B) {
	if *inputs == "" {
		b.Skip("make bench-analysis writes its inputs")
	}
	path := func(name string, size int) string { return filepath.Join(*inputs, fmt.Sprint(name, size)) }
	read := func(name string, size int) frame.Frame {
		return frame.ReadCSV(bytes.NewReader(must(os.ReadFile(path(name, size)))))
	}
	run := func(name string, size int, prepare func() (work func() error)) {
		b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
			work := prepare()
			must(0, work()) // Python's process is warm too
			for b.Loop() {
				must(0, work())
			}
		})
	}
	for _, rows := range []int{1000, 10_000, 1_000_000} {
		runOperation := func(name string, work func(table, other frame.Frame) frame.Frame) {
			run(name, rows, func() func() error {
				table, other := read("table", rows), read("other", rows)
				return func() error { return work(table, other).Err() }
			})
		}
		run("read", rows, func() func() error { return func() error { return read("table", rows).Err() } })
		runOperation("join", func(table, other frame.Frame) frame.Frame { return table.Join(other, "id") })
		runOperation("median", func(table, _ frame.Frame) frame.Frame {
			return table.GroupBy("model").Aggregate(frame.Median("seconds"))
		})
		runOperation("mean", func(table, _ frame.Frame) frame.Frame { return table.GroupBy("model").Aggregate(frame.Mean("seconds")) })
		runOperation("eval", func(table, _ frame.Frame) frame.Frame { return table.Eval("rate = id / seconds * 1000 + 1") })
		runOperation("query", func(table, _ frame.Frame) frame.Frame { return table.Query("seconds > 0.5 && id < 250000") })
		runOperation("contains", func(table, _ frame.Frame) frame.Frame { return table.Query(`model contains "1" && seconds > 0.5`) })
		runOperation("sortfloat", func(table, _ frame.Frame) frame.Frame { return table.Sort("seconds") })
		runOperation("sort", func(table, _ frame.Frame) frame.Frame { return table.Sort("model", "-seconds", "id") })
	}
	for _, pairs := range []int{4, 12} {
		run("compare", pairs, func() func() error {
			runs := must(must(analysis.Open(path("pairs", pairs))).Runs())
			return func() error { _, err := analysis.Compare(runs); return err }
		})
	}
	run("evidence", 88, func() func() error {
		return func() error { _, err := must(analysis.Open(path("evidence", 88))).Audit(); return err }
	})
	run("scatter", 100_000, func() func() error {
		table := read("table", 1_000_000).Head(100_000)
		return func() error { _, _, err := plots.Pareto(table, "id", "seconds").MIMEBundle(); return err }
	})
}
