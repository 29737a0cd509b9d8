package cuda

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/decodelab/decodelab/backends/gpu/driver"
)

// handle is any of CUDA's opaque pointers.
type handle uintptr

type result int32

// driverAPI is libcuda. Tests compare each table of functions with NVIDIA's headers.
type driverAPI struct {
	baseAPI
	deviceAPI
	version int32
}

// baseAPI is in every driver.
type baseAPI struct {
	Init        func(flags uint32) result             `c:"cuInit"`
	Version     func(version *int32) result           `c:"cuDriverGetVersion"`
	ErrorString func(code result, text **byte) result `c:"cuGetErrorString"`
}

// deviceAPI is in drivers from minDriverVersion on.
type deviceAPI struct {
	DeviceCount      func(count *int32) result                                   `c:"cuDeviceGetCount"`
	Device           func(device *int32, ordinal int32) result                   `c:"cuDeviceGet"`
	DeviceName       func(name *byte, length, device int32) result               `c:"cuDeviceGetName"`
	DeviceAddress    func(address *byte, length, device int32) result            `c:"cuDeviceGetPCIBusId"`
	DeviceAttribute  func(value *int32, attribute, device int32) result          `c:"cuDeviceGetAttribute"`
	RetainContext    func(context *handle, device int32) result                  `c:"cuDevicePrimaryCtxRetain"`
	SetContext       func(context handle) result                                 `c:"cuCtxSetCurrent"`
	CreateStream     func(stream *handle, flags uint32) result                   `c:"cuStreamCreate"`
	Synchronize      func(stream handle) result                                  `c:"cuStreamSynchronize"`
	MemoryInfo       func(free, total *uint64) result                            `c:"cuMemGetInfo_v2"`
	Allocate         func(address *uint64, bytes uint64) result                  `c:"cuMemAlloc_v2"`
	Free             func(address uint64) result                                 `c:"cuMemFree_v2"`
	Fill             func(to uint64, v uint8, n uint64, on handle) result        `c:"cuMemsetD8Async"`
	Copy             func(to, from, n uint64, on handle) result                  `c:"cuMemcpyDtoDAsync_v2"`
	Write            func(to uint64, from *byte, n uint64, on handle) result     `c:"cuMemcpyHtoDAsync_v2"`
	Read             func(to *byte, from, n uint64, on handle) result            `c:"cuMemcpyDtoHAsync_v2"`
	LoadModule       func(module *handle, image *byte) result                    `c:"cuModuleLoadData"`
	Function         func(function *handle, module handle, name string) result   `c:"cuModuleGetFunction"`
	BeginCapture     func(stream handle, mode int32) result                      `c:"cuStreamBeginCapture_v2"`
	EndCapture       func(stream handle, graph *handle) result                   `c:"cuStreamEndCapture"`
	Instantiate      func(executable *handle, graph handle, flags uint64) result `c:"cuGraphInstantiateWithFlags"`
	LaunchGraph      func(executable, stream handle) result                      `c:"cuGraphLaunch"`
	DestroyGraph     func(graph handle) result                                   `c:"cuGraphDestroy"`
	DestroyGraphExec func(executable handle) result                              `c:"cuGraphExecDestroy"`

	SetFunctionAttribute func(function handle, attribute, value int32) result `c:"cuFuncSetAttribute"`

	Launch func(function handle, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes uint32,
		stream handle, parameters, extra *unsafe.Pointer) result `c:"cuLaunchKernel"`
}

// pdlAPI is in drivers from minPDLDriverVersion on.
type pdlAPI struct {
	Launch func(config unsafe.Pointer, function handle, parameters, extra *unsafe.Pointer) result `c:"cuLaunchKernelEx"`
}

// launchConfig is CUlaunchConfig.
type launchConfig struct {
	grid, block    [3]uint32
	sharedBytes    uint32
	stream         handle
	attributes     *launchAttribute
	attributeCount uint32
}

// launchAttribute is CUlaunchAttribute.
type launchAttribute struct {
	id, _, value int32
	_            [60]byte
}

type compilerAPI struct {
	Version     func(major, minor *int32) result                         `c:"nvrtcVersion"`
	TargetCount func(count *int32) result                                `c:"nvrtcGetNumSupportedArchs"`
	Targets     func(targets *int32) result                              `c:"nvrtcGetSupportedArchs"`
	ErrorString func(code result) string                                 `c:"nvrtcGetErrorString"`
	Compile     func(program handle, count int32, options **byte) result `c:"nvrtcCompileProgram"`
	LogSize     func(program handle, size *uint64) result                `c:"nvrtcGetProgramLogSize"`
	Log         func(program handle, log *byte) result                   `c:"nvrtcGetProgramLog"`
	BinarySize  func(program handle, size *uint64) result                `c:"nvrtcGetCUBINSize"`
	Binary      func(program handle, cubin *byte) result                 `c:"nvrtcGetCUBIN"`
	Destroy     func(program *handle) result                             `c:"nvrtcDestroyProgram"`

	Create func(program *handle, source, name string, headerCount int32, headers, names **byte) result `c:"nvrtcCreateProgram"`
}

type blasAPI struct {
	Property     func(property int32, value *int32) result                 `c:"cublasGetProperty"`
	Create       func(blas *handle) result                                 `c:"cublasCreate_v2"`
	SetStream    func(blas, stream handle) result                          `c:"cublasSetStream_v2"`
	SetWorkspace func(blas handle, workspace uintptr, bytes uint64) result `c:"cublasSetWorkspace_v2"`

	GEMM func(blas handle, transposeA, transposeB, m, n, k int32, alpha *float32, a uintptr, typeA, strideA int32,
		b uintptr, typeB, strideB int32, beta *float32, c uintptr, typeC, strideC, compute, algorithm int32) result `c:"cublasGemmEx"`
}

// nvmlAPI is NVML.
type nvmlAPI struct {
	Init   func() result                                   `c:"nvmlInit_v2"`
	Device func(address string, device *handle) result     `c:"nvmlDeviceGetHandleByPciBusId_v2"`
	Energy func(device handle, millijoules *uint64) result `c:"nvmlDeviceGetTotalEnergyConsumption"`
}

const (
	errorOutOfMemory = 2
	errorStubLibrary = 34
	errorNoDevice    = 100

	attributeSMCount        = 16
	attributeL2Bytes        = 38
	attributeMaxSharedBytes = 97
	attributeMajor          = 75
	attributeMinor          = 76
	streamNonBlocking       = 1
	captureThreadLocal      = 1
	launchAttributePDL      = 6

	functionMaxDynamicSharedBytes = 8
	functionSharedCarveout        = 9
	carveoutMaxShared             = 100

	blasAllocationFailed = 3
	blasNotTransposed    = 0
	blasTransposed       = 1
	blasComputeF32       = 68
	blasDefaultAlgorithm = -1
	typeF32              = 0
	typeF16              = 2
	typeBF16             = 14
	propertyMajor        = 0
	propertyMinor        = 1
)

func (api *driverAPI) check(operation string, code result) error {
	if code == 0 {
		return nil
	}
	if code == errorOutOfMemory {
		return driver.ErrOutOfMemory
	}
	var text *byte
	api.ErrorString(code, &text)
	return fmt.Errorf("CUDA error %d in %s: %s", code, operation, unix.BytePtrToString(text))
}
