// Package engine loads language models onto a device and decodes with them.
//
//	m, err := engine.Load(ctx, "openai-community/gpt2")
//	...
//	result, err := m.Generate(ctx, engine.Request{
//		Rows: []engine.Row{{Prompt: "The fastest way to", MaxNewTokens: 32}},
//	})
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/quant"
	"github.com/decodelab/decodelab/engine/internal/checkpoint"
	"github.com/decodelab/decodelab/engine/internal/tokenizer"
	"github.com/decodelab/decodelab/engine/progress"
)

// DefaultChunkCap is the default maximum of decode steps enqueued between two status reads.
const DefaultChunkCap = 8

// Config selects a model, a device and a decode mode. It is plain data, so that
// a benchmark can pass it to a subprocess. Only Model is required.
type Config struct {
	// Model is "reference", "reference-128", a directory, a Hugging Face name, or
	// with NoWeights a config.json. "reference-eosN" emits EOS from position N on, and
	// "reference-vocabN" has N tokens.
	Model string `json:"model"`
	// NoWeights uses dummy weights (seeded random values) and no tokenizer.
	NoWeights bool `json:"no_weights,omitempty"`
	// Device is "cuda", "opencl", "cpu" or "reference"; "cuda:1" selects a GPU. The default,
	// "auto", tries CUDA, then an OpenCL GPU, then the CPU.
	Device string `json:"device,omitempty"`
	// DType is the format of the loaded matrices: "f32", "f16", "bf16", "q8" or "q4".
	// The default is the checkpoint's.
	DType string `json:"dtype,omitempty"`
	// Threads is for the CPU, and defaults to the cores that this process may use.
	Threads int `json:"threads,omitempty"`
	// ChunkCap is the maximum of decode steps per host synchronization, and defaults to DefaultChunkCap.
	ChunkCap int `json:"chunk_cap,omitempty"`
	// Stepwise reads the logits and samples on the host after every token,
	// instead of keeping the decode loop resident on the device.
	Stepwise bool `json:"stepwise,omitempty"`
	// FixedChunk starts decode with chunks of ChunkCap steps, instead of growing them.
	FixedChunk bool `json:"fixed_chunk,omitempty"`
	// DynamicMask makes a GPU's kernels check at run time whether to skip finished rows,
	// instead of being specialized at compile time.
	DynamicMask bool `json:"dynamic_mask,omitempty"`
	// DisableGPUFeatures lists, separated by commas, the GPU features not to use: tensor-matmul,
	// tensor-attention, cublas, pdl, autotune, or all.
	DisableGPUFeatures string `json:"disable_gpu_features,omitempty"`
	// Draft enables speculative decoding, which changes no id. It is "lookup", for prompt-lookup
	// decoding, or a draft model with the same vocabulary. DraftDepth is the number of
	// speculative tokens per step (default 4).
	Draft      string `json:"draft,omitempty"`
	DraftDepth int    `json:"draft_depth,omitempty"`
}

// Model is a model on a device. It is safe for concurrent use.
type Model struct {
	info      Info
	device    Device
	tokenizer *tokenizer.Tokenizer // nil if the model has none
	bos       int32
	eos       []int32
	draft     *Model // nil without a draft model

	lifetime     lifetime
	backendModel backends.Model
}

// Info describes a loaded model.
type Info struct {
	Config            // with every default filled in
	Hardware   string // the device's name
	Parameters int64
	Bytes      int64         // on the device
	StepBytes  int64         // of weights that one decode step reads
	Vocab      int           // the vocabulary size
	Context    int           // the maximum sequence length
	LoadTime   time.Duration // to load the weights onto the device, excluding any download, self-test or autotuning
	// GPUFeatures lists the features in use, and GPUKernels the launch configurations. Both are empty on a CPU.
	GPUFeatures, GPUKernels string
}

// Load loads a model with the default Config.
func Load(ctx context.Context, model string) (*Model, error) { return Config{Model: model}.Load(ctx) }

func (c Config) validate() error {
	switch {
	case c.ChunkCap < 0:
		return fmt.Errorf("ChunkCap is %d; expected at least 1", c.ChunkCap)
	case c.DraftDepth < 0 || c.DraftDepth > maxDraftDepth:
		return fmt.Errorf("DraftDepth is %d; expected 1 to %d", c.DraftDepth, maxDraftDepth)
	case c.DraftDepth > 0 && c.Draft == "":
		return fmt.Errorf("DraftDepth %d requires Draft", c.DraftDepth)
	case c.Draft != "" && c.Stepwise:
		return fmt.Errorf("Draft %q cannot be combined with Stepwise", c.Draft) //nolint:staticcheck // a field name
	}
	return nil
}

