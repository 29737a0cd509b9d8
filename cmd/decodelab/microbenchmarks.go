package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/engine"
	"github.com/decodelab/decodelab/engine/bench"
)

// microbenchmark runs on a device, and prints its result to out.
type microbenchmark func(ctx context.Context, device string, out io.Writer) (*analysis.Runs, error)

func newMicrobenchmarkCommand(name, short string, run microbenchmark) *cobra.Command {
	var device, out string
	command := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		Example: "  decodelab bench " + name + " --device cuda --out runs.jsonl",
		RunE: interruptible(func(ctx context.Context, command *cobra.Command) error {
			return measureAndSave(out, func() (*analysis.Runs, error) {
				opened, err := engine.Config{Device: device}.OpenDevice(ctx)
				if err != nil {
					return nil, err
				}
				command.PrintErrln("on", opened, opened.Software)
				return run(ctx, opened.Kind, command.OutOrStdout())
			})
		}),
	}
	command.Flags().StringVar(&device, "device", "auto", deviceUsage)
	command.Flags().StringVar(&out, "out", "", outUsage)
	return command
}

func selectionCommand() *cobra.Command {
	var vocab, samples int
	run := func(ctx context.Context, device string, out io.Writer) (*analysis.Runs, error) {
		runs, err := bench.Selection(ctx, device, vocab, samples)
		if err == nil {
			err = runs.Summary().WriteText(out)
		}
		return runs, err
	}
	command := newMicrobenchmarkCommand("selection", "Time argmax and sampling alone", run)
	command.Flags().IntVar(&vocab, "vocab", 1<<17, "the number of logits in a row")
	command.Flags().IntVar(&samples, "samples", 41, "timed samples for each case")
	return command
}

func bandwidthCommand() *cobra.Command {
	var megabytes int32
	run := func(ctx context.Context, device string, out io.Writer) (*analysis.Runs, error) {
		runs, err := bench.Bandwidth(ctx, device, int64(megabytes)*1e6)
		if err != nil {
			return nil, err
		}
		seconds, err := runs.Table().Floats("end_to_end_s")
		for i := 0; i < len(seconds) && err == nil; i++ {
			process := runs.Processes[i]
			rate := fmt.Sprintf("%.4g GB/s", float64(process.Counters["moved_bytes"])/1e9/seconds[i])
			if flops := process.Counters["flops"]; flops > 0 {
				rate = fmt.Sprintf("%.4g TFLOP/s", float64(flops)/1e12/seconds[i])
			}
			_, err = fmt.Fprintf(out, "%-6s %s\n", process.Profile["case"], rate)
		}
		return runs, err
	}
	command := newMicrobenchmarkCommand("bandwidth", "Measure a GPU's copy and read bandwidth, and its matmul rate", run)
	command.Flags().Int32Var(&megabytes, "megabytes", 1000, "the size of the copy and of the read")
	return command
}
