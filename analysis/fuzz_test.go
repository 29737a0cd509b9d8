package analysis_test

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/analysis/frame"
	"github.com/decodelab/decodelab/datasets"
)

var seedFiles = []string{
	"arm,pair,seconds,case\nbaseline,1,2.5,a\ncandidate,1,2,a\nbaseline,2,3,a\ncandidate,2,1,a\n",
	"Title\nModel;Prefill (s);Decode (tokens/s)\nx;0,5;1.234,5\n",
	"| model | test | t/s |\n| --- | --- | --- |\n| llama Q4_0 | pp8+tg4 @ d2 | 5.0 ± 1 |\n",
	"| PP | TG | B | T_PP s | S_TG t/s |\n|---|---|---|---|---|\n| 8 | 4 | 2 | 0.1 | 9 |\n",
	"cpu: x\nBenchmarkA-2 1 5 ns/op 3 B/op\nBenchmarkA-2 1 6 ns/op\n",
	`[{"n_prompt":0,"n_gen":4,"avg_ts":2,"avg_ns":2e9,"samples_ns":[2e9,1e9]}]`,
	`{"median_ttft_ms":1,"median_tpot_ms":2,"itls":[[0.1]],"request_rate":Infinity}`,
	`{"results":[{"command":"a","times":[1,2]},{"command":"b","times":[2,3]}]}`,
	`{"benchmarks":[{"name":"a_mean","real_time":1,"time_unit":"ms"}]}`,
	`{"decode":{"latency":{"unit":"s","values":[1,2]}},"prefill":{"latency":{"values":[1,1]}},"per_token":{"latency":{"values":[1,1,1,1]}}}`,
	`{"schema":"aner.metal-greedy-evidence/1","experiments":[{"summary":{"summary":[{"profile":{},"min_max_seconds":{"baseline":[1,2]}}]},` +
		`"natural_observations":{"records":[{"implementation":"baseline","records":[{"seconds":1}]},{"implementation":"candidate","records":[{"seconds":1}]}]}}]}`,
	`{"format":"decodelab.runs","version":1,"protocol":{"pairs":2}}` + "\n" +
		`{"profile":{"case":"a"},"arm":"baseline","pair":"0","setup":{"timed":"selection"},` +
		`"calls":[{"seconds":1,"decode_seconds":1,"decode_tokens":2,"chunks":[{"steps":2,"seconds":1}]}]}` + "\n" +
		`{"arm":"candidate","pair":"0","error":"x"}`,
}

// FuzzResultFiles asserts that a file gives a table or an error, and that nothing made of it panics.
func FuzzResultFiles(f *testing.F) {
	for _, text := range seedFiles {
		f.Add([]byte(text))
	}
	f.Add(datasets.LogitSelection().Text)
	for _, path := range append(must(filepath.Glob("testdata/regressions/readers/*")), "testdata/runs-v1.jsonl") {
		f.Add(must(os.ReadFile(path)))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		file := analysis.File{Name: "fuzzed", Text: text}
		if table, err := file.Table(); err == nil && table.Len() == 0 {
			t.Error("neither a row nor an error")
		}
		_, _ = file.Audit()
		if runs, err := file.Runs(); err == nil {
			_, _, _ = runs.MIMEBundle()
			_, _ = runs.WriteGoBenchmarks(io.Discard), runs.WriteLeaderboard(io.Discard)
			for _, experiments := range [][]*analysis.Runs{{runs}, {runs, runs}} {
				if comparisons, err := analysis.Compare(experiments...); err == nil &&
					comparisons.Gate(0).Comparisons.String() == "" {
					t.Error("an empty comparison")
				}
			}
		}
	})
}

// FuzzFrames asserts that whatever is read is written so that it reads back the same.
func FuzzFrames(f *testing.F) {
	for _, text := range []string{seedFiles[0], "a,b\n007,'=x\n,1e3\n", `[{"a":1,"b":"1"},{"a":2.5,"c":true}]`} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, table := range []frame.Frame{frame.ReadCSV(bytes.NewReader(text)), frame.ReadJSON(bytes.NewReader(text))} {
			var written bytes.Buffer
			// CSV itself drops a carriage return before a line's end.
			if table.Err() != nil || table.Len() == 0 || bytes.Contains(text, []byte("\r")) ||
				bytes.Contains(text, []byte(`\r`)) || table.WriteCSV(&written) != nil {
				continue
			}
			if back := frame.ReadCSV(bytes.NewReader(written.Bytes())); !reflect.DeepEqual(back.Rows(), table.Rows()) {
				t.Errorf("%#v was written as %q, and read back as %#v, error %v", table.Rows(), &written, back.Rows(),
					back.Err())
			}
		}
	})
}

func TestEndlessNestingIsRejected(t *testing.T) {
	const evidence = `{"schema":"aner.metal-greedy-evidence/1",`
	for _, start := range []string{`{"a":`, evidence + `"unknown":`,
		evidence + `"experiments":[{"summary":{"summary":[{"profile":{"a":`} {
		_, err := analysis.File{Text: []byte(start + strings.Repeat("[", 20_000_000))}.Table()
		if err == nil || !strings.Contains(err.Error(), "depth") {
			t.Errorf("after %s: %v", start, err)
		}
	}
}
