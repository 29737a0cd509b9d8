package opencl

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"github.com/decodelab/decodelab/backends/gpu/driver"
	"github.com/decodelab/decodelab/backends/gpu/internal/native"
)

const installAdvice = "install the GPU's OpenCL driver, or to run on the CPU, pocl-opencl-icd and ocl-icd-libopencl1"

var cl library

// deviceDescription is a device before it is opened.
type deviceDescription struct {
	id                       handle
	info                     driver.Info
	memory, maxWorkGroupSize int64
}

// listDevices lists the devices of all platforms, GPUs first.
var listDevices = sync.OnceValues(func() (all []deviceDescription, err error) {
	name := "libOpenCL.so.1"
	if runtime.GOOS == "darwin" {
		name = "/System/Library/Frameworks/OpenCL.framework/OpenCL"
	}
	if err := native.Bind(name, &cl); err != nil {
		return nil, fmt.Errorf("%w: OpenCL did not load (%w); %s", driver.ErrNoDevice, err, installAdvice)
	}
	// An empty list comes as an error, and one broken platform must not hide the others.
	readHandles := func(get func(capacity uint32, items *handle, count *uint32) result) []handle {
		var count uint32
		items := make([]handle, 64)
		if get(uint32(len(items)), &items[0], &count) != 0 {
			return nil
		}
		return items[:min(int(count), len(items))]
	}
	var others []deviceDescription
	for _, platform := range readHandles(cl.Platforms) {
		for _, id := range readHandles(func(capacity uint32, items *handle, count *uint32) result {
			return cl.Devices(platform, kindAll, capacity, items, count)
		}) {
			if device := queryDevice(id); device.info.IsGPU {
				all = append(all, device)
			} else {
				others = append(others, device)
			}
		}
	}
	return slices.Concat(all, others), nil
})

func queryDevice(id handle) deviceDescription {
	readInteger := func(key uint32) (value int64) {
		cl.DeviceInfo(id, key, 8, unsafe.Pointer(&value), nil)
		return value
	}
	readString := func(key uint32) string {
		value := make([]byte, 1024)
		cl.DeviceInfo(id, key, uint64(len(value)), unsafe.Pointer(&value[0]), nil)
		return native.String(value)
	}
	return deviceDescription{
		id:               id,
		memory:           readInteger(deviceMemory),
		maxWorkGroupSize: readInteger(deviceMaxWorkGroupSize),
		info: driver.Info{
			Dialect:        driver.OpenCL,
			Hardware:       readString(deviceName),
			Software:       readString(deviceVersion) + ", driver " + readString(driverVersion),
			IsGPU:          readInteger(deviceKind)&(kindGPU|kindCPU) == kindGPU, // a simulator claims to be both
			MaxBufferBytes: readInteger(deviceMaxBufferBytes),
		},
	}
}

// gpuNodes are how programs reach GPUs: most, AMD's, NVIDIA's, WSL's, Arm's and Qualcomm's.
var gpuNodes = []string{"/dev/dri", "/dev/kfd", "/dev/nvidiactl", "/dev/dxg", "/dev/mali0", "/dev/kgsl-3d0"}

// HasGPU reports whether device 0 is a GPU.
func HasGPU() bool {
	// Loading a CPU driver takes 40 ms and 60 MB, so check for a device node first.
	exists := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}
	if runtime.GOOS == "linux" && !slices.ContainsFunc(gpuNodes, exists) {
		return false
	}
	all, _ := listDevices()
	return len(all) > 0 && all[0].info.IsGPU
}
