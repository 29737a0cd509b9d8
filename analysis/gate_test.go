package analysis_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/decodelab/decodelab/analysis"
)

var trialScale = flag.Int("trial-scale", 1, "multiply the number of trials in the gate's simulations")

// simulation has log-normal noise between processes and within one.
type simulation struct {
	random                    *rand.Rand
	processNoise, repeatNoise float64
}

func (s simulation) newProcess(caseIndex, callCount int, seconds float64) analysis.Process {
	process := analysis.Process{Profile: analysis.Profile{"case": caseIndex}}
	seconds *= math.Exp(s.processNoise * s.random.NormFloat64())
	for range callCount {
		process.Calls = append(process.Calls,
			analysis.Call{Seconds: seconds * math.Exp(s.repeatNoise*s.random.NormFloat64())})
	}
	return process
}

// runPairs makes the candidate take firstSlowdown times as long in the first case.
func (s simulation) runPairs(caseCount, pairCount int, firstSlowdown float64) analysis.Gate {
	runs := &analysis.Runs{}
	for caseIndex := range caseCount {
		for pair := range pairCount {
			for _, arm := range []analysis.Arm{analysis.Baseline, analysis.Candidate} {
				seconds := 1.
				if caseIndex == 0 && arm == analysis.Candidate {
					seconds = firstSlowdown
				}
				process := s.newProcess(caseIndex, 3, seconds)
				process.Arm, process.Pair = arm, strconv.Itoa(pair)
				runs.Processes = append(runs.Processes, process)
			}
		}
	}
	return must(analysis.Compare(runs)).Gate(0.05)
}

func (s simulation) runUnpaired(caseCount, processCount int) analysis.Gate {
	arms := []*analysis.Runs{{}, {}}
	for _, arm := range arms {
		for caseIndex := range caseCount {
			for range processCount {
				arm.Processes = append(arm.Processes, s.newProcess(caseIndex, 3, 1))
			}
		}
	}
	return must(analysis.Compare(arms...)).Gate(0.05)
}

func TestGateFalseAlarmRate(t *testing.T) {
	for _, design := range []struct {
		name                      string
		processNoise, repeatNoise float64
		trialCounts               [3]int // at 1, 31 and 100 cases
		run                       func(s simulation, caseCount int) analysis.Gate
	}{
		{
			"12 pairs", 0.1, 0.05,
			[3]int{400, 60, 40},
			func(s simulation, n int) analysis.Gate { return s.runPairs(n, 12, 1) },
		},
		{
			"4 pairs", 0.1, 0.05,
			[3]int{1000, 300, 200},
			func(s simulation, n int) analysis.Gate { return s.runPairs(n, 4, 1) },
		},
		{
			"3 processes", 0.1, 0.05,
			[3]int{1000, 200, 100},
			func(s simulation, n int) analysis.Gate { return s.runUnpaired(n, 3) },
		},
		{
			"1 process", 0.03, 0.005,
			[3]int{1000, 200, 100},
			func(s simulation, n int) analysis.Gate { return s.runUnpaired(n, 1) },
		},
	} {
		for i, caseCount := range []int{1, 31, 100} {
			t.Run(fmt.Sprintf("%s, %d cases", design.name, caseCount), func(t *testing.T) {
				s := simulation{rand.New(rand.NewPCG(uint64(caseCount), 1)), design.processNoise, design.repeatNoise}
				trialCount, failureCount := *trialScale*design.trialCounts[i], 0
				for range trialCount {
					if !design.run(s, caseCount).Passed() {
						failureCount++
					}
				}
				t.Logf("%d false alarms in %d trials", failureCount, trialCount)
				if 20*failureCount > trialCount {
					t.Error("expected at most 5%")
				}
			})
		}
	}
}

func TestGateFindsOneSlowCaseOf31(t *testing.T) {
	s := simulation{rand.New(rand.NewPCG(7, 1)), 0.1, 0.05}
	trialCount, foundCount := *trialScale*50, 0
	for range trialCount {
		if s.runPairs(31, 12, 1.4).Comparisons[0].Gate == "fail" {
			foundCount++
		}
	}
	t.Logf("found in %d of %d trials", foundCount, trialCount)
	if 10*foundCount < 9*trialCount {
		t.Error("expected at least 90%")
	}
}

