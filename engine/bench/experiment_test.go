package bench_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/analysis/stats"
	"github.com/decodelab/decodelab/engine"
	"github.com/decodelab/decodelab/engine/bench"
	"github.com/decodelab/decodelab/engine/progress"
)

// The test's binary also acts as decodelab's, and as a command arm.
func TestMain(m *testing.M) {
	switch os.Args[min(1, len(os.Args)-1)] {
	case bench.ArmCommand:
		if err := bench.ServeArm(context.Background(), os.Stdin, os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	case "seeded":
		printSeededTimes(os.Args[2], must(strconv.ParseFloat(os.Args[3], 64)))
	default:
		must(0, os.Setenv(bench.BinaryVariable, os.Args[0]))
		cacheDir := must(os.MkdirTemp("", "decodelab-cache-"))
		defer os.RemoveAll(cacheDir)
		must(0, errors.Join(os.Setenv("XDG_CACHE_HOME", cacheDir), os.Setenv("HOME", cacheDir)))
		m.Run()
	}
}

// printSeededTimes has 5% of noise between processes and 2% within. The log counts them.
func printSeededTimes(log string, seconds float64) {
	earlier, _ := os.ReadFile(log)
	must(0, os.WriteFile(log, append(earlier, '.'), 0o600))
	random := rand.New(rand.NewChaCha8(sha256.Sum256(append(earlier, filepath.Base(log)...))))
	seconds *= math.Exp(0.05 * random.NormFloat64())
	for range 3 {
		fmt.Printf("BenchmarkBaseline 1 %f ns/op\n", 1e9*seconds*math.Exp(0.02*random.NormFloat64()))
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func assertErrorContains(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got the error %v, expected one with %q", err, cause)
	}
}

var (
	plan     = bench.Plan{Pairs: 4, Workloads: []bench.Workload{bench.Uniform("x", 1, 4, 4), bench.Uniform("y", 2, 4, 4)}}
	resident = engine.Config{Model: "reference", Device: "cpu"}
)

func formatOrder(runs *analysis.Runs) string {
	letters := map[analysis.Arm]string{analysis.Baseline: "A ", analysis.Candidate: "B "}
	var order strings.Builder
	for _, p := range runs.Processes {
		fmt.Fprint(&order, p.Profile["case"], letters[p.Arm])
	}
	return order.String()
}

const protocolOrder = "xA xB yA yB yB yA xB xA xB xA yB yA yA yB xA xB "

func TestPairedFollowsTheProtocol(t *testing.T) {
	var last progress.Status
	ctx := progress.With(t.Context(), func() func(progress.Status) { return func(s progress.Status) { last = s } })
	baseline := engine.Config{Model: "reference-128", Device: "cpu"}
	runs := must(bench.Paired(ctx, baseline, bench.Build{Binary: os.Args[0], Config: resident}, plan))
	for _, p := range runs.Processes {
		if len(p.Calls) != 3 || p.Calls[0].DecodeTokens != 3*p.Setup.Batch {
			t.Errorf("got %+v", p)
		}
	}
	if formatOrder(runs) != protocolOrder || last.Done != 16 || last.Total != 16 {
		t.Errorf("the order is %q, and the last report %v", formatOrder(runs), last)
	}
	got := fmt.Sprint(must(analysis.Compare(runs))[0].Differences)
	if got != "[model reference-128 → reference weights differ generated ids differ]" {
		t.Errorf("the differences are %s", got)
	}
}

// A 95% interval misses one time in twenty, so of ten profiles two may.
func TestSeededArms(t *testing.T) {
	profiles := bench.Grid{Batches: []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}}.Plan()
	for seconds, expected := range map[string]struct {
		verdict stats.Verdict
		count   int
	}{"1": {stats.Unclear, 8}, "1.2": {stats.Slower, 10}} {
		t.Run(seconds, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			verdicts := map[stats.Verdict]int{}
			newCommand := func(log, seconds string) bench.Command {
				return bench.Command{os.Args[0], "seeded", filepath.Join(dir, log+"{batch}"), seconds}
			}
			runs := must(bench.Paired(t.Context(), newCommand("a", "1"), newCommand("b", seconds), profiles))
			for _, c := range must(analysis.Compare(runs)) {
				verdicts[c.Verdict]++
			}
			t.Log(verdicts)
			if verdicts[expected.verdict] < expected.count {
				t.Errorf("expected %+v", expected)
			}
		})
	}
}

