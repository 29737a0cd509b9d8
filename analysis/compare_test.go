package analysis_test

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/decodelab/decodelab/analysis"
)

func formatLlamaTable(header string, rows ...string) string {
	return "| " + header + " | test | t/s |\n|-|-|\n| " + strings.Join(rows, " |\n| ") + " |\n"
}

func ExampleResults_Compare() {
	const header = "| model | test | t/s |\n|---|---|---|\n"
	baseline := must(analysis.Of(analysis.File{Name: "old.md", Text: []byte(header + "| m | tg128 | 168.10 ± 0.40 |")}))
	candidate := must(analysis.Of(analysis.File{Name: "new.md", Text: []byte(header + "| m | tg128 | 140.20 ± 0.30 |")}))
	c := must(baseline.Compare(candidate))[0]
	fmt.Println(c.BaselineName, c.CandidateName)
	fmt.Println(c.Metric, c.Profile, c.FormatValues(), c.FormatChange(), c.Verdict)
	// Output:
	// old.md new.md
	// decode tg128 168.1 → 140.2 tokens/s -16.6% (-23.3 to -9.4) slower
}

func TestMatchingCases(t *testing.T) {
	for name, c := range map[string]struct {
		baseline, candidate string
		expected            []cells
	}{
		"a key that differs throughout is what is compared": {
			formatLlamaTable("model | fa", "a | 0 | tg8 | 10", "b | 0 | tg8 | 20"),
			formatLlamaTable("model | fa", "b | 1 | tg8 | 40", "a | 1 | tg8 | 5"),
			[]cells{{"model": "a", "ratio": 0.5, "differences": "fa 0 → 1"}, {"model": "b", "ratio": 2}},
		},
		"quantizations match by parameter count": {
			formatLlamaTable("model | params", "a Q8_0 | 1 B | tg8 | 10", "b Q8_0 | 3 B | tg8 | 20"),
			formatLlamaTable("model | params", "a Q4_0 | 1 B | tg8 | 30", "b Q4_0 | 3 B | tg8 | 40"),
			[]cells{{"ratio": 3}, {"ratio": 2}},
		},
		"each model has other settings": {
			formatLlamaTable("model | ngl", "a | 99 | tg8 | 10", "b | 99 | tg8 | 20"),
			formatLlamaTable("model | ngl", "a | 99 | tg8 | 10", "b | 40 | tg8 | 10"),
			[]cells{{"ratio": 1}, {"ratio": 0.5, "differences": "ngl 99 → 40"}},
		},
		"a setting that only partly differs is a missing case": {
			formatLlamaTable("threads", "4 | tg8 | 10", "8 | tg8 | 20"),
			formatLlamaTable("threads", "4 | tg8 | 10", "16 | tg8 | 20"),
			[]cells{{"threads": 4, "ratio": 1}, {"threads": 8, "status": "missing"}, {"threads": 16, "status": "added"}},
		},
		"one baseline for several configurations": {
			formatLlamaTable("threads", "8 | tg8 | 10"),
			formatLlamaTable("threads", "4 | tg8 | 5", "16 | tg8 | 20"),
			[]cells{{"threads": 4, "ratio": 0.5}, {"threads": 16, "ratio": 2}},
		},
		"rates are compared per token, within their phase": {
			formatLlamaTable("model", "m | pp512 | 900", "m | tg128 | 100"),
			formatLlamaTable("model", "m | tg32 | 50", "m | pp512 | 900"),
			[]cells{
				{"metric": "prefill", "ratio": 1},
				{"metric": "decode", "change_percent": -50, "baseline_s": 1.28, "candidate_s": 2.56},
			},
		},
		"logged requests of any size are repeats": {
			"prompt eval time = 9 ms / 3 tokens\neval time = 0 ms / 1 runs\n" + // without a decode step
				"eval time = 1000 ms / 10 runs\neval time = 3000 ms / 30 runs\n",
			"eval time = 1000 ms / 20 runs\neval time = 2000 ms / 40 runs\n",
			[]cells{{"metric": "decode", "baseline_value": 10, "candidate_value": 20}},
		},
		"close mean lengths are one workload": {
			`{"completed": 1, "total_input_tokens": 100, "median_ttft_ms": 1}{"completed": 1, "total_input_tokens": 900, "median_ttft_ms": 8}`,
			`{"completed": 1, "total_input_tokens": 900, "median_ttft_ms": 4}{"completed": 1, "total_input_tokens": 103, "median_ttft_ms": 1}`,
			[]cells{{"metric": "ttft", "ratio": 1}, {"ratio": 2}},
		},
		"sections match below a dated title": {
			"# Monday\n## A\n" + formatLlamaTable("model", "m | tg8 | 10") + "## B\n" +
				formatLlamaTable("model", "m | tg8 | 20"),
			"# Friday\n## B\n" + formatLlamaTable("model", "m | tg8 | 10") + "## A\n" +
				formatLlamaTable("model", "m | tg8 | 10"),
			[]cells{{"section": "A", "ratio": 1}, {"section": "B", "ratio": 0.5}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			assertRows(t, must(compareTexts(c.baseline, c.candidate)).Frame(),
				c.expected...)
		})
	}
	_, err := compareTexts(formatLlamaTable("model", "m | pp8 | 10"), formatLlamaTable("model", "m | tg8 | 10"))
	assertErrorContains(t, err, "old and new share no profile")
}

