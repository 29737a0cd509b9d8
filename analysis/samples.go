package analysis

import (
	"cmp"

	"github.com/decodelab/decodelab/analysis/frame"
	"github.com/decodelab/decodelab/analysis/internal/schema"
)

// samplesBuilder collects the table of raw times.
type samplesBuilder struct {
	rows     [][]any
	tableRow int // the index of the next configuration in the table of results
}

func (b *samplesBuilder) addProcesses(source string, processes []*Process) {
	for _, group := range schema.GroupRepeats(processes) {
		first := group[0]
		labels := []any{
			b.tableRow, sourceOf(first, source), schema.NilIfZero(first.Profile.String()),
			schema.NilIfZero(string(first.Arm)),
		}
		add := func(timed string, seconds []float64) {
			for i, value := range seconds {
				b.rows = append(b.rows, append(labels[:len(labels):len(labels)], timed, i, value))
			}
		}
		var callSeconds []float64
		for _, process := range group {
			if len(process.Calls) > 0 {
				callSeconds = append(callSeconds, process.TimedSeconds()...)
			}
		}
		add(cmp.Or(first.Setup.Timed, TimedRequest), callSeconds)
		for _, series := range sampledMetrics {
			if series.metric != Time || len(callSeconds) == 0 {
				measurement, _ := schema.Measure(group, series.metric)
				add(series.timed, measurement.Samples)
			}
		}
		b.tableRow++
	}
}

// sampledMetrics are the raw times that a result may have besides its calls.
var sampledMetrics = []struct {
	metric Metric
	timed  string
}{{Time, TimedRequest}, {TTFT, "ttft"}, {TPOT, "tpot"}, {schema.PerToken, "token"}, {schema.ITL, "token"}}

func (b *samplesBuilder) build() frame.Frame {
	return frame.New([]string{"row", "source", "profile", "arm", "timed", "index", "seconds"}, b.rows)
}
