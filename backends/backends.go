// Package backends is the contract between the engine and a device.
//
// The interface is deliberately coarse: load a model, allocate a batch, run a forward pass,
// run decode steps with sampling on the device, and read the results back. The engine
// schedules those calls in the same way for every device.
package backends

import (
	"context"
	"errors"

	"github.com/decodelab/decodelab/backends/quant"
	"github.com/decodelab/decodelab/backends/sampling"
)

// ErrNonFinite reports a NaN or infinite logit. No token is sampled from such logits.
var ErrNonFinite = errors.New("the model produced a non-finite logit")

// Backend is a device that can load models.
type Backend interface {
	Device() Device
	// CheckMemory returns an error, with the required size, if the model does not fit.
	CheckMemory(arch Architecture, dtype quant.DType) error
	// LoadModel copies the weights to the device. It does not read them after it returns.
	LoadModel(ctx context.Context, arch Architecture, weights Weights, dtype quant.DType) (Model, error)
}

// Device describes the hardware behind a Backend.
type Device struct {
	Kind     string // the value of --device
	Hardware string // the name of the CPU or GPU
	Software string // a GPU's driver and library versions
	Threads  int    // 0 on a GPU
}

// Model is a model loaded on a device. Its batches may be used from different goroutines.
type Model interface {
	// NewBatch allocates a batch, with a static KV cache for each sequence.
	// A sequence finishes when it generates a token in eos.
	NewBatch(sequences []Sequence, eos []int32) (Batch, error)
	// Bytes is the size of the loaded weights.
	Bytes() int64
	Close() error
}

// Sequence configures one sequence of a batch.
type Sequence struct {
	KVCapacity   int // positions in its KV cache
	MaxNewTokens int // at 0 the sequence starts finished
	// SharesCache makes it use the previous sequence's KV cache, and KVCapacity is ignored. It attends
	// to the tokens that earlier sequences append to that cache in the same Forward call.
	SharesCache bool
	Sampling    sampling.Params
}

// Batch is the device state of one request. It is not safe for concurrent use.
//
// Forward, Sample and DecodeSteps may only enqueue their work; Status, IDs and Logits synchronize.
// The caller keeps token ids below VocabSize and sequences within their KVCapacity.
type Batch interface {
	// Forward appends tokens[i] to sequence i, and keeps the logits of the last token.
	// A sequence with no tokens is unchanged.
	Forward(ctx context.Context, tokens [][]int32) error
	// Sample generates one token for each unfinished sequence, as sampling.Sampler defines.
	Sample() error
	// DecodeSteps repeats, steps times, a forward pass on each unfinished sequence's last generated
	// token followed by Sample. Steps that remain after all sequences have finished do no work.
	DecodeSteps(ctx context.Context, steps int) error
	// ResetPositions discards the generated tokens, and sets the number of cached tokens of
	// sequence i to positions[i]. A negative position marks the sequence as finished.
	ResetPositions(positions []int) error

	Status() (Status, error)
	// IDs reads the generated tokens of each sequence i, starting at index from[i].
	IDs(from []int) ([][]int32, error)
	// Logits reads each sequence's latest logits, which are nil before its first forward pass.
	// They are valid until the next call on the batch.
	Logits() ([][]float32, error)
	// Bytes is the size of the KV cache and the activations.
	Bytes() int64
	Close() error
}

// Status is what the host reads between chunks of decode steps. It is valid until the next
// call on the batch.
type Status []SequenceStatus

// SequenceStatus is the progress of one sequence.
type SequenceStatus struct {
	Position       int // tokens in the KV cache
	GeneratedCount int
	Finished       bool
}