func TestDecodeOnlyCommandIsComparedOnDecode(t *testing.T) {
	const result = `[{"n_prompt":0,"n_gen":{decode_steps},"n_depth":{prompt_tokens},"avg_ts":1.5,"samples_ns":[2e9,2e9]}]`
	baseline := bench.Command{"sh", "-c", `echo "$0" > {out}`, result}
	runs := must(bench.Paired(t.Context(), baseline, resident, bench.Plan{Pairs: 2, Workloads: plan.Workloads[:1]}))
	var decode []float64
	for _, p := range runs.Processes {
		for _, call := range p.Calls {
			if p.Arm == analysis.Candidate {
				decode = append(decode, call.DecodeSeconds)
			}
		}
	}
	c := must(analysis.Compare(runs))[0]
	rates := must(runs.Table().Floats("decode_tokens_per_s"))
	if c.Ratio != 2/stats.Median(decode) || rates[0] != 1.5 {
		t.Errorf("got %+v and the rates %v", c, rates)
	}
}

func TestBadArms(t *testing.T) {
	file := filepath.Join(t.TempDir(), "runs.jsonl")
	for cause, arm := range map[string]bench.Arm{
		`candidate: model "no such model": unknown model`: engine.Config{Model: "no such model"},
		"not a string":                      "llama-bench",
		"executable file not found":         bench.Command{"no-such-program"},
		"no single value for it":            bench.Command{"echo", "{dtype}"},
		"candidate: broken":                 bench.Command{"sh", "-c", "echo broken >&2; exit 3"},
		"its output: not a known format of": bench.Command{"echo", "fast"},
		"gave both {A} and {B}":             bench.Command{"printf", `BenchmarkA 1 1 ns/op\nBenchmarkB 1 1 ns/op\n`},
		"out of memory":                     bench.Command{"sh", "-c", "kill -9 $$"},
	} {
		_, err := bench.Paired(t.Context(), resident, arm, bench.Plan{Workloads: plan.Workloads, File: file})
		assertErrorContains(t, err, cause)
	}
	overriding := bench.Grid{DTypes: []string{"f16"}}.Plan()
	_, err := bench.Paired(t.Context(), engine.Config{DType: "q8"}, engine.Config{}, overriding)
	assertErrorContains(t, err, "every workload overrides")
}

func TestSweepContinuesAfterFailure(t *testing.T) {
	sweep := bench.Grid{
		DTypes: []string{"f32", "q8"}, Contexts: []int{500, 8}, ChunkCaps: []int{4}, NewTokens: 12,
	}.Plan()
	sweep.File = filepath.Join(t.TempDir(), "runs.jsonl")
	runs := must(bench.Sweep(t.Context(), resident, sweep))
	rows := must(must(analysis.Open(sweep.File)).Table()).Rows()
	for i, row := range rows {
		note, _ := row["note"].(string)
		failed := i%2 == 0
		if len(rows) != 4 || row["dtype"] != []string{"f32", "q8"}[i/2] ||
			failed != strings.Contains(note, "context of 96") || failed != (row["decode_tokens_per_s"] == nil) {
			t.Errorf("got %v", row)
		}
	}
	// Timing the tokens leaves decode resident.
	p := runs.Processes[1]
	var steps []int
	for _, chunk := range p.Calls[0].Chunks {
		steps = append(steps, chunk.Steps)
	}
	if fmt.Sprint(steps) != "[1 2 4 4]" || p.Counters["logit_bytes"] != 0 || p.Counters["result_readbacks"] != 1 ||
		runs.Samples().Where("timed", "==", "token").Len() != 2*3*11 {
		t.Errorf("got %+v", p)
	}
	if p.LoadSeconds <= 0 || p.HostBytes < p.DeviceBytes || p.DeviceBytes < int64(p.Counters["step_bytes"]) ||
		p.Weights != runs.Processes[3].Weights {
		t.Errorf("got %+v", p)
	}
}

