package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/engine"
	"github.com/decodelab/decodelab/engine/bench"
)

// experimentFlags are the flags of the commands that call bench.Sweep or bench.Paired.
type experimentFlags struct {
	plan     bench.Plan // without its workloads
	slurm    bench.Slurm
	useSlurm bool
	grid     bench.Grid
	config   engine.Config
	server   bench.Server
	load     bench.Load

	flags       *pflag.FlagSet
	serverFlags *pflag.FlagSet // the subset that applies only to a server arm
}

const resumableOutUsage = "append each measurement to this run `file`; the same command resumes it"

func (e *experimentFlags) newCommand(
	name, short, example string, run func(context.Context) (*analysis.Runs, error),
) *cobra.Command {
	command := &cobra.Command{
		Use: name, Short: short, Example: example, Args: cobra.NoArgs,
		RunE: interruptible(func(ctx context.Context, command *cobra.Command) error {
			if e.useSlurm || e.slurm.Options != nil || e.slurm.MaxRunning != 0 || e.slurm.Binary != "" {
				e.plan.Slurm = &e.slurm
			}
			runs, err := run(ctx)
			if err != nil {
				return err
			}
			return printRuns(command.OutOrStdout(), runs)
		}),
	}
	flags := command.Flags()
	e.flags = flags
	flags.IntVar(&e.plan.Warmups, "warmups", 2, "untimed calls in each process")
	flags.IntVar(&e.plan.Calls, "calls", 3, "timed calls in each process")
	flags.StringVar(&e.plan.File, "out", "", resumableOutUsage)
	flags.BoolVar(&e.useSlurm, "slurm", false, "run as a Slurm job array")
	flags.StringArrayVar(&e.slurm.Options, "sbatch", nil, "an `option` for sbatch, as in --sbatch=--gpus=1; it may repeat")
	flags.IntVar(&e.slurm.MaxRunning, "max-running", 0, "the maximum of concurrent Slurm tasks")
	flags.StringVar(&e.slurm.Binary, "node-binary", "", "the decodelab that Slurm's nodes run (default: this one)")
	return command
}

func printRuns(out io.Writer, runs *analysis.Runs) error {
	if runs.Protocol.Pairs == 0 {
		return runs.Summary().WriteText(out)
	}
	comparisons, err := analysis.Compare(runs)
	if err != nil {
		return err
	}
	if err := comparisons.Summary().WriteText(out); err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, strings.Join(comparisons.Notes(), "\n"))
	return err
}

func (e *experimentFlags) addWorkloadFlags() {
	flags := e.flags
	flags.SortFlags = false
	addDecodeFlags(flags, &e.config)
	flags.StringSliceVar(&e.grid.Models, "model", nil, "models; this and the next five flags take lists")
	flags.StringSliceVar(&e.grid.Devices, "device", nil, deviceUsage)
	flags.StringSliceVar(&e.grid.DTypes, "dtype", nil, dtypeUsage)
	flags.IntSliceVar(&e.grid.ChunkCaps, "chunk-cap", nil, chunkCapUsage)
	flags.IntSliceVar(&e.grid.Batches, "batch", []int{analysis.LeaderboardBatch}, "the batch size")
	flags.IntSliceVar(&e.grid.Contexts, "context", []int{analysis.LeaderboardPromptTokens}, "the prompt length")
	addNewTokensFlag(flags, &e.load)

	e.serverFlags = pflag.NewFlagSet("server", pflag.ContinueOnError)
	e.serverFlags.SortFlags = false
	addServerFlags(e.serverFlags, &e.server)
	addLoadFlags(e.serverFlags, &e.load)
	e.serverFlags.VisitAll(func(flag *pflag.Flag) { flag.Usage = "server: " + flag.Usage })
	flags.AddFlagSet(e.serverFlags)
}

func (e *experimentFlags) addPairsFlag() {
	e.flags.IntVar(&e.plan.Pairs, "pairs", 12, "pairs of measurements for each profile")
}

