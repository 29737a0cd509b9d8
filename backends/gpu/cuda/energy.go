package cuda

import (
	"sync"

	"github.com/decodelab/decodelab/backends/gpu/internal/native"
)

// loadNVML returns nil without NVML, as in a container that was given only CUDA.
var loadNVML = sync.OnceValue(func() *nvmlAPI {
	api := new(nvmlAPI)
	if native.Bind("libnvidia-ml.so.1", api) != nil || api.Init() != 0 {
		return nil
	}
	return api
})

// Joules finds the GPU by its PCI address, since NVML and CUDA may number GPUs differently.
func (d *device) Joules() (joules float64, known bool) {
	nvml := loadNVML()
	address := make([]byte, 32)
	if nvml == nil || d.api.DeviceAddress(&address[0], int32(len(address)), d.id) != 0 {
		return 0, false
	}
	var nvmlDevice handle
	var millijoules uint64
	known = nvml.Device(native.String(address), &nvmlDevice) == 0 && nvml.Energy(nvmlDevice, &millijoules) == 0
	return float64(millijoules) / 1e3, known
}
