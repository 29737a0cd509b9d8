package formats

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/decodelab/decodelab/analysis/internal/schema"
	"github.com/decodelab/decodelab/analysis/stats"
)

var hyperfineColumns = selector{"hyperfine", func(name string) bool {
	return name != "command" && !strings.HasSuffix(name, ".unit") && !strings.HasSuffix(name, ".count")
}}

// parseHyperfine reads --export-json of hyperfine 1 and 2. A run with a nonzero exit code is a
// failure, and is a sample only if no run succeeded.
func parseHyperfine(p *parser, file *row) {
	file.forEachObject("results", func(r *row) {
		process := schema.Process{
			Profile:     schema.Profile{"case": r.text("name", "command")},
			Setup:       schema.Setup{Tool: "hyperfine", Timed: "command"},
			Independent: true,
		}
		process.Origin.Extra = r.extraColumns(hyperfineColumns)
		seconds, exitCodes := readHyperfineRuns(r)
		for i, time := range seconds {
			if i >= len(exitCodes) || exitCodes[i] == "0" {
				process.Calls = append(process.Calls, schema.Call{Seconds: time})
			}
		}
		if failedCount := len(seconds) - len(process.Calls); failedCount > 0 {
			process.AddNote(fmt.Sprintf("%d of %d runs had a nonzero exit code", failedCount, len(seconds)))
			process.ReportValue(schema.FailedRequests, float64(failedCount))
			process.ReportValue(schema.CompletedRequests, float64(len(process.Calls)))
		}
		if len(process.Calls) == 0 { // --ignore-failure is for commands that always exit that way
			process.Calls = newCalls(seconds)
		}
		if len(seconds) == 0 {
			process.ReportValue(schema.Time, r.positive("median", "mean", "summary.time_wall_clock.median"))
		}
		p.add(process, r.line)
	})
}

func readHyperfineRuns(r *row) (seconds []float64, exitCodes []string) {
	if !r.has("measurements") {
		_, codes := r.list("exit_codes")
		for _, code := range codes.Array() {
			exitCodes = append(exitCodes, code.Raw)
		}
		return r.times(1, "times"), exitCodes
	}
	index, measurements := r.list("measurements")
	measurements.ForEach(func(_, run gjson.Result) bool {
		time := run.Get("time_wall_clock")
		seconds = append(seconds, time.Get("value").Float()*secondsPerUnit[time.Get("unit").Str])
		exitCode := "0"
		if code := run.Get("exit_code"); code.Exists() {
			exitCode = code.Raw
		}
		exitCodes = append(exitCodes, exitCode)
		return true
	})
	if position := slices.IndexFunc(seconds, func(t float64) bool { return !stats.IsTime(t) }); position >= 0 {
		r.fail(index, "item %d has no positive time_wall_clock in a known unit", position+1)
	}
	return seconds, exitCodes
}

var secondsPerUnit = map[string]float64{
	"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "second": 1, "seconds": 1,
}
