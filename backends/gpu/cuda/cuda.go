// Package cuda drives NVIDIA GPUs. It loads the driver, NVRTC and cuBLAS when a GPU is opened, so it
// builds without cgo or a CUDA toolkit.
package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"

	"github.com/decodelab/decodelab/backends/gpu/driver"
	"github.com/decodelab/decodelab/backends/gpu/internal/native"
)

const (
	driverLibrary = "libcuda.so.1"
	// minDriverVersion introduced cuGraphInstantiateWithFlags.
	minDriverVersion = 11040
	// minPDLDriverVersion is the first whose graphs keep the PDL attribute.
	minPDLDriverVersion = 12030
)

func formatVersion(version int32) string { return fmt.Sprintf("%d.%d", version/1000, version%1000/10) }

var loadDriver = sync.OnceValues(bindDriver)

// bindDriver checks the version before it binds the newer functions, so that an old driver is
// reported as old and not as missing.
func bindDriver() (*driverAPI, error) {
	api := new(driverAPI)
	if err := native.Bind(driverLibrary, &api.baseAPI); err != nil {
		return nil, fmt.Errorf("%w: NVIDIA's driver did not load (%w); install it, or start the container with --gpus all",
			driver.ErrNoDevice, err)
	}
	code := api.Init(0)
	if code == errorNoDevice || code == errorStubLibrary {
		return nil, fmt.Errorf("%w: NVIDIA's driver finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES", driver.ErrNoDevice)
	}
	if err := api.check("initializing the driver", cmp.Or(code, api.Version(&api.version))); err != nil {
		return nil, err
	}
	if api.version < minDriverVersion {
		return nil, fmt.Errorf("NVIDIA's driver supports CUDA %s, and %s or later is required; update it to release 470 or later",
			formatVersion(api.version), formatVersion(minDriverVersion))
	}
	return api, native.Bind(driverLibrary, &api.deviceAPI)
}

type device struct {
	api             *driverAPI
	pdl             pdlAPI
	info            driver.Info
	compiler        *Compiler
	blas            *blas // nil if there is no cuBLAS
	id              int32
	context, stream handle
}

// Open opens a GPU by its CUDA index. It stays open until the process exits.
func Open(index int) (driver.Device, error) {
	api, err := loadDriver()
	if err != nil {
		return nil, err
	}
	var count int32
	if err := api.check("counting GPUs", api.DeviceCount(&count)); err != nil {
		return nil, err
	}
	if index >= int(count) {
		return nil, fmt.Errorf("%w: NVIDIA's driver finds %d GPUs, numbered from 0", driver.ErrNoDevice, count)
	}
	d := &device{api: api}
	name := make([]byte, 256)
	code := cmp.Or(api.Device(&d.id, int32(index)), api.DeviceName(&name[0], int32(len(name)), d.id))
	readAttribute := func(attribute int32) int {
		var value int32
		code = cmp.Or(code, api.DeviceAttribute(&value, attribute, d.id))
		return int(value)
	}
	target := 10*readAttribute(attributeMajor) + readAttribute(attributeMinor)
	d.info = driver.Info{
		Dialect: driver.CUDA, Hardware: native.String(name), IsGPU: true, MaxBufferBytes: math.MaxInt64,
		SMCount: readAttribute(attributeSMCount), MaxSharedBytes: readAttribute(attributeMaxSharedBytes),
		L2Bytes: readAttribute(attributeL2Bytes), HasTensorCores: target >= 80,
	}
	if err := api.check("querying the GPU", code); err != nil {
		return nil, err
	}

	driverMajor := int(api.version / 1000)
	d.compiler, err = FindCompiler(driverMajor, target)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.info.Hardware, err)
	}
	d.blas = findBLAS(driverMajor, target)
	d.info.Software = fmt.Sprintf("sm_%d, CUDA %s, %s, %s", target, formatVersion(api.version), d.compiler, d.blas)
	d.info.SupportsF16GEMM = d.blas != nil
	d.info.SupportsBF16GEMM = d.blas != nil && target >= 80
	d.info.SupportsPDL = target >= 90 && api.version >= minPDLDriverVersion && native.Bind(driverLibrary, &d.pdl) == nil

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := api.check("opening the GPU", api.RetainContext(&d.context, d.id)); err != nil {
		return nil, err
	}
	return d, errors.Join(d.MakeCurrent(), api.check("creating a stream", api.CreateStream(&d.stream, streamNonBlocking)))
}

func (d *device) Info() driver.Info { return d.info }

func (d *device) Compile(source string) ([]byte, error) { return d.compiler.Compile(source) }

// MakeCurrent is needed because a context belongs to an OS thread, and goroutines migrate.
func (d *device) MakeCurrent() error {
	return d.api.check("setting the context", d.api.SetContext(d.context))
}

func (d *device) Load(binary []byte, name string, attributes driver.KernelAttributes) (driver.Kernel, error) {
	var module, function handle
	code := d.api.LoadModule(&module, &binary[0])
	if code == 0 {
		code = d.api.Function(&function, module, name)
	}
	if code == 0 && attributes.DynamicSharedBytes > 0 {
		code = d.api.SetFunctionAttribute(function, functionMaxDynamicSharedBytes, int32(attributes.DynamicSharedBytes))
	}
	if code == 0 && attributes.PrefersShared {
		code = d.api.SetFunctionAttribute(function, functionSharedCarveout, carveoutMaxShared)
	}
	return driver.Kernel(function), d.api.check("loading "+name, code)
}

func (d *device) FreeBytes(int64) (int64, error) {
	var free, total uint64
	err := d.api.check("querying the free memory", d.api.MemoryInfo(&free, &total))
	return int64(free), err
}

func (d *device) Allocate(bytes int64) (driver.Buffer, error) {
	var address uint64
	err := d.api.check("allocating", d.api.Allocate(&address, uint64(bytes)))
	return driver.Buffer(address), err
}

func (d *device) Free(buffer driver.Buffer) error {
	return d.api.check("freeing", d.api.Free(uint64(buffer)))
}

func (d *device) Clear(buffer driver.Buffer, bytes int64) error {
	return d.api.check("clearing", d.api.Fill(uint64(buffer), 0, uint64(bytes), d.stream))
}

func (d *device) Copy(target, source driver.Buffer, bytes int64) error {
	return d.api.check("copying", d.api.Copy(uint64(target), uint64(source), uint64(bytes), d.stream))
}

// Write need not synchronize: the driver stages pageable memory before it returns.
func (d *device) Write(buffer driver.Buffer, offset int64, data []byte) error {
	return d.api.check("writing", d.api.Write(uint64(buffer)+uint64(offset), &data[0], uint64(len(data)), d.stream))
}

func (d *device) Read(buffer driver.Buffer, offset int64, data []byte) error {
	defer runtime.KeepAlive(data)
	code := d.api.Read(&data[0], uint64(buffer)+uint64(offset), uint64(len(data)), d.stream)
	if err := d.api.check("reading", code); err != nil {
		return err
	}
	return d.Synchronize()
}

func (d *device) Synchronize() error {
	return d.api.check("synchronizing", d.api.Synchronize(d.stream))
}
