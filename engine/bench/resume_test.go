package bench_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/engine"
	"github.com/decodelab/decodelab/engine/bench"
	"github.com/decodelab/decodelab/engine/progress"
)

// recordProgress returns a context whose progress reports and messages are appended to log.
func recordProgress(ctx context.Context, log *strings.Builder) context.Context {
	return progress.With(ctx, func() func(progress.Status) {
		return func(s progress.Status) { fmt.Fprintln(log, s) }
	})
}

func writeFile(path, text string) { must(0, os.WriteFile(path, []byte(text), 0o600)) }

func readFile(path string) string { return string(must(os.ReadFile(path))) }

const printResult = "echo BenchmarkA 1 5 ns/op"

func TestResumeRejectsChangedInputs(t *testing.T) {
	source := must(filepath.Abs("../testdata/checkpoints/llama"))
	const shard = "model-00002-of-00003.safetensors"
	for i, c := range []struct {
		arm         bench.Arm
		changedFile string
	}{
		{engine.Config{Model: "my model", Device: "cpu"}, shard},
		{engine.Config{Model: "my model/config.json", NoWeights: true, Device: "cpu"}, "config.json"},
		{bench.Command{"sh", "-c", printResult, "--model=my model/" + shard}, shard},
		{bench.Command{"sh", "-c", `test -d "my model" && ` + printResult}, shard},
		{bench.Command{"sh", "-c", printResult, "my model/w-00001-of-00002.gguf"}, "w-00002-of-00002.gguf"},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Chdir(t.TempDir())
			must(0, os.CopyFS("my model", os.DirFS(source)))
			writeFile("my model/w-00001-of-00002.gguf", "a")
			writeFile("my model/w-00002-of-00002.gguf", "b ")
			sweep := bench.Plan{Workloads: plan.Workloads[:1], File: "runs.jsonl"}
			must(bench.Sweep(t.Context(), c.arm, sweep))
			before := readFile(sweep.File)

			var log strings.Builder
			must(bench.Sweep(recordProgress(t.Context(), &log), c.arm, sweep))
			if !strings.Contains(log.String(), "reusing 1 earlier measurements from runs.jsonl; 0 left to run") {
				t.Errorf("a finished sweep reported %q", &log)
			}

			path := filepath.Join("my model", c.changedFile)
			content := readFile(path)
			writeFile(path, content[:len(content)-1]+"\t") // the size is unchanged
			_, err := bench.Sweep(t.Context(), c.arm, sweep)
			assertErrorContains(t, err, c.changedFile+" has changed")
			if readFile(sweep.File) != before || strings.Contains(before, "my model/") {
				t.Errorf("the run file is %s", readFile(sweep.File))
			}
		})
	}
}

func TestResumeRetriesFailedPairs(t *testing.T) {
	t.Chdir(t.TempDir())
	newArm := func(name, condition string) bench.Command {
		return bench.Command{"sh", "-c", "echo " + name + "{batch} >> log; " + condition + " && " + printResult}
	}
	paired := bench.Plan{Workloads: plan.Workloads, Pairs: 2, File: "runs.jsonl"}
	run := func() {
		must(bench.Paired(t.Context(), newArm("a", "true"), newArm("b", "test {batch} = 1 -o -e fixed"), paired))
	}
	run()
	if !strings.Contains(readFile(paired.File), `"error"`) {
		t.Fatal("no failure was recorded")
	}
	writeFile("fixed", "")
	writeFile("log", "")
	run()
	if got := strings.Fields(readFile("log")); fmt.Sprint(got) != "[a2 b2 b2 a2]" {
		t.Errorf("the resumed experiment ran %v", got)
	}
	for _, c := range must(analysis.Compare(must(must(analysis.Open(paired.File)).Runs()))) {
		if c.Pairs != 2 || c.Status != analysis.Compared {
			t.Errorf("got %+v", c)
		}
	}
}

func TestInterruptedExperimentResumesWithoutFile(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile("weights", "1")
	// The arm interrupts itself at batch 3, unless the file "continue" exists.
	const script = "echo {batch} >> log; test {batch} != 3 -o -e continue || kill $$; " + printResult
	arm := bench.Command{"sh", "-c", script, "weights"}
	sweep := bench.Grid{Batches: []int{1, 2, 3}}.Plan()
	run := func(isInterrupted bool, expectedBatches, expectedMessage string) {
		t.Helper()
		must(0, errors.Join(os.RemoveAll("log"), os.RemoveAll("continue")))
		if !isInterrupted {
			writeFile("continue", "")
		}
		var log strings.Builder
		runs, err := bench.Sweep(recordProgress(t.Context(), &log), arm, sweep)
		batches := strings.Join(strings.Fields(readFile("log")), "")
		if (err != nil) != isInterrupted || !isInterrupted && len(runs.Processes) != 3 ||
			batches != expectedBatches || !strings.Contains(log.String(), expectedMessage) {
			t.Errorf("ran the batches %s, with the error %v and the messages %q", batches, err, &log)
		}
	}
	run(true, "123", "2 measurements are kept")
	run(false, "3", "reusing 2 earlier measurements")
	run(false, "123", "") // a finished experiment is measured again
	run(true, "123", "2 measurements are kept")
	writeFile("weights", "2")
	run(false, "123", "weights has changed")
}

func TestRunFileStoresNoSecretOrDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("USER", "llama")
	sweep := bench.Grid{Models: []string{"clients/acme/llama-3", "clients/globex/llama-3"}}.Plan()
	sweep.File = "runs.jsonl"
	newArm := func(key string) bench.Command {
		script := `case {model} in *acme*) ` + printResult + `;; *) echo "bad $HF_TOKEN $1 for {model}" >&2; false;; esac`
		return bench.Command{
			"env", "HF_TOKEN=token-value", "sh", "-c", script, "--api-key", key, "https://bob:hunter22@hub/x",
		}
	}
	must(bench.Sweep(t.Context(), newArm("key-value"), sweep))
	must(bench.Sweep(t.Context(), newArm("new-key-value"), sweep)) // a new key does not prevent a resume
	text := readFile(sweep.File)
	for _, private := range []string{"token-value", "key-value", "hunter22", "clients", "globex"} {
		if strings.Contains(text, private) {
			t.Errorf("the run file contains %q: %s", private, text)
		}
	}
	for _, expected := range []string{`"model":"llama-3"`, `"model":"llama-3 #2"`, "bad … … for llama-3"} {
		if !strings.Contains(text, expected) {
			t.Errorf("the run file lacks %q: %s", expected, text)
		}
	}
}
