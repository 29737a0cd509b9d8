package gpu

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/gpu/driver"
	"github.com/decodelab/decodelab/backends/quant"
)

// matmulHarness runs one of a model's matmuls alone, with its norm, on random input.
type matmulHarness struct {
	*workspace
	role backends.Role
	// input is float32. halfInput has the same values in the operand format of tensor cores.
	input, halfInput, output driver.Buffer
}

func (w *deviceWeights) newMatmulHarness(role backends.Role, spaces ...searchSpace) (*matmulHarness, error) {
	h := &matmulHarness{workspace: w.newWorkspace(workspaceKey{}), role: role}
	m := w.layout(role)
	slotCount := 0
	var partialBytes, arrivalBytes int64
	for _, space := range spaces {
		for _, order := range space.orders {
			for class, configs := range order {
				slotCount = max(slotCount, space.classes[class])
				for _, config := range configs {
					partials, arrivals := config.splitKBytes(m, space.classes[class])
					partialBytes = max(partialBytes, partials)
					arrivalBytes = max(arrivalBytes, arrivals)
				}
			}
		}
	}
	inputBytes := floatBytes(slotCount, m.inputCount)
	err := h.scratch.allocateAll("autotuning", []allocation{
		{buffer: &h.promptTokens, bytes: tokenBytes * int64(slotCount)}, // zeros are active tokens
		{buffer: &h.input, bytes: inputBytes},
		{buffer: &h.halfInput, bytes: inputBytes / 2},
		{buffer: &h.gemmInput, bytes: inputBytes},
		{buffer: &h.output, bytes: floatBytes(slotCount, m.outputCount())},
		{buffer: &h.splitPartials, bytes: partialBytes},
		{buffer: &h.splitArrivals, bytes: arrivalBytes},
	})
	if err != nil {
		return nil, err
	}
	values := make([]float32, inputBytes/4)
	for slot, row := range slices.Collect(slices.Chunk(values, padToVector(m.inputCount))) {
		fillRandom(row[:m.inputCount], slot)
	}
	halves := convertToHalves(values, matmulConfig{Kernel: mmaKernel}.operandFormat(m))
	if err := errors.Join(writeBuffer(w.device, h.input, values), writeBuffer(w.device, h.halfInput, halves)); err != nil {
		return nil, errors.Join(err, h.close())
	}
	return h, nil
}

func (h *matmulHarness) close() error { return h.device.withLock(h.scratch.free) }

// planLaunches runs the matmul that many times, cycling through the layers.
func (h *matmulHarness) planLaunches(kind passKind, tokenCount int, config matmulConfig, launchCount int) []command {
	p := &planner{workspace: h.workspace, kind: kind, tokens: h.promptTokens, tokenCount: tokenCount}
	m := matmul{matrixLayout: h.layout(h.role), config: config, in: h.input, normBlockSize: defaultBlockSize}
	m.epilogue = newStoreEpilogue(h.output).forMatrix(m.matrixLayout, 0)
	if norm := h.findInputNorm(h.role); norm != nil {
		m.norm = h.buffers[*norm]
	} else if format := config.operandFormat(m.matrixLayout); format != quant.F32 {
		m.in = h.halfInput
		m.inputFormat = format
	}
	for i := range launchCount {
		layer := 0
		if h.role.InLayer() {
			layer = i % h.arch.NumLayers
		}
		m.weights = h.weightBuffer(h.role, layer)
		p.addMatmul(m)
	}
	return p.commands
}

// computeOutput returns the outputs of the first and the last token, for the first layer.
func (h *matmulHarness) computeOutput(
	ctx context.Context,
	kind passKind,
	tokenCount int,
	config matmulConfig,
) ([]float32, error) {
	outputCount := h.layout(h.role).outputCount()
	err := h.device.withLock(func() error { return h.device.Clear(h.output, floatBytes(tokenCount, outputCount)) })
	if err != nil {
		return nil, err
	}
	if _, err := h.device.timeCommands(ctx, h.planLaunches(kind, tokenCount, config, 1), 0); err != nil {
		return nil, err
	}
	output := make([]float32, 2*outputCount)
	return output, errors.Join(
		readBuffer(h.device, h.output, 0, output[:outputCount]),
		readBuffer(h.device, h.output, floatBytes(tokenCount-1, outputCount), output[outputCount:]))
}

// chooseLaunchCount reads several times the size of L2, so that the weights come from memory.
func (h *matmulHarness) chooseLaunchCount() int {
	const assumedL2Bytes, maxLaunchCount = 50 << 20, 48
	count := int(5 * int64(cmp.Or(h.device.info.L2Bytes, assumedL2Bytes)) / h.layout(h.role).bytes())
	if h.role.InLayer() { // consecutive launches overlap, which a few of them would not show
		count = max(count, min(h.arch.NumLayers, 8))
	}
	return max(2, min(count, maxLaunchCount))
}

// timeTrials checks each trial against its plain kernel, and times those that match.
func (h *matmulHarness) timeTrials(ctx context.Context, trials []*trial) error {
	const (
		sampleCount    = 3
		warmupDuration = 100 * time.Millisecond
		// tolerance is on the relative L2 error. It allows for bf16 activations.
		tolerance = 0.02
	)
	var kernels []command
	for _, t := range trials {
		kernels = append(kernels, h.planLaunches(t.kind, t.tokenCount, t.config, 1)...)
		kernels = append(kernels, h.planLaunches(t.kind, t.tokenCount, t.plain, 1)...)
	}
	if _, err := h.device.compile(ctx, kernels); err != nil { // all at once, to use every core
		return err
	}
	launchCount := h.chooseLaunchCount()
	// The GPU has been idle during compilation, and its clocks must rise before the first trial.
	warmup := h.planLaunches(trials[0].kind, trials[0].tokenCount, trials[0].plain, launchCount)
	for start := time.Now(); time.Since(start) < warmupDuration; {
		if _, err := h.device.timeCommands(ctx, warmup, sampleCount); err != nil {
			return err
		}
	}
	expectedByTokens := map[int][]float32{}
	for _, t := range trials {
		if expectedByTokens[t.tokenCount] == nil {
			expected, err := h.computeOutput(ctx, t.kind, t.tokenCount, t.plain)
			if err != nil {
				return err
			}
			expectedByTokens[t.tokenCount] = expected
		}
		actual, err := h.computeOutput(ctx, t.kind, t.tokenCount, t.config)
		if err != nil {
			return err
		}
		if relativeError := computeRelativeError(actual, expectedByTokens[t.tokenCount]); relativeError > tolerance {
			h.logf(ctx, "%s is not used for %s at %d tokens: its relative error against the plain kernel is %.3g",
				t.config, matmulNames[h.role], t.tokenCount, relativeError)
			t.seconds = math.Inf(1)
			continue
		}
		times, err := h.device.timeCommands(ctx, h.planLaunches(t.kind, t.tokenCount, t.config, launchCount), sampleCount)
		if err != nil {
			return err
		}
		t.seconds = slices.Min(times).Seconds() / float64(launchCount)
	}
	return nil
}

// computeRelativeError is +Inf if only actual is non-finite, and NaN if expected is non-finite or zero.
func computeRelativeError(actual, expected []float32) float64 {
	var errorSquares, expectedSquares float64
	for i, value := range expected {
		difference := float64(actual[i]) - float64(value)
		errorSquares += difference * difference
		expectedSquares += float64(value) * float64(value)
	}
	if math.IsNaN(errorSquares) {
		errorSquares = math.Inf(1)
	}
	return math.Sqrt(errorSquares / expectedSquares)
}
