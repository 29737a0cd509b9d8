package gpu

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/x448/float16"

	"github.com/decodelab/decodelab/backends/gpu/driver"
	"github.com/decodelab/decodelab/backends/quant"
	"github.com/decodelab/decodelab/backends/sampling"
)

// timeCommands runs a plan once, which also records its graph, and then times sampleCount more runs.
func (d *device) timeCommands(ctx context.Context, plan []command, sampleCount int) (times []time.Duration, err error) {
	commands, err := d.compile(ctx, plan)
	if err != nil {
		return nil, err
	}
	err = d.withLock(func() error {
		list, err := d.Prepare(commands)
		if err != nil {
			return err
		}
		times, err = d.timeWork(ctx, list.Enqueue, sampleCount)
		return cmp.Or(err, list.Close())
	})
	return times, err
}

// timeWork runs enqueue once untimed, and then sampleCount times. It requires the device mutex.
func (d *device) timeWork(ctx context.Context, enqueue func() error, sampleCount int) (times []time.Duration, err error) {
	for range 1 + sampleCount {
		start := time.Now()
		if err := cmp.Or(enqueue(), d.Synchronize(), ctx.Err()); err != nil {
			return nil, err
		}
		times = append(times, max(time.Since(start), time.Nanosecond))
	}
	return times[1:], nil
}

// fillRandom writes values in [-1, 1) that every 16-bit format holds exactly.
func fillRandom(values []float32, seed int) {
	for i := range values {
		values[i] = float32(int8(sampling.SplitMix64(uint64(seed)<<32+uint64(i)))) / 128
	}
}

func convertToHalves(values []float32, format quant.DType) []uint16 {
	halves := make([]uint16, len(values))
	for i, value := range values {
		if format == quant.BF16 {
			halves[i] = quant.ToBF16(value)
		} else {
			halves[i] = float16.Fromfloat32(value).Bits()
		}
	}
	return halves
}

// Ceiling is a hardware limit, measured without the engine's kernels.
type Ceiling struct {
	Name  string // "copy", "read" or "matmul"
	Bytes int64  // read and written by one copy or read
	FLOPs int64  // of one matmul
	Times []time.Duration
}

// ceilingRepeats are enqueued together, so that the synchronization is negligible.
const ceilingRepeats = 10

// MeasureCeilings times a device-to-device copy and a read of about that many bytes, and, if the
// device has cuBLAS, a square 16-bit matmul. Each has sampleCount times.
func (b Backend) MeasureCeilings(ctx context.Context, bytes int64, sampleCount int) (ceilings []Ceiling, err error) {
	const (
		wordsPerThread = 4
		blockBytes     = wordsPerThread * defaultBlockSize * wordBytes
		maxMatmulSize  = 8192
	)
	d := b.device
	blockCount := ceilDiv(int(bytes), blockBytes)
	bytes = int64(blockCount) * blockBytes
	var source, target driver.Buffer
	memory := bufferSet{device: d}
	if err := memory.allocateAll(
		"the copy",
		[]allocation{{buffer: &source, bytes: bytes}, {buffer: &target, bytes: bytes}},
	); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, d.withLock(memory.free)) }()
	addCeiling := func(ceiling Ceiling, times []time.Duration) {
		for _, each := range times {
			ceiling.Times = append(ceiling.Times, max(each/ceilingRepeats, time.Nanosecond))
		}
		ceilings = append(ceilings, ceiling)
	}

	err = d.withLock(func() error {
		times, err := d.timeWork(ctx, func() (err error) {
			for range ceilingRepeats {
				err = cmp.Or(err, d.Copy(target, source, bytes))
			}
			return err
		}, sampleCount)
		addCeiling(Ceiling{Name: "copy", Bytes: 2 * bytes}, times)
		return err
	})
	if err != nil {
		return nil, err
	}

	p := &planner{workspace: &workspace{deviceWeights: &deviceWeights{Backend: b}}}
	p.addLaunch(launch{
		name:      "read_bandwidth",
		gridSize:  blockCount,
		blockSize: defaultBlockSize,
		defines:   defines{"WORDS_PER_THREAD": wordsPerThread},
	}, source, target)
	times, err := d.timeCommands(ctx, slices.Repeat(p.commands, ceilingRepeats), sampleCount)
	if err != nil {
		return nil, err
	}
	addCeiling(Ceiling{Name: "read", Bytes: bytes}, times)
	if !d.info.SupportsF16GEMM {
		return ceilings, nil
	}

	size := maxMatmulSize
	for floatBytes(size, size) > bytes {
		size /= 2
	}
	gemm := &driver.GEMM{Weights: source, In: source, Out: target, Outputs: size, Inputs: size, Tokens: size}
	values := make([]float32, size*size)
	fillRandom(values, 0) // tensor cores run faster on zeros
	if err := writeBuffer(d, source, convertToHalves(values, quant.F16)); err != nil {
		return nil, err
	}
	times, err = d.timeCommands(ctx, slices.Repeat([]command{{Command: driver.Command{GEMM: gemm}}}, ceilingRepeats), sampleCount)
	if err != nil {
		return nil, err
	}
	addCeiling(Ceiling{Name: "matmul", FLOPs: 2 * int64(size) * int64(size) * int64(size)}, times)
	return ceilings, nil
}
