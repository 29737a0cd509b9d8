package cuda

import (
	"fmt"

	"github.com/decodelab/decodelab/backends/gpu/driver"
	"github.com/decodelab/decodelab/backends/gpu/internal/native"
)

// blasWorkspaceBytes is what NVIDIA recommends for Hopper. Without one of ours, cuBLAS
// would allocate inside each graph.
const blasWorkspaceBytes = 32 << 20

type blas struct {
	api          blasAPI
	major, minor int32
	// These are created at the first GEMM, since they are slow to create and large.
	handle    handle
	workspace driver.Buffer
}

// findBLAS returns nil if no cuBLAS supports the driver and the GPU.
func findBLAS(driverMajor, target int) *blas {
	for path := range listLibraryPaths("cublas", driverMajor) {
		b := new(blas)
		if native.Bind(path, &b.api) != nil || b.api.Property(propertyMajor, &b.major) != 0 ||
			b.api.Property(propertyMinor, &b.minor) != 0 {
			continue
		}
		if target >= 75 || target >= 70 && b.major < 13 { // the GPU has tensor cores, and this version supports it
			return b
		}
	}
	return nil
}

func (b *blas) String() string {
	if b == nil {
		return "no cuBLAS"
	}
	return fmt.Sprintf("cuBLAS %d.%d", b.major, b.minor)
}

func (d *device) initializeBLAS() (err error) {
	b := d.blas
	if b.handle == 0 {
		var created handle
		if err := checkBLAS(b.api.Create(&created)); err != nil {
			return err
		}
		b.handle = created
	}
	if err := checkBLAS(b.api.SetStream(b.handle, d.stream)); err != nil { // which resets the workspace
		return err
	}
	workspace, err := d.Allocate(blasWorkspaceBytes)
	if err != nil {
		return err
	}
	b.workspace = workspace
	return checkBLAS(b.api.SetWorkspace(b.handle, uintptr(workspace), blasWorkspaceBytes))
}

// launchGEMM computes Weights^T · In, because cuBLAS is column-major.
func (d *device) launchGEMM(gemm *driver.GEMM) error {
	if d.blas.workspace == 0 {
		if err := d.initializeBLAS(); err != nil {
			return err
		}
	}
	inputType := int32(typeF16)
	if gemm.BF16 {
		inputType = typeBF16
	}
	outputType := int32(typeF32)
	if gemm.BF16Output {
		outputType = typeBF16
	}
	alpha, beta := float32(1), float32(0)
	if gemm.Accumulate {
		beta = 1
	}
	m, n, k := int32(gemm.Outputs), int32(gemm.Tokens), int32(gemm.Inputs)
	return checkBLAS(d.blas.api.GEMM(d.blas.handle, blasTransposed, blasNotTransposed, m, n, k,
		&alpha, uintptr(gemm.Weights), inputType, k, uintptr(gemm.In), inputType, k,
		&beta, uintptr(gemm.Out), outputType, m, blasComputeF32, blasDefaultAlgorithm))
}

func checkBLAS(status result) error {
	switch status {
	case 0:
		return nil
	case blasAllocationFailed:
		return driver.ErrOutOfMemory
	}
	return fmt.Errorf("cuBLAS failed with status %d", status)
}
