package formats

import (
	"cmp"
	"strings"

	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// mlperfParser reads LoadGen's mlperf_log_summary.txt.
type mlperfParser struct{ block block }

func (m *mlperfParser) parseLine(p *parser, line string, lineNumber int) error {
	if line == "MLPerf Results Summary" {
		err := m.flush(p)
		m.block.start(p, lineNumber)
		return err
	}
	name, value, found := strings.Cut(line, ":")
	if found && m.block.isOpen() {
		m.block.set(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	return nil
}

func (m *mlperfParser) flush(p *parser) error { return m.block.parseWith(p, parseMLPerf) }

var mlperfColumns = selectNames(
	"SUT name", "Scenario", "Result is", "Samples per second", "Completed samples per second",
	"Scheduled samples per second", "target_qps", "ttft_latency (ns)", "tpot_latency (ns)")

// parseMLPerf does not read ttft_latency and tpot_latency as metrics, because they are limits.
func parseMLPerf(p *parser, r *row) {
	result := newServingResult("mlperf", "")
	result.Origin.Extra = r.extraColumns(mlperfColumns)
	result.setLoad("case", r.text("Scenario"))
	if r.text("Scenario") == "Server" {
		result.setLoad("request_rate", r.text("target_qps"))
	}
	if r.text("Result is") == "INVALID" {
		result.AddNote("LoadGen reports the result as INVALID")
	}
	result.ReportValue(schema.Throughput, r.number("Completed tokens per second", "Tokens per second",
		"Completed tokens per second (inferred)", "Tokens per second (inferred)", "TPS w/o loadgen overhead"))
	report := func(metric schema.Metric, name, otherName string) {
		read := func(statistic string) float64 {
			return r.number(statistic+" "+name+" (ns)", statistic+" "+cmp.Or(otherName, name)+" (ns)")
		}
		result.reportLatency(metric, latency{
			median: read("50.00 percentile"), mean: read("Mean"), p90: read("90.00 percentile"),
			p99: read("99.00 percentile"),
		}, 1e-9, 0)
	}
	report(schema.TTFT, "first token latency", "")
	report(schema.TPOT, "time to output token", "time per output token")
	report(schema.Time, "latency", "")
	if !result.HasTimings() {
		result.Error = "the summary has no latency and no token rate"
	}
	result.add(p, r.line)
}
