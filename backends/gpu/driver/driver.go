// Package driver is the interface between the GPU back end and CUDA or OpenCL: buffers, kernels and
// launches, on one in-order queue.
package driver

import "errors"

var (
	// ErrOutOfMemory is wrapped by errors that freeing device memory may fix.
	ErrOutOfMemory = errors.New("the device is out of memory")
	// ErrNoDevice is wrapped by the error for a device that this machine does not have.
	ErrNoDevice = errors.New("no such device")
)

// Dialect is the language that a driver compiles.
type Dialect string

// The dialects are also the names of the devices.
const (
	CUDA   Dialect = "cuda"
	OpenCL Dialect = "opencl"
)

// Info describes a device.
type Info struct {
	Dialect  Dialect
	Hardware string
	// Software names the driver, the compiler and the libraries, with their versions.
	Software       string
	IsGPU          bool
	MaxBufferBytes int64

	// The remaining fields are zero on OpenCL.
	SMCount        int
	MaxSharedBytes int // for one block
	L2Bytes        int

	SupportsF16GEMM, SupportsBF16GEMM bool
	HasTensorCores                    bool // those of sm_80, with asynchronous copies
	SupportsPDL                       bool // programmatic dependent launch, in graphs too
}

// Device is an open device. Info and Compile are safe for concurrent use. All other calls, on it or
// on a CommandList, are serialized and follow MakeCurrent on the same locked OS thread.
type Device interface {
	Info() Info
	// Compile returns a binary for Load, which suits every device with the same Info.
	Compile(source string) ([]byte, error)
	MakeCurrent() error

	// Load finds a kernel in a binary. The kernel stays loaded until the process exits.
	Load(binary []byte, name string, attributes KernelAttributes) (Kernel, error)
	Prepare(commands []Command) (CommandList, error)

	// FreeBytes is the memory left, given what this process has allocated.
	FreeBytes(allocatedBytes int64) (int64, error)
	Allocate(bytes int64) (Buffer, error)
	Free(Buffer) error

	// Clear, Copy and Write may only enqueue their work, but Write does not use data after it
	// returns. Read and Synchronize wait for the queue.
	Clear(buffer Buffer, bytes int64) error
	Copy(target, source Buffer, bytes int64) error
	Write(buffer Buffer, offset int64, data []byte) error
	Read(buffer Buffer, offset int64, data []byte) error
	Synchronize() error
}

// EnergyMeter is a Device that may know how much energy it has used. It needs no MakeCurrent.
type EnergyMeter interface {
	Joules() (joules float64, known bool)
}

// Buffer is device memory. Zero is a null pointer.
type Buffer uintptr

// Kernel is a loaded kernel.
type Kernel uintptr

// KernelAttributes are a kernel's shared-memory settings. OpenCL kernels have none.
type KernelAttributes struct {
	DynamicSharedBytes int
	// PrefersShared asks for the largest shared-memory carveout. Kernels can overlap on a
	// multiprocessor only while its carveout stays the same.
	PrefersShared bool
}

// Command is a Launch, or a GEMM if that is set.
type Command struct {
	Launch
	GEMM *GEMM
}

// Launch runs a kernel. Each argument is a Buffer, or an int that fits 32 bits.
type Launch struct {
	Kernel                                  Kernel
	GridSize, BlockSize, DynamicSharedBytes int
	Arguments                               []any
	// UsesPDL lets it start before the previous launch has finished. The kernel then waits itself.
	UsesPDL bool
}

// GEMM computes Out[token][output] = Weights[output] · In[token] with the vendor's BLAS.
type GEMM struct {
	Weights, In, Out        Buffer
	Outputs, Inputs, Tokens int
	BF16                    bool // the format of Weights and In, instead of f16
	BF16Output              bool // the format of Out, instead of float32
	Accumulate              bool // adds to Out
}

// CommandList is a list of commands that is prepared once and enqueued many times.
type CommandList interface {
	Enqueue() error
	// Close requires an empty queue.
	Close() error
}
