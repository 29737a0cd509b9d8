package bench

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/engine"
	"github.com/decodelab/decodelab/engine/bench/internal/energy"
	"github.com/decodelab/decodelab/engine/bench/internal/hostinfo"
	"github.com/decodelab/decodelab/engine/bench/internal/redact"
	"github.com/decodelab/decodelab/engine/progress"
)

const source = "decodelab"

// Measure times a loaded model in this process. Its calls are not independent
// samples: to compare two configurations, use Paired.
func Measure(ctx context.Context, m *engine.Model, plan Plan) (*analysis.Runs, error) {
	info := m.Info()
	if plan.File != "" || plan.Slurm != nil {
		return nil, errors.New("a plan's File and Slurm are for Sweep and Paired; Save what Measure returns")
	}
	for _, w := range plan.Workloads {
		if w.configure(info.Config) != info.Config {
			return nil, fmt.Errorf("workload {%s} requires a configuration other than the loaded one; use Sweep", w.profile())
		}
	}
	return measureAll(ctx, m, plan, true)
}

func measureAll(ctx context.Context, m *engine.Model, plan Plan, withEnergy bool) (*analysis.Runs, error) {
	plan, err := plan.withDefaults()
	if err != nil {
		return nil, err
	}
	runs := &analysis.Runs{Source: source}
	step := startProgress(ctx, "calls", len(plan.Workloads)*(plan.Warmups+plan.Calls))
	for _, workload := range plan.Workloads {
		request, err := workload.Request(m)
		if err != nil {
			return nil, err
		}
		process := newProcessRecord(m, workload)
		err = timeCalls(ctx, m, request, plan, &process, step)
		if err == nil && withEnergy {
			process.PrefillEnergy, process.DecodeEnergy, err = energy.Measure(ctx, m, request)
		}
		if err != nil {
			return nil, err
		}
		runs.Processes = append(runs.Processes, process)
	}
	return runs, nil
}

func startProgress(ctx context.Context, task string, steps int) (step func()) {
	report := progress.Start(ctx, task, int64(steps), "")
	var done int64
	return func() {
		done++
		report(done)
	}
}

func newProcessRecord(m *engine.Model, workload Workload) analysis.Process {
	info := m.Info()
	machine := hostinfo.Machine()
	machine.Driver = m.Device().Software
	return analysis.Process{
		Profile:     workload.profile(),
		Setup:       newSetup(info).WithRows(workload.PromptTokens, workload.NewTokens),
		Build:       hostinfo.Build(),
		Machine:     machine,
		GPUKernels:  info.GPUKernels,
		LoadSeconds: info.LoadTime.Seconds(),
	}
}

// timeCalls needs no explicit synchronization: a request ends by reading its ids, which
// leaves the device idle.
func timeCalls(
	ctx context.Context, m *engine.Model, request engine.Request, plan Plan, process *analysis.Process, step func(),
) error {
	for i := range plan.Warmups + plan.Calls {
		start := time.Now()
		result, err := m.Generate(ctx, request)
		elapsed := max(time.Since(start), time.Nanosecond)
		if err != nil {
			return err
		}
		var ids [][]int
		for _, row := range result.Rows {
			ids = append(ids, row.IDs)
		}
		digest := analysis.DigestIDs(ids)
		if i > 0 && digest != process.IDs {
			return errors.New("the same request gave different ids, so its calls did not repeat the same work")
		}
		process.IDs = digest
		if i >= plan.Warmups {
			process.Calls = append(process.Calls, newCall(result, elapsed))
		}
		if i == plan.Warmups+plan.Calls-1 {
			c := result.Counters
			process.HostBytes = hostinfo.ResidentBytes()
			process.DeviceBytes = m.Info().Bytes + result.Bytes
			process.Counters = map[string]int{
				"step_bytes": int(m.Info().StepBytes), "forwards": c.Forwards, "chunks": c.Chunks,
				"result_readbacks": c.ResultReadbacks, "id_bytes": c.IDBytes, "logit_bytes": c.LogitBytes,
			}
			if m.Info().Draft != "" {
				process.Counters["drafted"], process.Counters["accepted"] = c.Drafted, c.Accepted
			}
		}
		step()
	}
	return nil
}

func newCall(result *engine.Result, elapsed time.Duration) analysis.Call {
	call := analysis.Call{
		Seconds: elapsed.Seconds(), PrefillSeconds: result.Prefill.Seconds(), DecodeSeconds: result.Decode.Seconds(),
	}
	for _, row := range result.Rows {
		call.DecodeTokens += max(len(row.IDs)-1, 0)
	}
	for i := 1; i < len(result.ChunkTimes); i++ {
		from, to := result.ChunkTimes[i-1], result.ChunkTimes[i]
		chunk := analysis.Chunk{Steps: to.Tokens - from.Tokens, Seconds: (to.Elapsed - from.Elapsed).Seconds()}
		call.Chunks = append(call.Chunks, chunk)
	}
	return call
}

func newSetup(info engine.Info) analysis.Setup {
	s := analysis.Setup{
		Tool: source, Timed: analysis.TimedRequest, Quantization: "none",
		Model: redact.ModelPath(info.Model), Hardware: info.Hardware, Device: info.Device,
		Threads: info.Threads, DType: info.DType,
		Decode: "resident", ChunkCap: info.ChunkCap,
	}
	if strings.HasPrefix(info.DType, "q") {
		s.Quantization = info.DType
	}
	if info.NoWeights {
		s.Weights = "random"
	}
	if info.FixedChunk {
		s.Decode += ", fixed chunk"
	}
	if info.Stepwise {
		s.Decode = "stepwise"
		s.ChunkCap = 0
	}
	if info.Draft != "" {
		s.Decode = fmt.Sprintf("speculative, %d by %s", info.DraftDepth, redact.ModelPath(info.Draft))
		s.ChunkCap = 0
	}
	s.GPUFeatures = info.GPUFeatures
	if info.DynamicMask {
		s.Decode += ", dynamic mask"
	}
	return s
}
