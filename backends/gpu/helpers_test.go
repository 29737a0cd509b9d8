package gpu

import (
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/gpu/cuda"
)

var (
	hasCUDA      = flag.Bool("cuda", false, "run the tests that need CUDA, on a GPU or on the emulator")
	isExhaustive = flag.Bool("exhaustive", false, "test every combination, instead of a covering subset")
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertErrorContains(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("got error %v, expected one containing %q", err, expected)
	}
}

// openCUDA opens a new device, with no kernels loaded and no self-test run.
func openCUDA(t *testing.T) Backend {
	if !*hasCUDA {
		t.Skip("needs a GPU or the CUDA emulator; make test runs it on the emulator with -cuda")
	}
	return Backend{device: newDevice(must(cuda.Open(0)), "cuda")}
}

// listArchitectures returns architectures of the given sizes that have every option between them.
func listArchitectures(sizes backends.Architecture) []backends.Architecture {
	sizes.EmbeddingSize = sizes.HiddenSize
	sizes.EmbeddingScale = 1
	sizes.NormEpsilon = 1e-5
	sizes.NumLayers = 1

	gated := sizes
	gated.RMSNorm = true
	gated.GatedMLP = true
	gated.Activation = backends.SiLU
	gated.RopeInvFreq = []float64{1, 0.1}

	biased := sizes
	biased.TieWordEmbeddings = true
	biased.BiasRoles = []backends.Role{backends.QKV, backends.AttentionOut, backends.MLPUp, backends.MLPDown}

	postNorm := sizes
	postNorm.Residual = backends.PostNorm
	postNorm.NoFinalNorm = true
	postNorm.Activation = backends.ReLU
	postNorm.EmbeddingSize = sizes.HiddenSize / 2

	parallel := sizes
	parallel.Residual = backends.ParallelSharedNorm
	parallel.QKNorm = true
	parallel.Activation = backends.GELU
	parallel.RopeInvFreq = []float64{1}

	windowed := gated
	windowed.QKNorm = true
	windowed.Activation = backends.TanhGELU
	windowed.SlidingWindows = []int{7}
	return []backends.Architecture{gated, biased, postNorm, parallel, windowed}
}

func assertEveryKernelUsed[V any](t *testing.T, used map[kernel]V, exceptions ...string) {
	t.Helper()
	for _, file := range must(fs.Glob(kernelFiles, "kernels/*.c")) {
		name := strings.TrimSuffix(path.Base(file), ".c")
		isUsed := slices.ContainsFunc(slices.Collect(maps.Keys(used)), func(k kernel) bool { return k.name == name })
		if !isUsed && !slices.Contains(exceptions, name) {
			t.Errorf("no variant of %s was used", file)
		}
	}
}

func (k kernel) String() string {
	return fmt.Sprint(k.name, strings.Fields(strings.ReplaceAll(k.preamble, "#define", "")))
}
