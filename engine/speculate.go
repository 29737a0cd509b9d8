package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/decodelab/decodelab/backends"
)

// In speculative decoding each row has DraftDepth+1 verification slots: sequences that share one
// KV cache, and whose inputs are the row's last token and each draft token. One forward pass then
// samples the token after each of them exactly as plain decoding would. Draft tokens are accepted
// up to the first one that differs from the sampled token.

const (
	defaultDraftDepth = 4
	maxDraftDepth     = 32
)

func (m *Model) loadDraft(ctx context.Context, c Config) (err error) {
	if c.Draft == "" {
		return nil
	}
	m.info.DraftDepth = cmp.Or(c.DraftDepth, defaultDraftDepth)
	if strings.EqualFold(c.Draft, "lookup") {
		return nil
	}
	draftConfig := c
	draftConfig.Model = c.Draft
	draftConfig.Device = m.info.Device
	draftConfig.Draft, draftConfig.DraftDepth = "", 0
	m.draft, err = draftConfig.Load(ctx)
	if err != nil {
		return err
	}
	if m.draft.info.Vocab != m.info.Vocab {
		return fmt.Errorf("%s has %d tokens, and %s has %d", c.Draft, m.draft.info.Vocab, c.Model, m.info.Vocab)
	}
	m.info.Bytes += m.draft.info.Bytes
	return nil
}

// drafter proposes draft tokens for each history (prompt and generated tokens).
// The history of a finished row is nil.
type drafter func(ctx context.Context, histories [][]int32) (drafts [][]int32, err error)

func (g *generation) speculate(ctx context.Context) error {
	depth := g.model.info.DraftDepth
	if maxRows := MaxRows / (depth + 1); len(g.sequences) > maxRows {
		return fmt.Errorf("the request has %d rows; DraftDepth %d allows at most %d", len(g.sequences), depth, maxRows)
	}
	var verifySlots, draftSequences []backends.Sequence
	for _, s := range g.sequences {
		verifySlots = append(verifySlots, backends.Sequence{KVCapacity: s.KVCapacity, MaxNewTokens: 1, Sampling: s.Sampling})
		for range depth {
			verifySlots = append(verifySlots, backends.Sequence{SharesCache: true, MaxNewTokens: 1, Sampling: s.Sampling})
		}
		// With the same seed, a similar model tends to sample the same token.
		draftSequences = append(draftSequences, backends.Sequence{
			KVCapacity: s.KVCapacity + depth, MaxNewTokens: depth, Sampling: s.Sampling,
		})
	}
	return g.model.withBatch(verifySlots, nil, func(batch backends.Batch) error {
		g.batch = batch
		g.Bytes = batch.Bytes()
		draftModel := g.model.draft
		if draftModel == nil {
			return g.runVerifyLoop(ctx, newNgramDrafter(depth))
		}
		return draftModel.withBatch(draftSequences, nil, func(draftBatch backends.Batch) error {
			g.Bytes += draftBatch.Bytes()
			return g.runVerifyLoop(ctx, draftModel.newModelDrafter(draftBatch, len(g.sequences), depth))
		})
	})
}

func (g *generation) runVerifyLoop(ctx context.Context, propose drafter) error {
	slotsPerRow := g.model.info.DraftDepth + 1
	histories := slices.Clone(g.prompts)
	drafts := make([][]int32, len(histories))
	for {
		positions := slices.Repeat([]int{-1}, slotsPerRow*len(histories))
		tokens := make([][]int32, len(positions))
		for r, history := range histories {
			if history == nil {
				continue
			}
			row := &g.Rows[r]
			drafts[r] = drafts[r][:min(len(drafts[r]), g.sequences[r].MaxNewTokens-len(row.IDs)-1)]
			slot := r * slotsPerRow
			positions[slot] = row.Position
			tokens[slot] = history[row.Position:]
			for i := range drafts[r] {
				positions[slot+1+i] = len(history) + i
				tokens[slot+1+i] = drafts[r][i : i+1]
			}
		}
		sampled, err := runSteps(ctx, g.batch, positions, tokens, 0)
		if err != nil {
			return err
		}
		g.Counters.Forwards++
		g.Counters.Chunks++
		g.Counters.ResultReadbacks++
		maxGenerated := 0
		for r, history := range histories {
			if history != nil {
				histories[r] = g.acceptDraft(r, history, drafts[r], slices.Concat(sampled[r*slotsPerRow:][:slotsPerRow]...))
			}
			maxGenerated = max(maxGenerated, len(g.Rows[r].IDs))
		}
		g.recordTimestamp(maxGenerated)
		if !hasTokens(histories) {
			return nil
		}
		drafts, err = propose(ctx, histories)
		if err != nil {
			return err
		}
	}
}