func TestGateResults(t *testing.T) {
	const header = "| model | test | t/s |\n|---|---|---|\n"
	const fast, slow = header + "| m | tg8 | 100.00 ± 0.10 |\n", header + "| m | tg8 | 80.00 ± 0.10 |\n"
	serving := func(completed, failed int) string {
		return fmt.Sprintf(`{"completed": %d, "failed": %d, "median_ttft_ms": 10}`, completed, failed)
	}
	command := func(exitCodes string) string {
		return `{"results": [{"command": "a", "times": [1, 2], "exit_codes": [` + exitCodes + "]}]}"
	}
	for name, c := range map[string]struct{ baseline, candidate, expected string }{
		"faster":             {slow, fast, "Gate passed"},
		"slower":             {fast, slow, "first {decode tg8}: slower by more than 5%: it takes 25.0% longer"},
		"added case":         {fast, fast + "| m | pp8 | 9.00 ± 0.10 |\n", "Gate passed"},
		"missing case":       {fast + "| m | pp8 | 9.00 ± 0.10 |\n", fast, "first {prefill pp8}: only the baseline"},
		"crash after header": {fast, header + "Aborted\n", "Gate failed for 2 of 2"},
		"out of memory": {
			fast, header + "| m | tg8 | OOM |\n",
			`the candidate failed: no rate: "OOM" is not a number`,
		},
		"nothing compared": {header + "| m | tg8 | OOM |\n", fast, "no case has results in both arms"},
		"other request sizes": {
			header + "| m | pp8+tg8 | 9.00 |\n", header + "| m | pp8+tg2 | 9.00 |\n",
			"different sizes",
		},
		"same failure rate":   {serving(99, 1), serving(198, 2), "Gate passed"},
		"more failures":       {serving(99, 1), serving(98, 2), "2 of the candidate's 100 requests failed"},
		"all requests failed": {serving(99, 1), serving(0, 100), "all 100 requests failed"},
		"always nonzero":      {command("1, 1"), command("1, 1"), "Gate passed"},
		"command crashed":     {command("0, 0"), command("139, 139"), "2 of the candidate's 2 requests failed"},
		"Go panic":            {"BenchmarkA 1 5 ns/op\n", "BenchmarkA 1 5 ns/op\npanic: boom\n", "panic: boom"},
	} {
		t.Run(name, func(t *testing.T) {
			gate := must(compareTexts(c.baseline, c.candidate)).Gate(0.05)
			if !strings.Contains(gate.String(), c.expected) || gate.Passed() != (c.expected == "Gate passed") {
				t.Errorf("got %q, expected %q", gate, c.expected)
			}
			if encoded := string(must(json.Marshal(gate.Comparisons))); strings.Contains(encoded,
				`"gate":"fail"`) == gate.Passed() {
				t.Errorf("the JSON disagrees with the gate: %s", encoded)
			}
		})
	}
	if (analysis.Comparisons{}).Gate(0.05).Passed() {
		t.Error("no comparisons pass the gate")
	}
}

func TestGateFailsForACrashedRepeat(t *testing.T) {
	const result = "BenchmarkA 1 5 ns/op\n"
	for crashed, passes := range map[string]bool{result: true, "": false, "Killed\n": false, `[{"n_prompt": 0,`: false} {
		t.Chdir(writeFiles(t, map[string]string{
			"old/1.txt": result, "old/2.txt": result, "old/stderr.txt": "", "old/README.md": "Notes",
			"new/1.txt": result, "new/2.txt": crashed, "new/stderr.txt": "", "new/README.md": "Notes",
		}))
		if gate := must(must(analysis.Read("old", "new")).Compare()).Gate(0.05); gate.Passed() != passes {
			t.Errorf("with the file %q: %s", crashed, gate)
		}
	}
}
