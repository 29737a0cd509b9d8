package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/cpu"
	"github.com/decodelab/decodelab/backends/gpu"
	"github.com/decodelab/decodelab/backends/gpu/driver"
	"github.com/decodelab/decodelab/backends/gpu/opencl"
	"github.com/decodelab/decodelab/backends/quant"
	"github.com/decodelab/decodelab/backends/reference"
	"github.com/decodelab/decodelab/engine/progress"
)

const maxThreads = 1024

// disabledFeaturesVariable names an environment variable that adds to Config.DisableGPUFeatures.
const disabledFeaturesVariable = "DECODELAB_DISABLE_GPU_FEATURES"

// Device describes an open device.
type Device struct {
	backends.Device
	// FallbackReason says why auto did not choose a GPU that the machine has.
	FallbackReason string
	backend        backends.Backend
}

func (d Device) String() string {
	text := fmt.Sprintf("%s (%s)", d.Kind, d.Hardware)
	if d.Threads > 0 {
		text = fmt.Sprintf("%s (%s, threads: %d)", d.Kind, d.Hardware, d.Threads)
	}
	if d.FallbackReason != "" {
		text += ", since " + d.FallbackReason
	}
	return text
}

// CheckFeatures reports which GPU features a model of that dtype would use, and why. It runs their
// self-tests unless the results are cached. A device that is not a GPU has no features.
func (d Device) CheckFeatures(ctx context.Context, dtype string) ([]gpu.FeatureStatus, error) {
	parsed, err := quant.ParseDType(dtype)
	if backend, isGPU := d.backend.(gpu.Backend); isGPU && err == nil {
		return backend.CheckFeatures(ctx, parsed)
	}
	return nil, err
}

// MeasureCeilings times a GPU's copy and read of that many bytes, and a 16-bit matmul if it has cuBLAS.
func (d Device) MeasureCeilings(ctx context.Context, bytes int64, sampleCount int) ([]gpu.Ceiling, error) {
	backend, isGPU := d.backend.(gpu.Backend)
	switch {
	case !isGPU:
		return nil, fmt.Errorf("device %s is not a GPU; expected cuda or opencl", d)
	case bytes < 1:
		return nil, fmt.Errorf("the size is %d bytes; expected at least 1", bytes)
	case sampleCount < 1:
		return nil, fmt.Errorf("sampleCount is %d; expected at least 1", sampleCount)
	}
	return backend.MeasureCeilings(ctx, bytes, sampleCount)
}

// Joules is the energy that a GPU has used since its driver was loaded. It is known through CUDA,
// from Volta on.
func (d Device) Joules() (joules float64, known bool) {
	if backend, isGPU := d.backend.(gpu.Backend); isGPU {
		return backend.Joules()
	}
	return 0, false
}

// HeldGPUBytes is the memory that this process has allocated on all GPUs.
func HeldGPUBytes() int64 { return gpu.AllocatedBytes() }

// ChoosesDevice reports whether the engine chooses the device.
func (c Config) ChoosesDevice() bool { return c.Device == "" || strings.EqualFold(c.Device, "auto") }

// OpenDevice opens the device that Load would use.
func (c Config) OpenDevice(ctx context.Context) (Device, error) {
	if c.Threads < 0 || c.Threads > maxThreads {
		return Device{}, fmt.Errorf("the thread count is %d; expected 1 to %d", c.Threads, maxThreads)
	}
	disabled, err := gpu.ParseFeatures(c.DisableGPUFeatures + "," + os.Getenv(disabledFeaturesVariable))
	if err != nil {
		return Device{}, err
	}
	if c.ChoosesDevice() {
		return c.openBestDevice(ctx)
	}
	var backend backends.Backend
	kind, indexText, hasIndex := strings.Cut(strings.ToLower(c.Device), ":")
	switch {
	case kind == "cpu" && !hasIndex:
		backend = cpu.New(c.Threads)
	case kind == "reference" && !hasIndex:
		backend = reference.Backend{}
	case kind == string(driver.CUDA) || kind == string(driver.OpenCL):
		index, err := strconv.ParseUint(indexText, 10, 16)
		if hasIndex && err != nil {
			return Device{}, fmt.Errorf("device %q: a GPU is selected by its number, as in %s:1", c.Device, kind)
		}
		backend, err = gpu.Open(ctx, driver.Dialect(kind), int(index), gpu.Options{
			DynamicMask: c.DynamicMask, Disabled: disabled, Log: progress.Log,
			StartProgress: func(ctx context.Context, task string, total int64) func(int64) {
				return progress.Start(ctx, task, total, "")
			},
		})
		if err != nil {
			return Device{}, fmt.Errorf("device %q: %w", c.Device, err)
		}
	default:
		return Device{}, fmt.Errorf("unknown device %q; use auto, cuda, opencl, cpu or reference", c.Device)
	}
	return Device{Device: backend.Device(), backend: backend}, nil
}

// openBestDevice skips a GPU that is not set up, but returns the error of one that fails its self-test.
func (c Config) openBestDevice(ctx context.Context) (Device, error) {
	var reasons []string
	for _, c.Device = range []string{"cuda", "opencl"} {
		if c.Device == "opencl" && !opencl.HasGPU() {
			continue
		}
		device, err := c.OpenDevice(ctx)
		if err == nil || errors.Is(err, gpu.ErrSelfTest) || ctx.Err() != nil {
			device.FallbackReason = strings.Join(reasons, "; ")
			return device, err
		}
		if !errors.Is(err, driver.ErrNoDevice) {
			reasons = append(reasons, err.Error())
		}
	}
	backend := cpu.New(c.Threads)
	return Device{backend.Device(), strings.Join(reasons, "; "), backend}, nil
}

// addGPUDetails completes the description of a model that is on a GPU.
func (i *Info) addGPUDetails(model backends.Model) {
	gpuModel, isGPU := model.(*gpu.Model)
	if !isGPU {
		return
	}
	i.GPUFeatures = cmp.Or(gpuModel.Features().String(), "none")
	i.GPUKernels = fmt.Sprintf("version %s; %s", gpu.KernelVersion(), gpuModel.LaunchConfigs())
	i.LoadTime -= gpuModel.SetupTime()
}