// runSteps appends tokens at the given positions, and returns 1+extraSteps sampled tokens for each sequence.
func runSteps(
	ctx context.Context, batch backends.Batch, positions []int, tokens [][]int32, extraSteps int,
) ([][]int32, error) {
	if err := batch.ResetPositions(positions); err != nil {
		return nil, err
	}
	if err := batch.Forward(ctx, tokens); err != nil {
		return nil, err
	}
	if err := batch.Sample(); err != nil {
		return nil, err
	}
	if err := batch.DecodeSteps(ctx, extraSteps); err != nil {
		return nil, err
	}
	return batch.IDs(make([]int, len(positions)))
}

// acceptDraft appends the sampled tokens to row r, through the first one that differs from the draft.
// It returns the extended history, or nil if the row has finished.
func (g *generation) acceptDraft(r int, history, draft, sampled []int32) []int32 {
	acceptedCount := 0
	for i, token := range draft {
		if token != sampled[i] || slices.Contains(g.eos, token) {
			break
		}
		acceptedCount++
	}
	g.Counters.Drafted += len(draft)
	g.Counters.Accepted += acceptedCount
	g.Counters.IDBytes += 4 * len(sampled)
	newIDs := sampled[:acceptedCount+1]
	g.appendTokens(r, newIDs)
	g.Rows[r].Position = len(history) + acceptedCount
	if g.isFinished(r) {
		return nil
	}
	return append(history, newIDs...)
}

// newNgramDrafter implements prompt-lookup decoding: it proposes the tokens that followed the
// longest earlier occurrence of the history's suffix.
func newNgramDrafter(depth int) drafter {
	// A single token matches by chance too often to justify the larger forward pass.
	const minNgram, maxNgram = 2, 8
	return func(_ context.Context, histories [][]int32) ([][]int32, error) {
		drafts := make([][]int32, len(histories))
		for r, history := range histories {
			bestLength := minNgram - 1
			matchEnd := 0
			for end := len(history) - 1; end > 0 && bestLength < maxNgram; end-- {
				length := 0
				for length < min(end, maxNgram) && history[end-1-length] == history[len(history)-1-length] {
					length++
				}
				if length > bestLength {
					bestLength, matchEnd = length, end
				}
			}
			if matchEnd == 0 {
				continue
			}
			period := len(history) - matchEnd // a period shorter than depth repeats
			for i := range depth {
				drafts[r] = append(drafts[r], history[matchEnd+i%period])
			}
		}
		return drafts, nil
	}
}

// newModelDrafter decodes depth tokens after each history, reusing the valid prefix of the KV cache.
func (m *Model) newModelDrafter(batch backends.Batch, rowCount, depth int) drafter {
	cachedCounts := make([]int, rowCount)
	return func(ctx context.Context, histories [][]int32) ([][]int32, error) {
		positions := slices.Repeat([]int{-1}, rowCount)
		tokens := make([][]int32, rowCount)
		for r, history := range histories {
			if history == nil || len(history)+depth-1 > m.info.Context {
				continue
			}
			// Every token but the last was either an input or an accepted draft token, so it is cached.
			positions[r] = min(cachedCounts[r], len(history)-1)
			tokens[r] = history[positions[r]:]
			cachedCounts[r] = len(history) + depth - 1
		}
		return runSteps(ctx, batch, positions, tokens, depth-1)
	}
}
