package analysis_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/datasets"
)

const pairsCSV = "model,arm,pair,seconds\nm,baseline,1,3.5\nm,candidate,1,1.75\nm,candidate,2,2.25\nm,baseline,2,4.5\n"

func compress(text string) string {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	must(writer.Write([]byte(text)))
	must(0, writer.Close())
	return compressed.String()
}

func TestPairsAsPeopleSaveThem(t *testing.T) {
	expected := must(analysis.Compare(must(openText(t, pairsCSV).Runs())))
	assertRows(t, expected.Frame(), cells{"ratio": 2, "model": "m"})
	for name, text := range map[string]string{
		"Excel":         "\uFEFF" + strings.ReplaceAll(pairsCSV, "\n", "\r\n"),
		"decimal comma": strings.NewReplacer(",", ";", ".", ",").Replace(pairsCSV),
		"Macintosh":     strings.ReplaceAll(pairsCSV, "\n", "\r"),
		"tabs":          strings.ReplaceAll(pairsCSV, ",", "\t"),
		"UTF-16":        "\xff\xfe" + strings.Join(strings.Split(pairsCSV, ""), "\x00") + "\x00",
		"title":         "My results\n\n" + strings.ReplaceAll(pairsCSV, "\n", "\n,,,\n"),
		"case, spaces": strings.NewReplacer("arm", "Arm", "model", "MODEL", "baseline", "Baseline", ",",
			" , ").Replace(pairsCSV),
		"Markdown":   strings.NewReplacer("seconds\n", "seconds\n-|-|-|-\n", ",", " | ").Replace(pairsCSV),
		"code fence": "```csv\n" + pairsCSV + "```\n",
		"gzip":       compress(pairsCSV),
	} {
		if actual := must(analysis.Compare(must(openText(t, text).Runs()))); !reflect.DeepEqual(actual, expected) {
			t.Errorf("%s: got %+v", name, actual)
		}
	}
}

func TestLeaderboardSavedByASpreadsheet(t *testing.T) {
	replacer := strings.NewReplacer(",", ";", ".", ",", "\n", "\r\n;;;;;\r\n", "Model", "MODEL")
	actual := must(openText(t, "\uFEFFExport;;\r\n\r\n"+replacer.Replace(leaderboardCSV)).Table()).Rows()
	if expected := must(openText(t, leaderboardCSV).Table()).Rows(); !reflect.DeepEqual(actual, expected) {
		t.Errorf("got %v\nexpected %v", actual, expected)
	}
}

func TestBadFilesNameTheCause(t *testing.T) {
	for _, c := range [][2]string{
		{"empty", "\n"},
		{"holds no timings", "a,b\n1,2\n"},
		{"not a known format", "Dear all, hello\nthe results follow, soon\n"},
		{"not a known format", "Hello, all\nI ran it, twice\nit said \"no\", then, crashed\n"},
		{"not a known format", "import json\nx = [\n{\"a\": f(1)},\n]\nprint(x)\n"},
		{"not a known format", `{"hidden_size": 768, "vocab_size": 50257}`},
		{"spreadsheet", "PK\x03\x04\x14\x00"},
		{"spreadsheet", "\xd0\xcf\x11\xe0\xa1\xb1"},
		{"not UTF-8 or UTF-16", "a\x00,\x00b\x00"},
		{"line 3 is not UTF-8 or UTF-16", "| test | t/s |\n|-|-|\n| tg8 | 5.00 \xb1 0.10 |\n"},
		{"line 2 is not UTF-8 or UTF-16", "model,watts\ncaf\xe9,2\n"},
		{"nested deeper", strings.Repeat(`{"a":`, 100) + "1" + strings.Repeat("}", 100)},
		{"near line 2", "{\"avg_latency\": 1,\n\"latencies\": [1, 2"},
		{"near line 3", "loading\n" + llamaJSON[:130]},
		{"item 2 is 0", `{"avg_latency": 1, "latencies": [1, 0]}`},
		{"item 1 is +Inf", `{"results": [{"command": "a", "times": [Infinity]}]}`},
		{"line 2: the time is 0", "pkg: a\nBenchmarkA 1 0 ns/op\n"},
		{"line 4 is a total", "Model,Average,ARC\na,1,2\nb,1,2\nTotal,2,\n"},
		{"line 4 has 3 cells", "model,watts\na,1\nb,2\nc,3,4\n"},
		{"names no model", "Model,Prefill (s),Decode (tokens/s)\na,1,2\n,1,2\n"},
		{"line 3: the arm", strings.Replace(pairsCSV, "candidate", "new", 1)},
		{`"fast" is not a`, strings.Replace(pairsCSV, "3.5", "fast", 1)},
		{`line 2, "seconds": -3.5`, strings.Replace(pairsCSV, "3.5", "-3.5", 1)},
		{"pair 2 is unmatched", strings.Replace(pairsCSV, "candidate,2", "candidate,1", 1)},
		{"decimals or thousand", "arm;pair;seconds\nbaseline;1;1,234\n"},
		{"decimals or thousand", "arm;pair;seconds\nbaseline;1;1.234\n"},
		{"truncated", string(datasets.MetalEvidence().Text[:5000])},
		{"version 99", `{"format": "decodelab.runs", "version": 99}`},
	} {
		runs, err := openText(t, c[1]).Runs()
		if err == nil {
			_, err = analysis.Compare(runs)
		}
		assertErrorContains(t, err, c[0])
		assertErrorContains(t, err, "results.csv")
	}
}

