package gpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/gpu/driver"
	"github.com/decodelab/decodelab/backends/internal/unsafeslice"
)

// token mirrors Token in kernels/common.h.
type token struct{ sequence, position, id, kvOffset int32 }

var paddingToken = token{sequence: -1}

// sequenceState mirrors Sequence in kernels/logits.h.
type sequenceState struct {
	position, generatedCount, status, maxNewTokens int32
	outputOffset, topK                             int32
	inverseTemperature                             float32
	_                                              int32 // sampled_id
	topP, seed                                     uint64
}

const (
	statusRunning = iota
	statusFinished
	statusNonFinite
)

// maxCommandLists bounds the graphs of a workspace that is used for prompts of many lengths.
const maxCommandLists = 32

type batch struct {
	*workspace
	model            *Model // keeps the weights alive
	states           []sequenceState
	kvOffsets        []int32
	status           backends.Status
	isStatusStale    bool // the device has sampled since status was read
	remainingSamples int  // at most
}

// NewBatch implements backends.Model.
func (m *Model) NewBatch(sequences []backends.Sequence, eos []int32) (backends.Batch, error) {
	w, err := m.acquireWorkspace(m.newWorkspaceKey(sequences, eos))
	if err != nil {
		return nil, err
	}
	b := &batch{workspace: w, model: m, status: make(backends.Status, len(sequences))}
	var nextKVOffset, kvOffset, outputOffset int32
	for i, sequence := range sequences {
		state := sequenceState{maxNewTokens: int32(sequence.MaxNewTokens), outputOffset: outputOffset}
		if sequence.MaxNewTokens == 0 {
			state.status = statusFinished
			b.status[i].Finished = true
		}
		if params := sequence.Sampling; params.Temperature > 0 {
			state.topK = int32(min(cmp.Or(params.TopK, m.arch.VocabSize), m.arch.VocabSize))
			state.topP = toFixedPoint64(cmp.Or(params.TopP, 1))
			state.inverseTemperature = float32(min(1/params.Temperature, math.MaxFloat32))
			state.seed = params.Seed
		}
		if !sequence.SharesCache {
			kvOffset = nextKVOffset
		}
		b.states = append(b.states, state)
		b.kvOffsets = append(b.kvOffsets, kvOffset)
		b.remainingSamples = max(b.remainingSamples, sequence.MaxNewTokens)
		nextKVOffset += int32(sequence.KVCapacity)
		outputOffset += int32(sequence.MaxNewTokens)
	}
	statesAndEOS := slices.Concat(unsafeslice.Cast[byte](b.states), unsafeslice.Cast[byte](eos))
	if err := writeBuffer(b.device, w.sequenceStates, statesAndEOS); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func writeBuffer[T any](d *device, target driver.Buffer, values []T) error {
	return d.withLock(func() error { return d.Write(target, 0, unsafeslice.Cast[byte](values)) })
}

func readBuffer[T any](d *device, source driver.Buffer, byteOffset int64, values []T) error {
	return d.withLock(func() error { return d.Read(source, byteOffset, unsafeslice.Cast[byte](values)) })
}

// enqueuePass enqueues a pass repeatCount times, under one acquisition of the device mutex.
func (b *batch) enqueuePass(ctx context.Context, p pass, repeatCount int) error {
	if err := ctx.Err(); err != nil || repeatCount <= 0 {
		return err
	}
	if b.commandLists[p] == nil {
		if err := b.preparePass(ctx, p); err != nil {
			return err
		}
	}
	return b.device.withLock(func() error { return enqueueRepeatedly(b.commandLists[p], repeatCount) })
}

func enqueueRepeatedly(list driver.CommandList, repeatCount int) error {
	for range repeatCount {
		if err := list.Enqueue(); err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) preparePass(ctx context.Context, p pass) error {
	commands, err := b.device.compile(ctx, b.planPass(p))
	if err != nil {
		return err
	}
	return b.device.withLock(func() error {
		if len(b.commandLists) == maxCommandLists {
			if err := b.releaseCommandLists(); err != nil {
				return err
			}
		}
		list, err := b.device.Prepare(commands)
		if err == nil {
			b.commandLists[p] = list
		}
		return err
	})
}

func (b *batch) Forward(ctx context.Context, tokens [][]int32) error {
	if _, err := b.Status(); err != nil {
		return err
	}
	lastTokens := slices.Repeat([]token{paddingToken}, padToVector(b.sequenceCount))
	var shortPrompts, longPrompts []token
	maxLength := 0
	for i, ids := range tokens {
		prompts := &shortPrompts
		if len(ids) > maxShortPromptTokens {
			prompts = &longPrompts
		}
		last := token{paddingToken.sequence, int32(b.status[i].Position - 1), 0, b.kvOffsets[i]}
		for _, id := range ids {
			last = token{int32(i), last.position + 1, id, last.kvOffset}
			*prompts = append(*prompts, last)
		}
		lastTokens[i] = last
		longPrompts = padTokens(longPrompts)
		b.status[i].Position += len(ids)
		maxLength = max(maxLength, len(ids))
	}
	if err := writeBuffer(b.device, b.lastTokens, lastTokens); err != nil {
		return err
	}
	if maxLength <= 1 {
		return b.enqueuePass(ctx, pass{kind: forwardPass}, maxLength)
	}
	if err := b.prefill(ctx, shortPrefillPass, shortPrompts, min(b.slotCount(), maxDecodeClass)); err != nil {
		return err
	}
	if err := b.prefill(ctx, prefillPass, longPrompts, b.slotCount()); err != nil {
		return err
	}
	return b.enqueuePass(ctx, pass{kind: logitsPass}, 1)
}

func padTokens(tokens []token) []token {
	for len(tokens)%sequenceAlignment != 0 {
		tokens = append(tokens, paddingToken)
	}
	return tokens
}

func (b *batch) prefill(ctx context.Context, kind passKind, tokens []token, passTokens int) error {
	for first := 0; first < len(tokens); first += passTokens {
		// Enqueuing a long prompt all at once would prevent cancellation, and delay other requests.
		if first > 0 {
			if err := b.device.withLock(b.device.Synchronize); err != nil {
				return err
			}
		}
		chunk := padTokens(slices.Clip(tokens[first:min(first+passTokens, len(tokens))]))
		if err := writeBuffer(b.device, b.promptTokens, chunk); err != nil {
			return err
		}
		if err := b.enqueuePass(ctx, pass{kind, len(chunk)}, 1); err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) Sample() error { return b.enqueueSampling(context.Background(), samplingPass, 1) }

func (b *batch) DecodeSteps(ctx context.Context, steps int) error {
	return b.enqueueSampling(ctx, decodePass, steps)
}

func (b *batch) enqueueSampling(ctx context.Context, kind passKind, repeatCount int) error {
	repeatCount = min(repeatCount, b.remainingSamples)
	b.remainingSamples -= repeatCount
	b.isStatusStale = true
	return b.enqueuePass(ctx, pass{kind: kind}, repeatCount)
}

func (b *batch) ResetPositions(positions []int) error {
	for i, position := range positions {
		b.status[i] = backends.SequenceStatus{Position: max(position, 0), Finished: position < 0}
		state := &b.states[i]
		state.position = 0
		state.generatedCount = 0
		state.status = statusRunning
		if position < 0 {
			state.status = statusFinished
		}
		b.remainingSamples = max(b.remainingSamples, int(state.maxNewTokens))
	}
	b.isStatusStale = false
	return writeBuffer(b.device, b.sequenceStates, b.states)
}

func (b *batch) Status() (backends.Status, error) {
	if !b.isStatusStale {
		return b.status, nil
	}
	if err := readBuffer(b.device, b.sequenceStates, 0, b.states); err != nil {
		return nil, err
	}
	for i, state := range b.states {
		if state.status == statusNonFinite {
			return nil, fmt.Errorf("row %d, position %d: %w", i, state.position, backends.ErrNonFinite)
		}
		b.status[i] = backends.SequenceStatus{
			Position:       max(b.status[i].Position, int(state.position)), // the device updates it only when it samples
			GeneratedCount: int(state.generatedCount),
			Finished:       state.status == statusFinished,
		}
	}
	b.isStatusStale = false
	return b.status, nil
}

// IDs reads one range that covers all sequences, since each read synchronizes.
func (b *batch) IDs(from []int) ([][]int32, error) {
	if _, err := b.Status(); err != nil {
		return nil, err
	}
	start, end := math.MaxInt, 0
	for i, state := range b.states {
		if from[i] < int(state.generatedCount) {
			start = min(start, int(state.outputOffset)+from[i])
			end = int(state.outputOffset + state.generatedCount)
		}
	}
	ids := make([][]int32, b.sequenceCount)
	if end == 0 {
		return ids, nil
	}
	values := make([]int32, end-start)
	for i, state := range b.states {
		if from[i] < int(state.generatedCount) {
			offset := int(state.outputOffset) - start
			ids[i] = slices.Clip(values[offset+from[i] : offset+int(state.generatedCount)])
		}
	}
	return ids, readBuffer(b.device, b.generatedIDs, 4*int64(start), values)
}

func (b *batch) Logits() ([][]float32, error) {
	stride := padToVector(b.arch.VocabSize)
	values := resize(&b.hostLogits, b.sequenceCount*stride)
	logits := make([][]float32, b.sequenceCount)
	for i, status := range b.status {
		if status.Position > 0 {
			logits[i] = values[i*stride:][:b.arch.VocabSize]
		}
	}
	return logits, readBuffer(b.device, b.logits, 0, values)
}

func (b *batch) Bytes() int64 { return b.scratch.bytes }
func (b *batch) Close() error { return b.device.returnToPool(b.workspace) }
