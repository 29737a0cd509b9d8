package plots

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/decodelab/decodelab/analysis/frame"
)

const outputRate = "output_tokens_per_s"

var latencyTitles = map[string]string{"ttft": "TTFT", "tpot": "TPOT", "itl": "ITL", "end_to_end": "End-to-end latency"}

// findLoadColumn returns the column that has the load level of a table of serving results.
func findLoadColumn(table frame.Frame) (column, title string, err error) {
	concurrencies, rates := collectNumbers(table, "concurrency"), collectNumbers(table, "request_rate")
	switch {
	case table.Err() != nil:
		return "", "", table.Err()
	case len(rates) > len(concurrencies):
		return "request_rate", "Request rate (requests/s)", nil
	case len(concurrencies) > 0:
		return "concurrency", "Concurrency", nil
	}
	return "", "", fmt.Errorf("none of the %d rows has a concurrency or a request_rate", table.Len())
}

// chooseServerColumns returns the columns that distinguish the servers.
func chooseServerColumns(table frame.Frame, loadColumn string) (columns []string) {
	for _, column := range filterPresent(table, "server", "model", "arm", "source") {
		keys := append([]string{loadColumn}, columns...)
		if countCombinations(table, append(slices.Clip(keys), column)) > countCombinations(table, keys) ||
			column == "server" {
			columns = append(columns, column)
		}
	}
	return columns
}

// ThroughputLatency draws a latency column, such as "tpot_p99_s", against output throughput. Each
// server is a line through its load levels, which label the points. Lower and further right is better.
func ThroughputLatency(table frame.Frame, latency string) *Figure {
	load, loadTitle, err := findLoadColumn(table)
	if err != nil {
		return newFailedFigure(err)
	}
	table, notes, err := selectPlottable(table, load, outputRate, latency)
	if err != nil {
		return newFailedFigure(err)
	}
	f := newXYFigure(table, outputRate, latency, append(notes, "Labels: "+lowerFirst(loadTitle)+"."))
	f.x.scale = linearScale
	f.x.includeZero, f.y.includeZero = true, true
	paint := func(v viewport, s series) {
		sorted := s.Sort(load)
		points := v.points(collectNumbers(sorted, outputRate), collectNumbers(sorted, latency))
		v.drawLine(draw.LineStyle{Color: s.marker.color, Width: v.scaled(1.4)}, points...)
		v.drawMarkers(points, 2.4, s.marker)
		for i, level := range collectNumbers(sorted, load) {
			label := formatNumber(level)
			offset := vg.Point{X: -v.face.measure(label) - v.scaled(3), Y: v.scaled(6)}
			v.face.draw(v.Canvas, points[i].Add(offset), label, s.marker.color)
		}
	}
	return f.setChart(&xyChart{table: table, by: chooseServerColumns(table, load), lineX: load, paint: paint})
}

// LatencyPercentiles draws the p50, p90 and p99 of "ttft", "tpot", "itl" or "end_to_end" against
// the load, with a panel for each server.
func LatencyPercentiles(table frame.Frame, metric string) *Figure {
	metric = strings.TrimSuffix(strings.ToLower(metric), "_s")
	title, isKnown := latencyTitles[metric]
	if !isKnown {
		return errorf("the latency metric is %q; expected ttft, tpot, itl or end_to_end", metric)
	}
	load, loadTitle, err := findLoadColumn(table)
	if err != nil {
		return newFailedFigure(err)
	}
	serverColumns := chooseServerColumns(table, load)
	keys := slices.Concat(serverColumns, filterPresent(table, "prompt", "new"), []string{load})
	var rows [][]any
	for _, row := range table.Rows() {
		for _, percentile := range []string{"p50", "p90", "p99"} {
			column := strings.Replace(metric+"_"+percentile+"_s", "_p50", "", 1)
			if seconds := frame.Number(row[column]); !math.IsNaN(seconds) {
				rows = append(rows, append(selectCells(row, keys), percentile, 1e3*seconds))
			}
		}
	}
	if rows == nil {
		return errorf("no row has a number in %s_s", metric)
	}
	percentiles := frame.New(slices.Concat(keys, []string{"percentile", "ms"}), rows)
	f := Scaling(percentiles, load, "ms", "percentile").AxisLabels(loadTitle, title+" (ms)")
	f.Title = title + " percentiles against load"
	const maxLevelTicks = 9
	levels := slices.Compact(slices.Sorted(slices.Values(collectNumbers(percentiles, load))))
	if len(levels) <= maxLevelTicks {
		var ticks plot.ConstantTicks
		for _, level := range levels {
			ticks = append(ticks, plot.Tick{Value: level, Label: formatNumber(level)})
		}
		f.x.ticker = ticks
	}
	return f.Facet(serverColumns...)
}
