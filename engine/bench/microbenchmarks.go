package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/engine"
	"github.com/decodelab/decodelab/engine/bench/internal/hostinfo"
)

const (
	// A sample enqueues several repeats, to amortize the synchronization.
	repeats = 10
	warmups = 2
)

func newCalls(times []time.Duration) (calls []analysis.Call) {
	for _, duration := range times[warmups:] {
		calls = append(calls, analysis.Call{Seconds: max(duration, time.Nanosecond).Seconds()})
	}
	return calls
}

// Selection times sampling from random logits, for batches of 1 to 4 by draft
// depths of 4 and 5: by argmax, and sampled at temperature 0.7 with top-k 50 and top-p 0.95.
func Selection(ctx context.Context, device string, vocab, samples int) (*analysis.Runs, error) {
	if vocab < 259 {
		return nil, fmt.Errorf("vocab is %d; expected at least 259", vocab)
	}
	if samples < 1 {
		return nil, fmt.Errorf("samples is %d; expected at least 1", samples)
	}
	m, err := engine.Config{Model: fmt.Sprint("reference-vocab", vocab), Device: device}.Load(ctx)
	if err != nil {
		return nil, err
	}
	defer m.Close()
	runs := &analysis.Runs{Source: source}
	step := startProgress(ctx, "cases", 4*2*2)
	for batch := 1; batch <= 4; batch++ {
		for depth := 4; depth <= 5; depth++ {
			greedy, sampled := Uniform("argmax", batch*depth, 2, 1), Uniform("sampled", batch*depth, 2, 1)
			sampled.Temperature, sampled.TopK, sampled.TopP = 0.7, 50, 0.95
			for _, workload := range []Workload{greedy, sampled} {
				request, err := workload.Request(m)
				if err != nil {
					return nil, err
				}
				times, err := m.TimeSelection(ctx, request, warmups+samples, repeats)
				if err != nil {
					return nil, err
				}
				runs.Processes = append(runs.Processes, analysis.Process{
					Profile: analysis.Profile{"case": workload.Name, "batch": batch, "depth": depth},
					Calls:   newCalls(times),
					Setup: analysis.Setup{
						Tool: source, Timed: "selection", Hardware: m.Info().Hardware, Device: m.Info().Device, Batch: batch,
					},
					Counters: map[string]int{"vocabulary": vocab},
					Build:    hostinfo.Build(),
					Machine:  hostinfo.Machine(),
				})
				step()
			}
		}
	}
	return runs, nil
}

// Bandwidth times a GPU's limits: a copy and a read within its memory, and with cuBLAS a 16-bit matmul.
// The counter moved_bytes is what one copy or read transfers, and flops is the work of one matmul.
func Bandwidth(ctx context.Context, device string, bytes int64) (*analysis.Runs, error) {
	const sampleCount = 9
	opened, err := engine.Config{Device: device}.OpenDevice(ctx)
	if err != nil {
		return nil, err
	}
	ceilings, err := opened.MeasureCeilings(ctx, bytes, warmups+sampleCount)
	if err != nil {
		return nil, err
	}
	runs := &analysis.Runs{Source: source}
	for _, ceiling := range ceilings {
		counters := map[string]int{"moved_bytes": int(ceiling.Bytes)}
		if ceiling.FLOPs > 0 {
			counters = map[string]int{"flops": int(ceiling.FLOPs)}
		}
		runs.Processes = append(runs.Processes, analysis.Process{
			Profile:  analysis.Profile{"case": ceiling.Name},
			Calls:    newCalls(ceiling.Times),
			Counters: counters,
			Setup:    analysis.Setup{Tool: source, Timed: ceiling.Name, Hardware: opened.Hardware, Device: opened.Kind},
		})
	}
	return runs, nil
}
