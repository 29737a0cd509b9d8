// Package gpu is the back end for CUDA and OpenCL devices. Both run the sources in the kernels
// directory, by the one launch plan of plan.go, through a thin driver each.
//
// A model's shapes are compiled into its kernels. Whatever changes between steps (tokens, positions,
// which sequences have finished) is in device memory, so every step is the same list of launches,
// and CUDA replays it as a graph.
//
// Each optional path is a Feature, which is used only after it passes a self-test on the device
// (selftest.go). An autotuner then chooses each matrix's kernels (autotune.go).
package gpu

import (
	"context"
	"fmt"
	"sync"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/gpu/cuda"
	"github.com/decodelab/decodelab/backends/gpu/driver"
	"github.com/decodelab/decodelab/backends/gpu/opencl"
	"github.com/decodelab/decodelab/backends/quant"
)

// Options configure a Backend. The zero value is valid.
type Options struct {
	// DynamicMask makes each matmul check at run time whether to skip finished sequences, instead of
	// having the answer compiled in.
	DynamicMask bool
	// Disabled has the features that must not be used.
	Disabled Feature
	// StartProgress, if set, is called before the self-test and autotuning, and returns the function
	// that receives the number of completed steps.
	StartProgress func(ctx context.Context, task string, total int64) func(done int64)
	// Log, if set, receives a message for each feature or launch configuration that fails its check.
	Log func(ctx context.Context, message string)
}

// Backend is an open device.
type Backend struct {
	options Options
	device  *device
}

// openDevices are shared by all models, and stay open.
var openDevices = struct {
	sync.Mutex
	byName map[string]*device
}{byName: map[string]*device{}}

// Open opens a device by its index, and runs the self-test of the plain kernels unless they have
// passed it before. The error wraps driver.ErrNoDevice if there is no such device.
func Open(ctx context.Context, dialect driver.Dialect, index int, options Options) (Backend, error) {
	opened, err := openDevice(dialect, index)
	if err != nil {
		return Backend{}, err
	}
	backend := Backend{options, opened}
	return backend, backend.checkPlainKernels(ctx)
}

func openDevice(dialect driver.Dialect, index int) (*device, error) {
	name := string(dialect)
	if index > 0 {
		name += fmt.Sprint(":", index)
	}
	openDevices.Lock()
	defer openDevices.Unlock()
	if d := openDevices.byName[name]; d != nil {
		return d, nil
	}
	open := opencl.Open
	if dialect == driver.CUDA {
		open = cuda.Open
	}
	opened, err := open(index)
	if err != nil {
		return nil, err
	}
	openDevices.byName[name] = newDevice(opened, name)
	return openDevices.byName[name], nil
}

// Device implements backends.Backend.
func (b Backend) Device() backends.Device {
	return backends.Device{Kind: b.device.name, Hardware: b.device.info.Hardware, Software: b.device.info.Software}
}

// AllocatedBytes is the device memory of this process's models, requests and workspace pool.
func (b Backend) AllocatedBytes() int64 { return b.device.allocatedBytes.Load() }

// AllocatedBytes is the sum of Backend.AllocatedBytes over all devices.
func AllocatedBytes() (bytes int64) {
	openDevices.Lock()
	defer openDevices.Unlock()
	for _, d := range openDevices.byName {
		bytes += d.allocatedBytes.Load()
	}
	return bytes
}

// Joules is the energy that the GPU has used so far, if its driver reports it.
func (b Backend) Joules() (joules float64, known bool) {
	if meter, ok := b.device.Device.(driver.EnergyMeter); ok {
		return meter.Joules()
	}
	return 0, false
}

// maxHeadDim keeps attention within 32 KiB of local memory, the least that OpenCL allows.
const maxHeadDim = 512

// CheckMemory implements backends.Backend.
func (b Backend) CheckMemory(arch backends.Architecture, dtype quant.DType) error {
	if arch.HeadDim > maxHeadDim {
		return fmt.Errorf("head_dim %d exceeds the GPU limit of %d; use --device cpu", arch.HeadDim, maxHeadDim)
	}
	var sizes []int64
	for _, upload := range listWeightUploads(arch, dtype) {
		sizes = append(sizes, upload.bytes)
	}
	return b.device.ensureFreeMemory("in "+dtype.String()+" the model", sizes)
}

func (b Backend) startProgress(ctx context.Context, task string, total int) (report func(done int64)) {
	if b.options.StartProgress == nil {
		return func(int64) {}
	}
	return b.options.StartProgress(ctx, task, int64(total))
}

func (b Backend) logf(ctx context.Context, format string, arguments ...any) {
	if b.options.Log != nil {
		b.options.Log(ctx, fmt.Sprintf(format, arguments...))
	}
}
