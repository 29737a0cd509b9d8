package cuda

import (
	"bytes"
	"debug/elf"
	"strings"
	"testing"
)

// Unlike NVRTC 12, pip's 13 does not find the library of builtins in its own directory.
func TestPipsNVRTC13Compiles(t *testing.T) {
	findIncludeFlag(t, "cu13")
	compiler, err := FindCompiler(13, 90)
	if err != nil {
		t.Fatal(err)
	}
	cubin, err := compiler.Compile(`extern "C" __global__ void nothing() {}`)
	if err != nil || !bytes.HasPrefix(cubin, []byte(elf.ELFMAG)) {
		t.Errorf("%s made %d bytes, and the error %v", compiler, len(cubin), err)
	}
}

// The versions are those of NVIDIA's CUDA release notes.
func TestCompilerAdvice(t *testing.T) {
	for _, c := range []struct {
		driverMajor, target int
		expected            string
	}{
		{11, 86, "nvidia-cuda-nvrtc-cu11,"},
		{11, 89, "'nvidia-cuda-nvrtc-cu11>=11.8'"},
		{12, 90, "nvidia-cuda-nvrtc-cu12,"},
		{12, 120, "'nvidia-cuda-nvrtc-cu12>=12.8'"},
		{12, 110, "driver to one for CUDA 13"},
		{13, 110, "'nvidia-cuda-nvrtc==13.*'"},
		{13, 70, "nvidia-cuda-nvrtc-cu12,"},
	} {
		if advice := adviseCompiler(c.driverMajor, c.target); !strings.Contains(advice, c.expected) {
			t.Errorf("CUDA %d, sm_%d: got %q, expected %q", c.driverMajor, c.target, advice, c.expected)
		}
	}
}
