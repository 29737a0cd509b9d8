package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/analysis/frame"
	"github.com/decodelab/decodelab/analysis/leaderboard"
	"github.com/decodelab/decodelab/analysis/plots"
)

const decodeRateColumn = "decode_tokens_per_s"

type plotFlags struct {
	x, y, value, query, outputPath, title string
	by, facets, assignments               []string
	modelGB, bandwidth, width, height     float64
}

func (p plotFlags) transform(table frame.Frame) frame.Frame {
	table = table.Eval(p.assignments...)
	if p.query != "" {
		return table.Query(p.query)
	}
	return table
}

func (p plotFlags) newFigure(kind string, results *analysis.Results) (*plots.Figure, error) {
	switch kind {
	case "forest":
		if p.query != "" || p.assignments != nil {
			return nil, errors.New("--query and --eval apply to tables, not to a forest plot")
		}
		comparisons, err := results.Compare()
		return plots.Forest(comparisons), err
	case "trace":
		return plots.Trace(p.transform(results.Samples())), nil
	case "distribution":
		return plots.Distribution(p.transform(results.Samples())), nil
	}
	table := p.transform(results.Table())
	switch kind {
	case "throughput":
		return plots.Ranking(table, p.value), nil
	case "overview":
		return plots.Overview(table), nil
	case "bars":
		return plots.Bars(table, p.value, cmp.Or(p.y, "profile"), p.by...), nil
	case "scaling":
		return plots.Scaling(table, cmp.Or(p.x, "batch"), cmp.Or(p.y, decodeRateColumn), p.by...), nil
	case "scatter":
		return plots.Scatter(table, cmp.Or(p.x, "memory_mb"), cmp.Or(p.y, decodeRateColumn), p.by...), nil
	case "histogram":
		return plots.Histogram(table, p.value, p.by...), nil
	case "ecdf":
		return plots.ECDF(table, p.value, p.by...), nil
	case "pareto":
		return plots.Pareto(table, cmp.Or(p.x, decodeRateColumn), cmp.Or(p.y, "open_llm_score")), nil
	case "heatmap":
		return plots.Heatmap(table, cmp.Or(p.y, "model"), cmp.Or(p.x, "quantization"), p.value), nil
	case "throughput-latency":
		return plots.ThroughputLatency(table, cmp.Or(p.y, "tpot_p99_s")), nil
	case "latency-percentiles":
		return plots.LatencyPercentiles(table, cmp.Or(p.y, "ttft")), nil
	case "roofline":
		if min(p.modelGB, p.bandwidth) <= 0 {
			return nil, errors.New("a roofline needs --model-gb and --bandwidth")
		}
		return plots.Roofline(leaderboard.AddRoofline(table, fmt.Sprint(1e9*p.modelGB), p.bandwidth), p.by...), nil
	}
	return nil, fmt.Errorf("unknown plot %q; decodelab plot --help lists the kinds", kind)
}

func (p plotFlags) run(command *cobra.Command, kind string, paths []string) error {
	results, err := readResults(command, paths)
	if err != nil {
		return err
	}
	figure, err := p.newFigure(kind, results)
	if err != nil {
		return err
	}
	figure.Title = cmp.Or(p.title, figure.Title)
	if p.facets != nil {
		figure.Facet(p.facets...)
	}
	if p.width != 0 || p.height != 0 {
		figure.Size(p.width, p.height)
	}
	return figure.Save(p.outputPath)
}

func plotCommand() *cobra.Command {
	var p plotFlags
	command := &cobra.Command{
		Use:   "plot KIND PATH... --out FILE",
		Short: "Draw results as PNG, SVG or PDF",
		Long: `Draw results as PNG, SVG or PDF. The flags name columns of the table command.

  forest        the comparison of the files
  throughput    the best cases by --value (decode speed), with a bar for each file
  overview      the same, by whichever main metric the files have
  bars          --value, grouped by --y (profile) and colored --by
  scaling       --y (decode speed) against --x (batch), with a line for each --by
  scatter       --y (decode speed) against --x (memory_mb), colored --by
  histogram     the counts of --value, for each --by
  ecdf          the cumulative distribution of --value, for each --by
  trace         each token's latency
  distribution  every raw time
  pareto        --y (score) against --x (decode speed); -name means that lower is better
  heatmap       --value for each --y (model) and --x (quantization)
  roofline      decode speed under the limit of --bandwidth, for a model of --model-gb

  throughput-latency   --y (tpot_p99_s) against output throughput, with a line for each server
  latency-percentiles  p50, p90 and p99 of --y (ttft, tpot, itl or end_to_end) against the load`,
		Example: "  decodelab plot scaling rocm.json vulkan.json --x context --width 3.3 --out depth.pdf",
		Args:    cobra.MinimumNArgs(2),
		RunE:    func(command *cobra.Command, args []string) error { return p.run(command, args[0], args[1:]) },
	}
	flags := command.Flags()
	flags.StringVar(&p.outputPath, "out", "", "the .png, .svg or .pdf `file` to write")
	flags.StringVar(&p.x, "x", "", "the `column` on the horizontal axis")
	flags.StringVar(&p.y, "y", "", "the `column` on the vertical axis")
	flags.StringVar(&p.value, "value", decodeRateColumn, "the `column` that bars, cells and distributions show")
	flags.StringSliceVar(&p.by, "by", []string{"source", "arm"}, "the `columns` that distinguish series")
	flags.StringSliceVar(&p.facets, "facet", nil, "the `columns` whose values each get a panel")
	flags.StringArrayVar(&p.assignments, "eval", nil, "add a column first, as `name = expression`; may repeat")
	flags.StringVar(&p.query, "query", "", "draw only the rows that satisfy this `condition`")
	flags.StringVar(&p.title, "title", "", "the title")
	flags.Float64Var(&p.width, "width", 0, "the width in `inches`")
	flags.Float64Var(&p.height, "height", 0, "the height in `inches`, with --width")
	flags.Float64Var(&p.modelGB, "model-gb", 0, "GB read for each token")
	flags.Float64Var(&p.bandwidth, "bandwidth", 0, "memory bandwidth in GB/s")
	cobra.CheckErr(command.MarkFlagRequired("out"))
	return command
}
