package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/sampling"
	"github.com/decodelab/decodelab/engine/internal/tokenizer"
)

// Generate continues every row of the request.
func (m *Model) Generate(ctx context.Context, request Request) (*Result, error) {
	g, err := m.newGeneration(request)
	if err != nil {
		return nil, err
	}
	if request.OnText != nil {
		if m.tokenizer == nil {
			return nil, m.errNoTokenizer()
		}
		defer g.streamText(request.OnText)()
	}
	if err := g.run(ctx); err != nil {
		return nil, err
	}
	if m.tokenizer != nil {
		for r, row := range g.Rows {
			g.Rows[r].Text = m.tokenizer.Decode(row.PromptIDs, row.IDs)
		}
	}
	return g.Result, nil
}

// generation is one request in progress. It implements the decode loop for every back end.
type generation struct {
	*Result
	model        *Model
	sequences    []backends.Sequence
	prompts      [][]int32 // nil for a row whose MaxNewTokens is 0
	eos          []int32
	onTokens     func(row int, ids []int)
	streams      []*tokenizer.Stream // by row, if text is streamed
	returnLogits bool

	batch backends.Batch
	start time.Time
}

func (m *Model) newGeneration(request Request) (*generation, error) {
	if err := request.validate(); err != nil {
		return nil, err
	}
	rowCount := len(request.Rows)
	g := &generation{
		Result:       &Result{Rows: make([]Output, rowCount), Device: m.info.Device},
		model:        m,
		sequences:    make([]backends.Sequence, rowCount),
		prompts:      make([][]int32, rowCount),
		onTokens:     request.OnTokens,
		returnLogits: request.Logits,
	}
	if !request.IgnoreEOS {
		g.eos = m.eos
	}
	for r, row := range request.Rows {
		prompt, err := m.encodePrompt(row)
		if err != nil {
			return nil, fmt.Errorf("row %d: %w", r, err)
		}
		g.Rows[r] = Output{PromptIDs: convertIDs[int](prompt), IDs: []int{}}
		if row.MaxNewTokens == 0 {
			continue
		}
		g.prompts[r] = prompt
		g.sequences[r] = backends.Sequence{
			KVCapacity:   len(prompt) + row.MaxNewTokens - 1,
			MaxNewTokens: row.MaxNewTokens,
			Sampling: sampling.Params{
				Temperature: request.Temperature, TopK: request.TopK, TopP: request.TopP, Seed: row.Seed,
			},
		}
	}
	return g, nil
}

func (g *generation) run(ctx context.Context) error {
	if !hasTokens(g.prompts) {
		return nil
	}
	g.start = time.Now()
	defer func() { g.Decode = time.Since(g.start) - g.Prefill }()
	if g.model.info.Draft != "" && !g.returnLogits {
		return g.speculate(ctx)
	}
	return g.model.withBatch(g.sequences, g.eos, func(batch backends.Batch) error {
		g.batch = batch
		g.Bytes = batch.Bytes()
		if g.model.info.Stepwise || g.returnLogits {
			return g.decodeOnHost(ctx)
		}
		return g.decodeOnDevice(ctx)
	})
}

// decodeOnDevice is resident decode: tokens stay on the device. Chunks grow 1, 2, 4, ... up to ChunkCap,
// so that an early EOS wastes few enqueued steps and a long request needs few status reads.
func (g *generation) decodeOnDevice(ctx context.Context) error {
	if err := g.batch.Forward(ctx, g.prompts); err != nil {
		return err
	}
	if err := g.batch.Sample(); err != nil {
		return err
	}
	g.Counters.Forwards++
	chunkSize := 1
	if g.model.info.FixedChunk {
		chunkSize = g.model.info.ChunkCap
	}
	for ; ; chunkSize = min(2*chunkSize, g.model.info.ChunkCap) {
		remaining, err := g.endChunk()
		if err != nil || remaining == 0 {
			return err
		}
		steps := min(chunkSize, remaining)
		g.Counters.Forwards += steps
		if err := g.batch.DecodeSteps(ctx, steps); err != nil {
			return err
		}
	}
}

// endChunk reads the status, and also the ids when streaming or after the last chunk. It returns
// the largest number of tokens that an unfinished row may still generate.
func (g *generation) endChunk() (remaining int, err error) {
	status, err := g.batch.Status()
	if err != nil {
		return 0, err
	}
	g.Counters.Chunks++
	maxGenerated := 0
	for r, row := range status {
		g.Rows[r].Position = row.Position
		maxGenerated = max(maxGenerated, row.GeneratedCount)
		if !row.Finished {
			remaining = max(remaining, g.sequences[r].MaxNewTokens-row.GeneratedCount)
		}
	}
	g.recordTimestamp(maxGenerated)
	if remaining == 0 || g.onTokens != nil || g.streams != nil {
		err = g.readIDs()
	}
	return remaining, err
}

func (g *generation) readIDs() error {
	from := make([]int, len(g.Rows))
	for r, row := range g.Rows {
		from[r] = len(row.IDs)
	}
	newIDs, err := g.batch.IDs(from)
	if err != nil {
		return err
	}
	g.Counters.ResultReadbacks++
	for r, ids := range newIDs {
		g.Counters.IDBytes += 4 * len(ids)
		g.appendTokens(r, ids)
	}
	return nil
}

// decodeOnHost is stepwise decode, the baseline for resident decode: it reads the logits and
// samples on the host after every token.
func (g *generation) decodeOnHost(ctx context.Context) error {
	var sampler sampling.Sampler
	for next := g.prompts; hasTokens(next); {
		if err := g.batch.Forward(ctx, next); err != nil {
			return err
		}
		logits, err := g.batch.Logits()
		if err != nil {
			return err
		}
		for r, input := range next {
			g.Counters.LogitBytes += 4 * len(logits[r])
			if input == nil {
				continue
			}
			row := &g.Rows[r]
			row.Position += len(input)
			id, finite := sampler.Sample(logits[r], g.sequences[r].Sampling, row.Position)
			if !finite {
				return fmt.Errorf("row %d, position %d: %w", r, row.Position, backends.ErrNonFinite)
			}
			if g.returnLogits {
				row.Logits = append(row.Logits, slices.Clone(logits[r]))
			}
			next[r] = append(input[:0], int32(id))
			g.appendTokens(r, next[r])
			if g.isFinished(r) {
				next[r] = nil
			}
		}
		g.Counters.Forwards++
		g.recordTimestamp(g.Counters.Forwards)
	}
	return nil
}

func (g *generation) recordTimestamp(tokens int) {
	g.ChunkTimes = append(g.ChunkTimes, ChunkTime{tokens, time.Since(g.start)})
	g.Prefill = g.ChunkTimes[0].Elapsed
}

func (g *generation) appendTokens(row int, ids []int32) {
	for _, id := range ids {
		g.Rows[row].IDs = append(g.Rows[row].IDs, int(id))
	}
	if g.onTokens != nil && len(ids) > 0 {
		g.model.lifetime.runCallback(func() { g.onTokens(row, convertIDs[int](ids)) })
	}
	if g.streams != nil {
		g.streams[row].Write(convertIDs[int](ids))
	}
}

// isFinished requires that the row has at least one generated token.
func (g *generation) isFinished(row int) bool {
	ids := g.Rows[row].IDs
	return len(ids) == g.sequences[row].MaxNewTokens || slices.Contains(g.eos, int32(ids[len(ids)-1]))
}

func hasTokens(rows [][]int32) bool {
	return slices.ContainsFunc(rows, func(row []int32) bool { return len(row) > 0 })
}
