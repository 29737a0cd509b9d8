package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/engine"
	"github.com/decodelab/decodelab/engine/bench"
)

func benchCommand() *cobra.Command {
	var (
		config                         engine.Config
		plan                           bench.Plan
		batch, promptTokens, newTokens int
		out                            string
	)
	command := &cobra.Command{
		Use:     "bench",
		Short:   "Time one configuration",
		Long:    "Time one configuration. The default workload is the LLM-Perf leaderboard's, and EOS is ignored.",
		Example: "  decodelab bench --model openai-community/gpt2 --no-weights --out gpt2.jsonl",
		Args:    cobra.NoArgs,
		RunE: interruptible(func(ctx context.Context, command *cobra.Command) error {
			return measureAndSave(out, func() (runs *analysis.Runs, err error) {
				err = withModel(ctx, command, config, func(m *engine.Model) error {
					if !command.Flags().Changed("prompt-tokens") { // the reference models have a short context
						promptTokens = max(1, min(promptTokens, m.Info().Context-newTokens))
					}
					plan.Workloads = []bench.Workload{bench.Uniform("bench", batch, promptTokens, newTokens)}
					if runs, err = bench.Measure(ctx, m, plan); err != nil {
						return err
					}
					return runs.Summary().WriteText(command.OutOrStdout())
				})
				return runs, err
			})
		}),
	}
	addModelFlags(command, &config)
	flags := command.Flags()
	flags.IntVar(&batch, "batch", analysis.LeaderboardBatch, "the batch size")
	flags.IntVar(&promptTokens, "prompt-tokens", analysis.LeaderboardPromptTokens,
		"the prompt length; the default shrinks to fit the model's context")
	flags.IntVar(&newTokens, "new-tokens", analysis.LeaderboardNewTokens, "tokens to generate for each row")
	flags.IntVar(&plan.Warmups, "warmups", 2, "untimed calls")
	flags.IntVar(&plan.Calls, "calls", 3, "timed calls")
	flags.StringVar(&out, "out", "", outUsage)
	command.AddCommand(sweepCommand(), pairedCommand(), serveCommand(),
		evidenceCommand(), selectionCommand(), bandwidthCommand())
	return command
}

const outUsage = "write the raw runs to this new `file`"

// measureAndSave checks that out is new before measuring, and saves what was measured even after an error.
func measureAndSave(out string, measure func() (*analysis.Runs, error)) error {
	if _, err := os.Lstat(out); err == nil {
		return fmt.Errorf("%s exists, and is never overwritten; name a new file", out)
	}
	runs, err := measure()
	if out != "" && runs != nil && len(runs.Processes) > 0 {
		err = errors.Join(err, runs.Save(out))
	}
	return err
}

// internalCommands do not handle signals, so that an experiment can distinguish an interrupt from a failure.
func internalCommands() (commands []*cobra.Command) {
	handlers := map[string]func(context.Context, io.Reader, io.Writer) error{
		bench.ArmCommand:  bench.ServeArm,
		bench.TaskCommand: bench.ServeTask,
	}
	for name, serve := range handlers {
		commands = append(commands, &cobra.Command{
			Use: name, Short: "Run one process of an experiment", Hidden: true, Args: cobra.NoArgs,
			RunE: func(command *cobra.Command, _ []string) error {
				return serve(command.Context(), command.InOrStdin(), command.OutOrStdout())
			},
		})
	}
	return commands
}
