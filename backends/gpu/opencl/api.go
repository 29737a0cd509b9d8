package opencl

import (
	"fmt"
	"unsafe"

	"github.com/decodelab/decodelab/backends/gpu/driver"
)

// handle is any of OpenCL's opaque pointers, or a null callback.
type handle uintptr

type result int32

// library is OpenCL 1.2. A test compares it with Khronos's header.
type library struct {
	Platforms     func(capacity uint32, platforms *handle, count *uint32) result                              `c:"clGetPlatformIDs"`
	Devices       func(platform handle, kinds uint64, capacity uint32, devices *handle, count *uint32) result `c:"clGetDeviceIDs"`
	DeviceInfo    func(device handle, key uint32, capacity uint64, value unsafe.Pointer, size *uint64) result `c:"clGetDeviceInfo"`
	CreateContext func(settings handle, n uint32, devices *handle, notify, data handle, code *result) handle  `c:"clCreateContext"`
	CreateQueue   func(context, device handle, settings uint64, code *result) handle                          `c:"clCreateCommandQueue"`
	Flush         func(queue handle) result                                                                   `c:"clFlush"`
	Finish        func(queue handle) result                                                                   `c:"clFinish"`

	FromSource     func(context handle, n uint32, texts **byte, sizes *uint64, code *result) handle                             `c:"clCreateProgramWithSource"`
	FromBinary     func(context handle, n uint32, devices *handle, sizes *uint64, binaries **byte, states, code *result) handle `c:"clCreateProgramWithBinary"`
	Build          func(program handle, n uint32, devices *handle, options string, notify, data handle) result                  `c:"clBuildProgram"`
	BuildInfo      func(program, device handle, key uint32, capacity uint64, value *byte, size *uint64) result                  `c:"clGetProgramBuildInfo"`
	ProgramInfo    func(program handle, key uint32, capacity uint64, value unsafe.Pointer, size *uint64) result                 `c:"clGetProgramInfo"`
	ReleaseProgram func(program handle) result                                                                                  `c:"clReleaseProgram"`
	CreateKernel   func(program handle, name string, code *result) handle                                                       `c:"clCreateKernel"`
	SetArgument    func(kernel handle, index uint32, size uint64, value unsafe.Pointer) result                                  `c:"clSetKernelArg"`
	ReleaseKernel  func(kernel handle) result                                                                                   `c:"clReleaseKernel"`

	CreateBuffer  func(context handle, flags, size uint64, host handle, code *result) handle `c:"clCreateBuffer"`
	ReleaseBuffer func(buffer handle) result                                                 `c:"clReleaseMemObject"`

	// Each of these ends with events, which an in-order queue does not need.
	Launch func(queue, kernel handle, dimensions uint32, offset, global, local *uint64, n uint32, after, event *handle) result `c:"clEnqueueNDRangeKernel"`
	Fill   func(queue, buffer handle, pattern *byte, width, offset, size uint64, n uint32, after, event *handle) result        `c:"clEnqueueFillBuffer"`
	Copy   func(queue, from, to handle, fromOffset, toOffset, size uint64, n uint32, after, event *handle) result              `c:"clEnqueueCopyBuffer"`
	Write  func(queue, buffer handle, block uint32, offset, size uint64, data *byte, n uint32, after, event *handle) result    `c:"clEnqueueWriteBuffer"`
	Read   func(queue, buffer handle, block uint32, offset, size uint64, data *byte, n uint32, after, event *handle) result    `c:"clEnqueueReadBuffer"`
}

const (
	errorAllocation = -4
	errorHostMemory = -6

	kindCPU = 1 << 1
	kindGPU = 1 << 2
	kindAll = 0xffffffff

	deviceKind             = 0x1000
	deviceMaxWorkGroupSize = 0x1004
	deviceMaxBufferBytes   = 0x1010
	deviceMemory           = 0x101f
	deviceName             = 0x102b
	driverVersion          = 0x102d
	deviceVersion          = 0x102f

	programBinarySizes = 0x1165
	programBinaries    = 0x1166
	programBuildLog    = 0x1183

	readWrite = 1
	blocking  = 1
)

// check maps out-of-memory codes from any call, because drivers allocate at first use.
func check(operation string, code result) error {
	switch code {
	case 0:
		return nil
	case errorAllocation, errorHostMemory:
		return driver.ErrOutOfMemory
	}
	return fmt.Errorf("OpenCL error %d in %s", code, operation)
}