// makeWorkloads also moves each single-valued list to the configuration, where an arm may override it.
func (e *experimentFlags) makeWorkloads(armTexts ...string) error {
	extractSingleValue(&e.grid.Models, &e.config.Model)
	extractSingleValue(&e.grid.Devices, &e.config.Device)
	extractSingleValue(&e.grid.DTypes, &e.config.DType)
	extractSingleValue(&e.grid.ChunkCaps, &e.config.ChunkCap)
	if slices.ContainsFunc(armTexts, isServerArm) {
		if e.flags.Changed("batch") || e.flags.Changed("context") {
			return errors.New("with a server arm, use --concurrency and --prompt-tokens instead of --batch and --context")
		}
		if len(e.grid.Models)+len(e.grid.Devices)+len(e.grid.DTypes)+len(e.grid.ChunkCaps) > 0 {
			return errors.New("with a server arm, --model, --device, --dtype and --chunk-cap take a single value")
		}
		e.plan.Workloads = e.load.Plan().Workloads
		return nil
	}
	var err error
	e.serverFlags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			err = fmt.Errorf("--%s requires an arm that is a server's URL", flag.Name)
		}
	})
	if e.load.NewTokensMax > 0 {
		err = errors.New("a range for --new-tokens requires an arm that is a server's URL")
	}
	e.grid.NewTokens = e.load.NewTokens
	e.plan.Workloads = e.grid.Plan().Workloads
	return err
}

func extractSingleValue[T any](list *[]T, setting *T) {
	if len(*list) == 1 {
		*setting = (*list)[0]
		*list = nil
	}
}

func sweepCommand() *cobra.Command {
	var e experimentFlags
	var armText string
	const example = "  decodelab bench sweep --model openai-community/gpt2 --dtype f16,q4 --batch 1,8 --out sweep.jsonl"
	command := e.newCommand("sweep", "Time every combination of some settings, each in a subprocess", example,
		func(ctx context.Context) (*analysis.Runs, error) {
			if err := e.makeWorkloads(armText); err != nil {
				return nil, err
			}
			arm, err := e.parseArm("arm", armText)
			if err != nil {
				return nil, err
			}
			return bench.Sweep(ctx, arm, e.plan)
		})
	e.flags.StringVar(&armText, "arm", "", armUsage)
	e.flags.IntVar(&e.plan.Rounds, "rounds", 1, "processes for each combination")
	e.addWorkloadFlags()
	return command
}

func pairedCommand() *cobra.Command {
	var e experimentFlags
	var baselineText, candidateText string
	const example = `  decodelab bench paired --model openai-community/gpt2 --baseline '--dtype f16' --candidate '--dtype q8'
  decodelab bench paired --model openai-community/gpt2 --baseline '--binary old/decodelab'
  decodelab bench paired --model ./gpt2 \
      --baseline 'llama-bench -m gpt2.gguf -p 0 -d {prompt_tokens} -n {decode_steps} -o json'
  decodelab bench paired --baseline http://localhost:8000/v1 --candidate http://localhost:8001/v1 --concurrency 1,8`
	command := e.newCommand("paired", "Time two arms against each other, in interleaved pairs", example,
		func(ctx context.Context) (*analysis.Runs, error) {
			if err := e.makeWorkloads(baselineText, candidateText); err != nil {
				return nil, err
			}
			baseline, err := e.parseArm("baseline", baselineText)
			if err != nil {
				return nil, err
			}
			candidate, err := e.parseArm("candidate", candidateText)
			if err != nil {
				return nil, err
			}
			return bench.Paired(ctx, baseline, candidate, e.plan)
		})
	e.flags.StringVar(&baselineText, "baseline", "", armUsage)
	e.flags.StringVar(&candidateText, "candidate", "", "as --baseline")
	e.addPairsFlag()
	e.addWorkloadFlags()
	return command
}

func evidenceCommand() *cobra.Command {
	var e experimentFlags
	var against string
	const example = "  decodelab bench evidence --pairs 4 --out mine.jsonl"
	command := e.newCommand("evidence", "Repeat the Metal evidence's 31 paired profiles", example,
		func(ctx context.Context) (*analysis.Runs, error) {
			baseline := e.config
			switch against {
			case "stepwise":
				baseline.Stepwise = true
			case "fixed-chunk":
				baseline.FixedChunk = true
			case "dynamic-mask":
				baseline.DynamicMask = true
			default:
				return nil, fmt.Errorf("--against is %q; use stepwise, fixed-chunk or dynamic-mask", against)
			}
			e.plan.Workloads = bench.Evidence.Workloads
			return bench.Paired(ctx, baseline, e.config, e.plan)
		})
	e.addPairsFlag()
	e.flags.StringVar(&e.config.Device, "device", "auto", deviceUsage)
	e.flags.StringVar(&against, "against", "stepwise", "the baseline: stepwise, fixed-chunk or dynamic-mask")
	return command
}
