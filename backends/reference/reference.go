// Package reference is the oracle that other back ends are tested against: the decoder
// in plain float64 Go, one token at a time.
package reference

import (
	"context"
	"slices"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/internal/host"
	"github.com/decodelab/decodelab/backends/quant"
	"github.com/decodelab/decodelab/backends/sampling"
)

// Backend is the reference device. Its zero value is ready to use.
type Backend struct{}

// Device implements backends.Backend.
func (Backend) Device() backends.Device {
	return backends.Device{Kind: "reference", Hardware: host.CPUName(), Threads: 1}
}

// CheckMemory implements backends.Backend.
func (Backend) CheckMemory(arch backends.Architecture, _ quant.DType) error {
	return host.CheckMemory("the model", 4*float64(arch.ParameterCount()))
}

// LoadModel implements backends.Backend. Weights are rounded to dtype, and then
// stored as float32, which is exact.
func (b Backend) LoadModel(
	ctx context.Context, arch backends.Architecture, weights backends.Weights, dtype quant.DType,
) (backends.Model, error) {
	if err := b.CheckMemory(arch, dtype); err != nil {
		return nil, err
	}
	m := &model{arch: arch, tensors: map[backends.TensorID][]float32{}}
	for _, t := range arch.Tensors() {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		sequences, cols := arch.Shape(t)
		m.tensors[t] = make([]float32, sequences*cols)
		weights.Read(t, 0, m.tensors[t])
		for row := range slices.Chunk(m.tensors[t], cols) {
			arch.TensorDType(t, dtype).FakeQuantize(row)
		}
	}
	return m, nil
}

type model struct {
	arch    backends.Architecture
	tensors map[backends.TensorID][]float32
}

func (m *model) Bytes() int64 { return 4 * m.arch.ParameterCount() }
func (m *model) Close() error { return nil }

func (m *model) NewBatch(sequences []backends.Sequence, eos []int32) (backends.Batch, error) {
	d := &decoder{model: m, sequences: make([]sequence, len(sequences))}
	positions := 0
	for r, row := range sequences {
		d.sequences[r].caches = make([]kvCache, m.arch.NumLayers)
		if row.SharesCache {
			d.sequences[r].caches = d.sequences[r-1].caches
		}
		positions += row.KVCapacity
	}
	qkvSize, _ := m.arch.Shape(backends.TensorID{Role: backends.QKV})
	d.bytes = 8 * (float64(positions)*float64(m.arch.NumLayers*qkvSize) + float64(len(sequences)*m.arch.VocabSize))
	if err := host.CheckMemory("the batch", d.bytes); err != nil {
		return nil, err
	}
	return host.NewBatch(d, sequences, eos), nil
}

type sequence struct {
	caches []kvCache // one for each layer
	logits []float64
}

type decoder struct {
	*model
	sequences []sequence
	bytes     float64
}

func (d *decoder) Bytes() int64 { return int64(d.bytes) }
func (d *decoder) Close()       {}

func (d *decoder) Forward(ctx context.Context, spans []host.Span) error {
	for _, span := range spans {
		row := &d.sequences[span.Sequence]
		var x []float64
		for i, token := range span.Tokens {
			if err := ctx.Err(); err != nil {
				return err
			}
			x = d.forward(row.caches, int(token), span.Position+i)
		}
		row.logits = d.lmHead(x)
	}
	return nil
}

func (d *decoder) Argmax(row int) (int, bool) { return sampling.Argmax(d.sequences[row].logits) }

func (d *decoder) Logits(row int) []float32 {
	logits := make([]float32, d.arch.VocabSize)
	for i, logit := range d.sequences[row].logits {
		logits[i] = float32(logit)
	}
	return logits
}
