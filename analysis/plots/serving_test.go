package plots_test

import (
	"strings"
	"testing"

	"github.com/decodelab/decodelab/analysis/frame"
	"github.com/decodelab/decodelab/analysis/plots"
)

func TestServingPlots(t *testing.T) {
	names := []string{"server", "concurrency", "output_tokens_per_s", "ttft_s", "ttft_p90_s", "ttft_p99_s"}
	table := frame.New(names, [][]any{
		{"before", 1, 100.0, 0.01, 0.02, 0.03}, {"before", 17, 700.0, 0.1, 0.2, 0.3},
		{"after", 1, 110.0, 0.01, 0.02, 0.03}, {"after", 17, 900.0, 0.1, 0.15, 0.2},
	})
	assertTexts(t, plots.ThroughputLatency(table, "ttft_p99_s"), "after", "before", "Labels: concurrency.", "17")
	assertTexts(t, plots.LatencyPercentiles(table, "ttft"), "p50", "p90", "p99", "after", "before", "TTFT (ms)")
	for cause, figure := range map[string]*plots.Figure{
		"expected ttft, tpot":             plots.LatencyPercentiles(table, "speed"),
		"no row has a number in itl_s":    plots.LatencyPercentiles(table, "itl"),
		"a concurrency or a request_rate": plots.ThroughputLatency(table.Select("ttft_s"), "ttft_s"),
	} {
		if _, err := figure.SVG(); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got the error %v, expected %q", err, cause)
		}
	}
}
