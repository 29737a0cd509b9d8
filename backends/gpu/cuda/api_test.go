package cuda

import (
	"os"
	"path/filepath"
	"testing"
	"unsafe"

	"github.com/decodelab/decodelab/backends/gpu/internal/headertest"
)

// findIncludeFlag finds pip's copies of NVIDIA's headers.
func findIncludeFlag(t *testing.T, wheel string) string {
	found, _ := filepath.Glob(filepath.Join(os.Getenv("VIRTUAL_ENV"), "lib/python3*/site-packages/nvidia", wheel, "include"))
	if len(found) == 0 {
		t.Skipf("the virtual environment has no NVIDIA package %s; make test installs it", wheel)
	}
	return "-I" + found[0]
}

func TestDriverCallsMatchTheHeader(t *testing.T) {
	headertest.Check[baseAPI](t, "cuda.h", nil, findIncludeFlag(t, "cuda_runtime"))
	headertest.Check[deviceAPI](t, "cuda.h", map[string]int{
		"CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT":              attributeSMCount,
		"CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE":                     attributeL2Bytes,
		"CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": attributeMaxSharedBytes,
		"CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES":       functionMaxDynamicSharedBytes,
		"CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT":    functionSharedCarveout,
		"CU_SHAREDMEM_CARVEOUT_MAX_SHARED":                      carveoutMaxShared,
		"CUDA_ERROR_OUT_OF_MEMORY":                              errorOutOfMemory,
		"CUDA_ERROR_STUB_LIBRARY":                               errorStubLibrary,
		"CUDA_ERROR_NO_DEVICE":                                  errorNoDevice,
		"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR":          attributeMajor,
		"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR":          attributeMinor,
		"CU_STREAM_NON_BLOCKING":                                streamNonBlocking,
		"CU_STREAM_CAPTURE_MODE_THREAD_LOCAL":                   captureThreadLocal,
	}, findIncludeFlag(t, "cuda_runtime"))
	var config launchConfig
	var attribute launchAttribute
	headertest.Check[pdlAPI](t, "cuda.h", map[string]int{
		"CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION": launchAttributePDL,
		"sizeof(CUlaunchConfig)":                                int(unsafe.Sizeof(config)),
		"offsetof(CUlaunchConfig, hStream)":                     int(unsafe.Offsetof(config.stream)),
		"sizeof(CUlaunchAttribute)":                             int(unsafe.Sizeof(attribute)),
		"offsetof(CUlaunchAttribute, value)":                    int(unsafe.Offsetof(attribute.value)),
	}, findIncludeFlag(t, "cuda_runtime"))
}

func TestCompilerCallsMatchTheHeader(t *testing.T) {
	headertest.Check[compilerAPI](t, "nvrtc.h", nil, findIncludeFlag(t, "cuda_nvrtc"))
}

// The header of cuBLAS itself comes only with the library, which is 580 MB.
func TestTypesMatchTheHeader(t *testing.T) {
	headertest.Check[struct{}](t, "library_types.h", map[string]int{
		"CUDA_R_32F":    typeF32,
		"CUDA_R_16F":    typeF16,
		"CUDA_R_16BF":   typeBF16,
		"MAJOR_VERSION": propertyMajor,
		"MINOR_VERSION": propertyMinor,
	}, findIncludeFlag(t, "cuda_runtime"))
}

func TestNVMLCallsMatchTheHeader(t *testing.T) {
	headertest.Check[nvmlAPI](t, "nvml.h", nil, findIncludeFlag(t, "nvml_dev"))
}
