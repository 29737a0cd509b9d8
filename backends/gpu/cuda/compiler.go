package cuda

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/decodelab/decodelab/backends/gpu/internal/native"
)

// Compiler is NVRTC, configured for one GPU architecture. It works without a GPU.
type Compiler struct {
	api          compilerAPI
	major, minor int32
	target       int
}

// FindCompiler finds an NVRTC that supports a target such as 90, and whose binaries a driver for
// that major version of CUDA loads.
func FindCompiler(driverMajor, target int) (*Compiler, error) {
	var rejected *Compiler
	for path := range listLibraryPaths("nvrtc", driverMajor) {
		c := &Compiler{target: target}
		var count int32
		if native.Bind(path, &c.api) != nil || c.api.Version(&c.major, &c.minor) != 0 || c.api.TargetCount(&count) != 0 {
			continue
		}
		targets := make([]int32, count+1)
		if c.api.Targets(&targets[0]) == 0 && slices.Contains(targets, int32(target)) {
			// NVRTC opens this by its bare name, and pip's NVRTC 13 does not search its own directory.
			builtins := fmt.Sprintf("libnvrtc-builtins.so.%d.%d", c.major, c.minor)
			_ = native.Bind(filepath.Join(filepath.Dir(path), builtins), &struct{}{})
			return c, nil
		}
		rejected = c
	}
	problem := fmt.Sprintf("found no NVRTC for CUDA %d or older", driverMajor)
	if rejected != nil {
		problem = fmt.Sprintf("%s does not support sm_%d", rejected, target)
	}
	return nil, fmt.Errorf("%s; %s", problem, adviseCompiler(driverMajor, target))
}

// minNVRTCVersions has the first release for each architecture that CUDA 11.4 lacks. Every other
// architecture after sm_86 came with CUDA 13 or later.
var minNVRTCVersions = map[int]struct{ major, minor int }{
	87: {11, 5}, 89: {11, 8}, 90: {11, 8}, 100: {12, 8}, 101: {12, 8}, 120: {12, 8}, 103: {12, 9}, 121: {12, 9},
}

// adviseCompiler names a pip package that supports both the driver and the GPU.
func adviseCompiler(driverMajor, target int) string {
	const firstCUDA13Target = 75
	required, isKnown := minNVRTCVersions[target]
	if !isKnown && target > 86 {
		required.major = 13
	}
	if required.major > driverMajor {
		return fmt.Sprintf("update NVIDIA's driver to one for CUDA %d or later", required.major)
	}
	requirement := fmt.Sprintf("nvidia-cuda-nvrtc-cu%d", min(driverMajor, 12))
	if driverMajor >= 13 && target >= firstCUDA13Target {
		requirement = fmt.Sprintf("'nvidia-cuda-nvrtc==%d.*'", driverMajor)
	} else if required.major == driverMajor {
		requirement = fmt.Sprintf("'%s>=%d.%d'", requirement, required.major, required.minor)
	}
	return fmt.Sprintf("run pip install --upgrade %s, or set CUDA_HOME to such a toolkit", requirement)
}

func (c *Compiler) String() string { return fmt.Sprintf("NVRTC %d.%d", c.major, c.minor) }

// Compile returns a cubin, since a driver rejects PTX that is newer than itself.
func (c *Compiler) Compile(source string) ([]byte, error) {
	var program handle
	if code := c.api.Create(&program, source, "kernel.cu", 0, nil, nil); code != 0 {
		return nil, fmt.Errorf("%s: %s", c, c.api.ErrorString(code))
	}
	defer c.api.Destroy(&program)

	var pinner runtime.Pinner
	defer pinner.Unpin()
	var options []*byte
	// Only explicit fma calls are fused, so that all variants of a kernel round identically.
	for _, option := range []string{fmt.Sprint("--gpu-architecture=sm_", c.target), "--fmad=false", "--std=c++17"} {
		text := &append([]byte(option), 0)[0]
		pinner.Pin(text)
		options = append(options, text)
	}
	readOutput := func(size func(handle, *uint64) result, read func(handle, *byte) result) []byte {
		var length uint64
		size(program, &length)
		content := make([]byte, length+1)
		read(program, &content[0])
		return content[:length]
	}
	if code := c.api.Compile(program, int32(len(options)), &options[0]); code != 0 {
		return nil, fmt.Errorf("%s: %s\n%s", c, c.api.ErrorString(code), native.String(readOutput(c.api.LogSize, c.api.Log)))
	}
	return readOutput(c.api.BinarySize, c.api.Binary), nil
}