func TestFileLimits(t *testing.T) {
	directory := writeFiles(t, map[string]string{"large.json": "", "cut.gz": compress(pairsCSV)[:30]})
	must(0, os.Truncate(filepath.Join(directory, "large.json"), 256<<20+1))
	_, err := analysis.Read(filepath.Join(directory, "large.json"))
	assertErrorContains(t, err, "larger than 256 MiB")
	_, err = analysis.Read(filepath.Join(directory, "cut.gz"))
	assertErrorContains(t, err, "cut.gz: cannot read or decompress")
}

func TestReadADirectory(t *testing.T) {
	directory := writeFiles(t, map[string]string{
		"a/benchmark_report.json": duplicatedReport, "a/benchmark_config.json": optimumConfig,
		"b.json": llamaJSON, "cut.json": llamaJSON[:40], ".git/x": "?",
	})
	results := must(analysis.Read(directory, filepath.Join(directory, "b*")))
	assertRows(t, results.Table(), cells{"source": "a/benchmark_report.json", "model": "m"}, cells{"source": "b.json"})
	if tokens := must(results.Samples().Where("timed", "==", "token").Floats("seconds")); fmt.Sprint(
		tokens) != "[1 2 3 4]" {
		t.Errorf("the tokens took %v", tokens)
	}
	if len(results.Skipped) != 1 || !strings.HasPrefix(results.Skipped[0].Error(), "cut.json: ") {
		t.Errorf("skipped %v", results.Skipped)
	}
	_, err := analysis.Read(filepath.Join(directory, "cut.json"), directory)
	assertErrorContains(t, err, "truncated")
}

func TestUnreadInputIsReported(t *testing.T) {
	const table = "| PP | TG | B | S_TG t/s |\n|-|-|-|-|\n| 8 | 4 | 1 | 9.00 |\n"
	for warning, text := range map[string]string{
		"line 4 was not read":              table + "| 8 | 4 | 9.00 |\n",
		"the table at line 5 was not read": table + "\n| GPU | speed (t/s) |\n|-|-|\n| A | 3 |\n",
		"a table was not read: line 5 has": table + "build_commit,n_prompt,n_gen,avg_ts\n\"a\",\"0\",\"8\"\n",
		"1 JSON objects are not of a":      llamaJSON + "\n" + `{"error": "out of memory"}`,
	} {
		if notes := must(analysis.Of(openText(t, text))).Notes(); len(notes) != 1 ||
			!strings.Contains(notes[0], warning) {
			t.Errorf("the notes are %q, expected %q", notes, warning)
		}
	}
}

func TestSummaryShowsEachFormatsMainMetrics(t *testing.T) {
	for name, expected := range map[string]string{
		"llama-bench-tg-at-pp.md":   "source model profile decode_tokens_per_s prefill_tokens_per_s prefill_s quantization",
		"vllm-one-run-failed.jsonl": "source model profile ttft_s tpot_s output_tokens_per_s failed_requests note",
		"vllm-serve-console.txt":    "source profile ttft_s ttft_p99_s tpot_s tpot_p99_s output_tokens_per_s",
	} {
		summary := must(analysis.Read(filepath.Join(regressionsDirectory, "readers", name))).Summary()
		if names := strings.Join(summary.Names(), " "); names != expected {
			t.Errorf("%s: the columns are %s", name, names)
		}
	}
}

func TestAColumnChangesTypeInALargeTable(t *testing.T) {
	text := strings.Repeat(`{"name": 1, "b": true}`+"\n", 5000) + `{"name": "x", "b": "maybe", "c": 1.5}`
	table := must(openText(t, text).Table())
	assertRows(t, table.Head(1), cells{"name": "1", "b": "true", "c": nil, "ttft_s": nil})
	assertRows(t, table.Tail(1), cells{"name": "x", "b": "maybe", "c": 1.5})
}