func TestSideBySideTableHasBothArms(t *testing.T) {
	const table = "| test | t/s PR | t/s master | Speedup |\n|-|-|-|-|\n| tg8 | 30.00 | 20.00 | 1.5 |\n"
	assertRows(t, must(analysis.Compare(must(openText(t, table).Runs()))).Frame(),
		cells{"baseline": "master", "candidate": "PR", "ratio": 1.5})
}

func TestFilesWithoutAModelAreMatchedByName(t *testing.T) {
	formatLatency := func(seconds float64) string { return fmt.Sprintf(`{"avg_latency": 1, "latencies": [%g]}`, seconds) }
	t.Chdir(writeFiles(t, map[string]string{
		"old/llama_run1.json": formatLatency(1), "old/llama_run2.json": formatLatency(1),
		"old/qwen.json":       formatLatency(4),
		"new/llama_run1.json": formatLatency(2), "new/llama_run2.json": formatLatency(2),
		"new/qwen.json": formatLatency(4),
	}))
	assertRows(t, must(must(analysis.Read("old")).Compare(must(analysis.Read("new/*.json")))).Frame(),
		cells{"file": "llama", "ratio": 0.5, "verdict": "slower"}, cells{"file": "qwen", "ratio": 1})
}

func TestPairsColumnRoles(t *testing.T) {
	const table = "case,commit,watts,arm,pair,seconds\n" +
		"a,abc,201,baseline,1,2\na,def,187,candidate,1,1\nb,abc,199,baseline,1,3\nc,abc,205,baseline,1,4\n"
	assertRows(t, must(analysis.Compare(must(openText(t, table).Runs()))).Frame(),
		cells{
			"profile": "a", "ratio": 2,
			"baseline": "commit abc",
		}, cells{"status": "missing"}, cells{"status": "missing"})
}

func TestRunNoiseMargin(t *testing.T) {
	results := must(analysis.Of(
		analysis.File{Text: []byte(formatLlamaTable("model", "m | tg8 | 100.00 ± 0.10"))},
		analysis.File{Text: []byte(formatLlamaTable("model", "m | tg8 | 97.00 ± 0.10"))}))
	for runNoise, expected := range map[float64]string{0: "unclear", 0.005: "slower", -1: "slower"} {
		c := must(analysis.CompareOptions{RunNoise: runNoise}.Compare(must(results.Runs())...))[0]
		if string(c.Verdict) != expected || !strings.Contains(c.Caveat, "default of 5 is assumed") {
			t.Errorf("with RunNoise %g: %+v", runNoise, c)
		}
		// Welch's t for the relative deviations 0.1/100 and 0.1/97 of 5 repeats is 2.306 × 0.000642.
		if margin := math.Log(c.Interval95[1] / c.Ratio); runNoise < 0 && math.Abs(margin-0.001481) > 1e-6 {
			t.Errorf("the margin is %g", margin)
		}
	}
}

func TestMetricOption(t *testing.T) {
	runs := must(must(analysis.Open("testdata/runs-v1.jsonl")).Runs())
	decode := must(analysis.CompareOptions{Metrics: []analysis.Metric{must(
		analysis.ParseMetric("decode_tokens_per_s"))}}.Compare(runs))
	assertRows(t, decode.Frame(),
		cells{"metric": "decode", "baseline_value": 3.5, "candidate_value": 7, "batch": 1, "pairs": 2})
	_, err := analysis.CompareOptions{Metrics: []analysis.Metric{analysis.Throughput}}.Compare(runs)
	assertErrorContains(t, err, "no case has one of the metrics [throughput]")
	_, err = analysis.ParseMetric("speed")
	assertErrorContains(t, err, `unknown metric "speed"; expected one of decode,`)
}

