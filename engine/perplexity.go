package engine

import (
	"context"
	"fmt"
	"math"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/sampling"
)

// Perplexity returns the exponential of the mean negative log-likelihood of the tokens of text
// after the first. Use it to measure the accuracy loss of a dtype.
func (m *Model) Perplexity(ctx context.Context, text string) (float64, error) {
	ids, err := m.encodePrompt(Row{Prompt: text})
	if err != nil {
		return 0, err
	}
	if len(ids) < 2 {
		return 0, fmt.Errorf("the text has %d token; perplexity requires at least 2", len(ids))
	}
	var negativeLogLikelihood float64
	err = m.withBatch([]backends.Sequence{{KVCapacity: len(ids)}}, nil, func(batch backends.Batch) error {
		for i, next := range ids[1:] {
			if err := batch.Forward(ctx, [][]int32{ids[i : i+1]}); err != nil {
				return err
			}
			rows, err := batch.Logits()
			if err != nil {
				return err
			}
			best, finite := sampling.Argmax(rows[0])
			if !finite {
				return fmt.Errorf("position %d: %w", i, backends.ErrNonFinite)
			}
			var total float64
			for _, logit := range rows[0] {
				total += math.Exp(float64(logit - rows[0][best]))
			}
			negativeLogLikelihood += math.Log(total) + float64(rows[0][best]-rows[0][next])
		}
		return nil
	})
	return math.Exp(negativeLogLikelihood / float64(len(ids)-1)), err
}
