package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/decodelab/decodelab/backends"
)

// TimeSelection prefills the request's prompts, then times sampling alone, repeatedly from the same
// logits. Each returned time is the mean of repeats calls that are enqueued together.
// The rows' MaxNewTokens are ignored.
func (m *Model) TimeSelection(ctx context.Context, request Request, samples, repeats int) ([]time.Duration, error) {
	if samples < 1 {
		return nil, fmt.Errorf("samples is %d; expected at least 1", samples)
	}
	if repeats < 1 {
		return nil, fmt.Errorf("repeats is %d; expected at least 1", repeats)
	}
	request.Rows = slices.Clone(request.Rows)
	for r := range request.Rows {
		request.Rows[r].MaxNewTokens = 1
	}
	g, err := m.newGeneration(request)
	if err != nil {
		return nil, err
	}
	for r := range g.sequences {
		g.sequences[r].MaxNewTokens = samples * repeats
	}
	var times []time.Duration
	err = m.withBatch(g.sequences, nil, func(batch backends.Batch) error {
		if err := batch.Forward(ctx, g.prompts); err != nil {
			return err
		}
		for range samples {
			start := time.Now()
			for range repeats {
				if err := batch.Sample(); err != nil {
					return err
				}
			}
			_, err := batch.Status() // synchronizes
			times = append(times, time.Since(start)/time.Duration(repeats))
			if err := errors.Join(err, ctx.Err()); err != nil {
				return err
			}
		}
		return nil
	})
	return times, err
}
