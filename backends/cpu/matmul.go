package cpu

import "github.com/decodelab/decodelab/backends/cpu/internal/simd"

// epilogue is what a projection does with its result.
type epilogue int

const (
	overwrite  epilogue = iota
	accumulate          // add it to the output
	activate            // apply the activation, or multiply by that of taskArgs.gate
	scatter             // write result i to output taskArgs.outputRows[i]
)

// panelsPerTask is the number of panels that a thread multiplies at a time.
const panelsPerTask = 4

// taskArgs carries the arguments of the running operation to the pool's threads. A
// closure would do the same, with an allocation each time.
type taskArgs struct {
	norm         *norm
	matrix, gate *matrix
	in, out      activations
	tokenCount   int
	epilogue     epilogue
	outputRows   []int
	layer        int

	normalize, quantize, project, cache, attend func(index, thread int)
}

func (d *decoder) bindTasks() {
	d.task.normalize = d.normalizeToken
	d.task.project = d.projectPanels
	d.task.cache = d.ropeAndStoreKV
	d.task.attend = d.attendHead
	d.task.quantize = d.quantizeToken
	d.task.outputRows = make([]int, 0, min(len(d.caches), microBatchSize))
}

// scalarCost is how many vector multiply-adds take as long as normalizing one value.
const scalarCost = 8

// normalize reads the residual stream.
func (d *decoder) normalize(n *norm, out activations) {
	d.task.norm = n
	d.task.out = out
	d.pool.run(d.tokenCount, d.tokenCount*d.arch.HiddenSize*scalarCost, d.task.normalize)
}

func (d *decoder) normalizeToken(token, _ int) {
	d.task.norm.apply(d.kernels, d.task.out.from(token), d.residual.from(token))
}

func (d *decoder) project(m *matrix, in, out activations, count int, epilogue epilogue) {
	s := &d.task
	s.matrix = m
	s.in, s.out = in, out
	s.tokenCount = count
	s.epilogue = epilogue
	if m.dtype.IsQuantized() {
		d.pool.run(count, count*m.inputs*scalarCost, s.quantize)
	}
	d.pool.run((m.panels+panelsPerTask-1)/panelsPerTask, count*m.panels*simd.Lanes*m.depth, s.project)
}

func (d *decoder) quantizeToken(token, _ int) {
	s := &d.task
	d.kernels.QuantizeActivations(d.quantizedInput[token:], s.tokenCount, s.in.from(token)[:s.matrix.inputs])
}

func (d *decoder) projectPanels(task, _ int) {
	s := &d.task
	panel := task * panelsPerTask
	panels := min(panelsPerTask, s.matrix.panels-panel)
	d.matmul(s.matrix, s.out, panel, panels)
	if s.epilogue != activate {
		return
	}
	panelRange := func(a activations, token int) []float32 {
		return a.from(token)[panel*simd.Lanes:][:panels*simd.Lanes]
	}
	if !d.arch.GatedMLP {
		for token := range s.tokenCount {
			d.kernels.Activate(panelRange(s.out, token), d.arch.Activation)
		}
		return
	}
	d.matmul(s.gate, d.gates, panel, panels)
	for token := range s.tokenCount {
		hidden, gates := panelRange(s.out, token), panelRange(d.gates, token)
		d.kernels.Activate(gates, d.arch.Activation)
		d.kernels.Mul(hidden, gates)
	}
}

// matmul applies some of a matrix's panels to the task's input.
func (d *decoder) matmul(m *matrix, out activations, panel, panels int) {
	s := &d.task
	column := panel * simd.Lanes
	args := simd.MatmulArgs{
		W: m.weights[panel*m.panelBytes:], DType: m.dtype, Bias: m.bias[column:],
		AStride: s.in.stride, PanelStride: m.panelBytes, OutStride: out.stride,
		K: m.depth, Panels: panels, Accumulate: s.epilogue == accumulate,
	}
	for first := 0; first < s.tokenCount; first += args.M {
		target := first
		args.M = s.tokenCount
		if s.epilogue == scatter {
			target = s.outputRows[first]
			args.M = countConsecutive(s.outputRows[first:])
		}
		args.A = s.in.from(first)
		args.Out = out.from(target)[column:]
		if m.dtype.IsQuantized() {
			args.QuantizedA = d.quantizedInput[first:]
			args.AStride = s.tokenCount
		}
		d.kernels.Matmul(&args)
	}
}

// countConsecutive counts the leading rows that follow each other without a gap.
func countConsecutive(rows []int) int {
	n := 1
	for n < len(rows) && rows[n] == rows[0]+n {
		n++
	}
	return n
}