// Load loads the model onto its device, downloading it first if necessary.
func (c Config) Load(ctx context.Context) (*Model, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	device, err := c.OpenDevice(ctx)
	if err != nil {
		return nil, err
	}
	source, err := checkpoint.Open(ctx, c.Model, c.NoWeights)
	if err != nil {
		return nil, fmt.Errorf("model %q: %w", c.Model, err)
	}
	defer source.Close()
	m, err := c.loadCheckpoint(ctx, device, source)
	if err != nil {
		return nil, fmt.Errorf("model %q: %w", c.Model, err)
	}
	if err := m.loadDraft(ctx, c); err != nil {
		return nil, errors.Join(fmt.Errorf("draft model: %w", err), m.Close())
	}
	if c.ChoosesDevice() {
		progress.Log(ctx, fmt.Sprint(c.Model, " is on ", device))
	}
	return m, nil
}

func (c Config) loadCheckpoint(ctx context.Context, device Device, source *checkpoint.Checkpoint) (*Model, error) {
	dtype, err := quant.ParseDType(cmp.Or(c.DType, source.DType.String()))
	if err != nil {
		return nil, err
	}
	if err := device.backend.CheckMemory(source.Architecture, dtype); err != nil { // before any download
		return nil, err
	}
	if err := source.Fetch(); err != nil {
		return nil, err
	}
	if c.DType == "" {
		dtype = source.DType // the stored tensors' dtype overrides config.json
	}
	start := time.Now()
	backendModel, err := device.backend.LoadModel(ctx, source.Architecture, source.Weights, dtype)
	if err != nil {
		return nil, err
	}
	c.DType = dtype.String()
	c.Device = device.Kind
	c.Threads = device.Threads
	c.ChunkCap = cmp.Or(c.ChunkCap, DefaultChunkCap)
	m := &Model{
		info: Info{
			Config:     c,
			Hardware:   device.Hardware,
			Parameters: source.Architecture.ParameterCount(),
			Bytes:      backendModel.Bytes(),
			StepBytes:  source.Architecture.StepBytes(dtype),
			Vocab:      source.Architecture.VocabSize,
			Context:    source.Architecture.MaxPositions,
			LoadTime:   time.Since(start),
		},
		device:       device,
		tokenizer:    source.Tokenizer,
		bos:          source.BOS(),
		eos:          source.EOS(),
		backendModel: backendModel,
	}
	m.info.addGPUDetails(backendModel)
	return m, nil
}

// WeightsDigest identifies the weights that Load would read, before any dtype conversion.
func (c Config) WeightsDigest(ctx context.Context) (string, error) {
	source, err := checkpoint.Open(ctx, c.Model, c.NoWeights)
	if err != nil {
		return "", fmt.Errorf("model %q: %w", c.Model, err)
	}
	defer source.Close()
	if err := source.Fetch(); err != nil {
		return "", fmt.Errorf("model %q: %w", c.Model, err)
	}
	return source.Digest(), nil
}

// ModelSource identifies what Load would read: the commit of a Hugging Face model, or the files of a
// local one. A built-in model has neither. It downloads no weights.
func (c Config) ModelSource(ctx context.Context) (revision string, paths []string, err error) {
	source, err := checkpoint.Open(ctx, c.Model, c.NoWeights)
	if err != nil {
		return "", nil, fmt.Errorf("model %q: %w", c.Model, err)
	}
	paths, err = source.LocalFiles()
	return source.Revision, paths, err
}

// Info describes the model.
func (m *Model) Info() Info { return m.info }

// Device is the device on which the model is loaded.
func (m *Model) Device() Device { return m.device }

// BOS is the token that replaces an empty prompt.
func (m *Model) BOS() int { return int(m.bos) }

func (m *Model) String() string {
	i := m.info
	weights := ""
	if i.NoWeights {
		weights = "random "
	}
	return fmt.Sprintf("%s: %.4gM %s%s parameters, %.4g MB on %s",
		i.Model, float64(i.Parameters)/1e6, weights, i.DType, float64(i.Bytes)/1e6, m.device)
}