func TestOverallNeverMixesMetrics(t *testing.T) {
	comparisons := must(compareTexts(
		formatLlamaTable("model", "m | pp8 | 10", "m | tg8 | 10", "m | tg16 | 10"),
		formatLlamaTable("model", "m | pp8 | 90", "m | tg8 | 20", "m | tg16 | 80")))
	assertErrorContains(t, comparisons.Overall().Err(), "mix the metrics [prefill decode]")
	assertErrorContains(t, comparisons.Where("case", "tg64").Overall().Err(), "no comparisons")
	if overall := comparisons.Where("metric",
		"decode").Overall(); overall.String() != "Geometric mean of 2 decode ratios: 4.000." {
		t.Errorf("got %s", overall)
	}
}

func TestWhereRejectsAnUnknownKey(t *testing.T) {
	comparisons := must(analysis.Compare(must(openText(t, pairsCSV).Runs())))
	defer func() {
		err, _ := recover().(error)
		assertErrorContains(t, err, `no comparison has the key "modle"; the keys are model, metric`)
	}()
	comparisons.Where("modle", "m")
}

func TestExperimentsAreNotPooled(t *testing.T) {
	first := must(openText(t, pairsCSV).Runs())
	second := must(openText(t, strings.NewReplacer("3.5", "7", "4.5", "9").Replace(pairsCSV)).Runs())
	second.Source = "other"
	comparisons := must(analysis.Compare(first, second))
	assertRows(t, comparisons.Frame(), cells{"ratio": 2, "source": "results.csv"}, cells{"ratio": 4, "source": "other"})
	if shared, labels := comparisons.Labels(); shared != "model m" || labels[1] != "source other" {
		t.Errorf("labeled %q and %q", shared, labels)
	}
}

func TestComparingTwoFilesNamesTheDifferences(t *testing.T) {
	other := strings.NewReplacer(`"G"`, `"H"`, "true", "false", "[1000000000, 3000000000]",
		"[400000000, 600000000]").Replace(llamaJSON)
	assertRows(t, must(compareTexts(llamaJSON, other+strings.Replace(other, `"n_gen": 10`, `"n_gen": 20`, 1))).Frame(),
		cells{"ratio": 4, "pairs": nil, "differences": "hardware G → H; flash_attn 1 → 0"},
		cells{"ratio": nil, "caveat": "only the candidate has this profile"})
}

// newRound has three requests of 4 tokens with TTFTs of 1, 2 and 3 × scale, and failedCount more.
func newRound(scale float64, failedCount int) *analysis.Round {
	round := &analysis.Round{Seconds: 6 * scale}
	for _, first := range []float64{1, 2, 3} {
		round.Requests = append(round.Requests, analysis.Request{
			ChunkSeconds: []float64{first * scale, (first + 0.25) * scale, (first + 1) * scale}, OutputTokens: 4,
			FirstChunkTokens: 2,
		})
	}
	round.Requests = append(round.Requests, slices.Repeat([]analysis.Request{{Error: "HTTP 429"}}, failedCount)...)
	return round
}

func TestServingRounds(t *testing.T) {
	runs := &analysis.Runs{Source: "rounds"}
	for _, pair := range []string{"0", "1"} {
		process := analysis.Process{Profile: analysis.Profile{"concurrency": 3}, Pair: pair}
		process.Setup.Timed = analysis.TimedServing
		process.Arm, process.Round = analysis.Baseline, newRound(1, 0)
		runs.Processes = append(runs.Processes, process)
		process.Arm, process.Round = analysis.Candidate, newRound(2, 1)
		runs.Processes = append(runs.Processes, process)
	}
	var file bytes.Buffer
	must(0, runs.Write(&file))
	stored := must(analysis.File{Name: "rounds", Text: file.Bytes()}.Runs())
	if !reflect.DeepEqual(stored.Table().Rows(), runs.Table().Rows()) {
		t.Errorf("the run file gives another table:\n%s", stored.Table())
	}
	assertRows(t, stored.Table(),
		cells{
			"ttft_s": 2, "ttft_p99_s": 3, "tpot_s": 0.5, "itl_p90_s": 0.75, "end_to_end_s": 3,
			"output_tokens_per_s": 2, "failed_requests": 0,
		},
		cells{"ttft_s": 4, "completed_requests": 6, "failed_requests": 2, decodeRate: nil})
	halved := func(metric string) cells { return cells{"metric": metric, "ratio": 0.5, "pairs": 2} }
	assertRows(t, must(analysis.Compare(stored)).Frame(), halved("ttft"), halved("ttft_p99"), halved("tpot"),
		halved("tpot_p99"),
		halved("throughput"), cells{"metric": "failed_requests", "candidate_value": 2, "status": "more failures"})
}
