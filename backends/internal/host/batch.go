// Package host is shared by the back ends that compute in host memory. It implements
// backends.Batch on top of a forward pass, and checks the available memory.
package host

import (
	"context"
	"fmt"
	"slices"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/sampling"
)

// Span is a range of tokens to append to one sequence.
type Span struct {
	Sequence, Position int
	Tokens             []int32
}

// Decoder is the arithmetic and the KV cache of one batch.
type Decoder interface {
	// Forward appends the spans and keeps the logits of each one's last token.
	Forward(ctx context.Context, spans []Span) error
	Logits(row int) []float32
	// Argmax returns the lowest id with the sequence's largest logit, and whether all
	// its logits are finite.
	Argmax(row int) (id int, finite bool)
	Bytes() int64
	Close()
}

type batch struct {
	decoder   Decoder
	sequences []backends.Sequence
	eos       []int32
	status    backends.Status
	generated [][]int32
	spans     []Span
	sampler   sampling.Sampler
}

// NewBatch wraps a Decoder as a backends.Batch.
func NewBatch(decoder Decoder, sequences []backends.Sequence, eos []int32) backends.Batch {
	b := &batch{
		decoder:   decoder,
		sequences: sequences,
		eos:       eos,
		status:    make(backends.Status, len(sequences)),
		generated: make([][]int32, len(sequences)),
	}
	for r, row := range sequences {
		b.status[r].Finished = row.MaxNewTokens == 0
		b.generated[r] = make([]int32, 0, row.MaxNewTokens)
	}
	return b
}

func (b *batch) Forward(ctx context.Context, tokens [][]int32) error {
	for r, row := range tokens {
		if len(row) > 0 {
			b.enqueue(r, row)
		}
	}
	return b.forwardQueued(ctx)
}

func (b *batch) DecodeSteps(ctx context.Context, steps int) error {
	for range steps {
		for r, ids := range b.generated {
			if !b.status[r].Finished {
				b.enqueue(r, ids[len(ids)-1:])
			}
		}
		if len(b.spans) == 0 {
			break
		}
		if err := b.forwardQueued(ctx); err != nil {
			return err
		}
		if err := b.Sample(); err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) ResetPositions(positions []int) error {
	for r, position := range positions {
		b.status[r] = backends.SequenceStatus{Position: max(position, 0), Finished: position < 0}
		b.generated[r] = b.generated[r][:0]
	}
	return nil
}

func (b *batch) enqueue(row int, tokens []int32) {
	b.spans = append(b.spans, Span{Sequence: row, Position: b.status[row].Position, Tokens: tokens})
	b.status[row].Position += len(tokens)
}

func (b *batch) forwardQueued(ctx context.Context) error {
	spans := b.spans
	b.spans = b.spans[:0]
	return b.decoder.Forward(ctx, spans)
}

func (b *batch) Sample() error {
	for r := range b.status {
		status := &b.status[r]
		if status.Finished {
			continue
		}
		id, finite := b.sampleSequence(r)
		if !finite {
			return fmt.Errorf("row %d, position %d: %w", r, status.Position, backends.ErrNonFinite)
		}
		b.generated[r] = append(b.generated[r], int32(id))
		status.GeneratedCount++
		status.Finished = status.GeneratedCount == b.sequences[r].MaxNewTokens || slices.Contains(b.eos, int32(id))
	}
	return nil
}

func (b *batch) sampleSequence(row int) (id int, finite bool) {
	if params := b.sequences[row].Sampling; params.Temperature > 0 {
		return b.sampler.Sample(b.decoder.Logits(row), params, b.status[row].Position)
	}
	return b.decoder.Argmax(row)
}

func (b *batch) Bytes() int64 { return b.decoder.Bytes() }

func (b *batch) Status() (backends.Status, error) { return b.status, nil }

func (b *batch) IDs(from []int) ([][]int32, error) {
	ids := make([][]int32, len(b.generated))
	for r, generated := range b.generated {
		ids[r] = slices.Clone(generated[from[r]:])
	}
	return ids, nil
}

func (b *batch) Logits() ([][]float32, error) {
	logits := make([][]float32, len(b.status))
	for r, status := range b.status {
		if status.Position > 0 {
			logits[r] = b.decoder.Logits(r)
		}
	}
	return logits, nil
}

func (b *batch) Close() error {
	b.decoder.Close()
	b.decoder = nil
	return nil
}
