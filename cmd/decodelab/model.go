package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/decodelab/decodelab/engine"
)

const (
	deviceUsage   = "auto, cuda, opencl, cpu or reference; cuda:1 selects a GPU"
	dtypeUsage    = "f32, f16, bf16, q8 or q4 (default: the checkpoint's)"
	chunkCapUsage = "the maximum of decode steps per host synchronization"
)

func addModelFlags(command *cobra.Command, config *engine.Config) {
	addGridSettingFlags(command.Flags(), config)
	addDecodeFlags(command.Flags(), config)
	cobra.CheckErr(command.MarkFlagRequired("model"))
}

// addGridSettingFlags defines the flags for which a sweep takes lists. Each defaults to config's value.
func addGridSettingFlags(flags *pflag.FlagSet, config *engine.Config) {
	flags.StringVar(&config.Model, "model", config.Model,
		"reference, reference-128, a Hugging Face name, a directory, or with --no-weights a config.json")
	flags.StringVar(&config.Device, "device", config.Device, deviceUsage+" (default auto)")
	flags.StringVar(&config.DType, "dtype", config.DType, dtypeUsage)
	flags.IntVar(&config.ChunkCap, "chunk-cap", config.ChunkCap,
		fmt.Sprintf("%s (default %d)", chunkCapUsage, engine.DefaultChunkCap))
}

func addDecodeFlags(flags *pflag.FlagSet, config *engine.Config) {
	flags.BoolVar(&config.NoWeights, "no-weights", config.NoWeights, "use dummy weights (seeded random values)")
	flags.IntVar(&config.Threads, "threads", config.Threads, "CPU threads (default: one for each core)")
	flags.StringVar(&config.Draft, "draft", config.Draft,
		"speculative decoding: lookup (prompt lookup), or a draft model")
	flags.IntVar(&config.DraftDepth, "draft-depth", config.DraftDepth, "speculative tokens per step (default 4)")
	flags.BoolVar(&config.Stepwise, "stepwise", config.Stepwise,
		"read the logits and sample on the host after every token")
	flags.BoolVar(&config.FixedChunk, "fixed-chunk", config.FixedChunk,
		"start with chunks of the cap, instead of growing them")
	flags.BoolVar(&config.DynamicMask, "dynamic-mask", config.DynamicMask,
		"on a GPU, do not compile the mask of finished rows into the kernels")
	flags.StringVar(&config.DisableGPUFeatures, "disable-gpu-features", config.DisableGPUFeatures,
		"a `list` of tensor-matmul, tensor-attention, cublas, pdl and autotune, or all")
}

// withModel loads a model for a command. If the engine chose the device, a successful
// command ends by printing it.
func withModel(ctx context.Context, command *cobra.Command, config engine.Config, use func(*engine.Model) error) error {
	m, err := config.Load(ctx)
	if err != nil {
		return err
	}
	defer m.Close()
	err = use(m)
	if err == nil && config.ChoosesDevice() {
		command.PrintErrln("ran on", m.Device())
	}
	return err
}
