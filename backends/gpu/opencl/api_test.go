package opencl

import (
	"os"
	"testing"

	"github.com/decodelab/decodelab/backends/gpu/internal/headertest"
)

func TestCallsMatchTheHeader(t *testing.T) {
	if _, err := os.Stat("/usr/include/CL/cl.h"); err != nil {
		t.Skip("OpenCL's header is not installed; make test installs it")
	}
	headertest.Check[library](t, "CL/cl.h", map[string]int{
		"CL_MEM_OBJECT_ALLOCATION_FAILURE": errorAllocation,
		"CL_OUT_OF_HOST_MEMORY":            errorHostMemory,
		"CL_DEVICE_TYPE_CPU":               kindCPU,
		"CL_DEVICE_TYPE_GPU":               kindGPU,
		"CL_DEVICE_TYPE_ALL":               kindAll,
		"CL_DEVICE_TYPE":                   deviceKind,
		"CL_DEVICE_MAX_WORK_GROUP_SIZE":    deviceMaxWorkGroupSize,
		"CL_DEVICE_MAX_MEM_ALLOC_SIZE":     deviceMaxBufferBytes,
		"CL_DEVICE_GLOBAL_MEM_SIZE":        deviceMemory,
		"CL_DEVICE_NAME":                   deviceName,
		"CL_DRIVER_VERSION":                driverVersion,
		"CL_DEVICE_VERSION":                deviceVersion,
		"CL_PROGRAM_BINARY_SIZES":          programBinarySizes,
		"CL_PROGRAM_BINARIES":              programBinaries,
		"CL_PROGRAM_BUILD_LOG":             programBuildLog,
		"CL_MEM_READ_WRITE":                readWrite,
		"CL_TRUE":                          blocking,
	}, "-DCL_TARGET_OPENCL_VERSION=120")
}