func TestResume(t *testing.T) {
	plan := plan
	plan.File = filepath.Join(t.TempDir(), "runs.jsonl")
	paired := func(plan bench.Plan) (*analysis.Runs, error) {
		return bench.Paired(t.Context(), resident, resident, plan)
	}
	must(paired(plan))
	lines := strings.SplitAfter(string(must(os.ReadFile(plan.File))), "\n")
	prefix := strings.Join(lines[:1+9], "") // in the middle of a pair

	must(0, os.WriteFile(plan.File, []byte(prefix), 0o600))
	c := must(analysis.Compare(must(must(analysis.Open(plan.File)).Runs())))[0]
	if c.Pairs != 2 || !strings.HasPrefix(c.Caveat, "unfinished") {
		t.Errorf("an unfinished file gave %+v", c)
	}
	for _, start := range []string{prefix, prefix + lines[10][:40], strings.TrimSpace(prefix)} {
		must(0, os.WriteFile(plan.File, []byte(start), 0o600))
		runs := must(paired(plan))
		text := string(must(os.ReadFile(plan.File)))
		if formatOrder(runs) != protocolOrder || !strings.HasPrefix(text, prefix) ||
			formatOrder(must(must(analysis.Open(plan.File)).Runs())) != protocolOrder {
			t.Errorf("resumed as %q", formatOrder(runs))
		}
	}

	completeText := must(os.ReadFile(plan.File))
	_, err := paired(bench.Plan{Workloads: plan.Workloads, File: plan.File})
	assertErrorContains(t, err, "its pairs were 4, and are now 12")
	_, err = paired(bench.Plan{Workloads: plan.Workloads[:1], Pairs: 4, File: plan.File})
	assertErrorContains(t, err, "its workloads")
	_, err = bench.Sweep(t.Context(), resident, plan)
	assertErrorContains(t, err, "its arms were")
	if string(must(os.ReadFile(plan.File))) != string(completeText) {
		t.Error("a rejected resume changed the file")
	}
	must(0, os.WriteFile(plan.File, []byte("my notes"), 0o600))
	_, err = paired(plan)
	assertErrorContains(t, err, "never overwritten")
	if string(must(os.ReadFile(plan.File))) != "my notes" {
		t.Error("another file was changed")
	}
}

func TestCancelRecordsNoFailure(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if runs, err := bench.Sweep(ctx, resident, plan); !errors.Is(err, context.Canceled) || len(runs.Processes) != 0 {
		t.Errorf("got %v and the error %v", runs, err)
	}
}

func TestRunFileRedactsUserAndHost(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "runs.jsonl")
	host := must(os.Hostname())
	sweep := bench.Grid{Models: []string{"reference", filepath.Join(dir, "alice", "tuned")}, Contexts: []int{4}}.Plan()
	sweep.File = file
	script := fmt.Sprintf("test {model} = reference && echo BenchmarkA 1 1 ns/op || "+
		"{ echo cannot read {model}/w.gguf on %s >&2; false; }", host)
	must(bench.Paired(t.Context(), bench.Command{"sh", "-c", script, "--cache=" + dir + "/x"}, resident, sweep))
	text := string(must(os.ReadFile(file)))
	if strings.Contains(text, dir) || strings.Contains(text, "alice") || strings.Contains(text, " "+host) ||
		!strings.Contains(text, "cannot read w.gguf on") {
		t.Errorf("the file has %s", text)
	}
}
