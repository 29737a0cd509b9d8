package gpu

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/gpu/driver"
	"github.com/decodelab/decodelab/backends/quant"
	"github.com/decodelab/decodelab/internal/diskcache"
)

// mutatingDevice compiles each kernel after a text replacement, through the cache of the real device.
type mutatingDevice struct {
	driver.Device
	cacheOwner            *device
	software              string // keeps its cached results separate
	original, replacement string
	mutationCount         *int
}

func (d mutatingDevice) Info() driver.Info {
	info := d.Device.Info()
	info.Software = d.software
	return info
}

func (d mutatingDevice) Compile(source string) ([]byte, error) {
	if d.original != "" && strings.Contains(source, d.original) {
		source = strings.ReplaceAll(source, d.original, d.replacement)
		d.cacheOwner.mu.Lock()
		*d.mutationCount++
		d.cacheOwner.mu.Unlock()
	}
	return d.cacheOwner.compileCached(source)
}

// openMutated returns a device that has no cached results, and the messages that it logs.
func openMutated(t *testing.T, original, replacement string) (Backend, *[]string) {
	emulator := openEmulator(t).device
	mutated := mutatingDevice{emulator.Device, emulator, t.TempDir(), original, replacement, new(int)}
	t.Cleanup(func() {
		if original != "" && *mutated.mutationCount == 0 {
			t.Errorf("no kernel contains %q", original)
		}
	})
	messages := new([]string)
	options := Options{Log: func(_ context.Context, message string) { *messages = append(*messages, message) }}
	return Backend{options, newDevice(mutated, "cuda")}, messages
}

// reopen stands for a new process: it keeps only the disk cache.
func reopen(b Backend) Backend { return Backend{b.options, newDevice(b.device.Device, "cuda")} }

func TestEmulatorDefectiveFeatureFallsBack(t *testing.T) {
	const earlyRead = "    wait_for_previous_grid();\n    if (is_padding) return;\n"
	for name, c := range map[string]struct {
		defect, original, replacement string
		enabled, expectedFailure      Feature
	}{
		"matmul":    {defect: "matmul_mma", enabled: TensorMatmul | PDL, expectedFailure: TensorMatmul},
		"attention": {defect: "attention_mma", enabled: TensorAttention, expectedFailure: TensorAttention},
		"cublas":    {defect: "cublas", enabled: CuBLAS, expectedFailure: CuBLAS},
		"pdl":       {defect: "pdl", enabled: CuBLAS | PDL, expectedFailure: PDL},
		"an early read under PDL": {
			original:    earlyRead + "    float x[VECTORS_PER_THREAD][VECTOR_WIDTH];\n    load_normalized(in + first_vector * VECTOR_WIDTH, &weights, reduction, x);\n",
			replacement: "    float x[VECTORS_PER_THREAD][VECTOR_WIDTH];\n    load_normalized(in + first_vector * VECTOR_WIDTH, &weights, reduction, x);\n" + earlyRead,
			enabled:     TensorMatmul | PDL, expectedFailure: PDL,
		},
		"a missing wait for an asynchronous copy": {
			original: "wait_copies<NUM_STAGES - 2>();", replacement: "wait_copies<NUM_STAGES - 1>();",
			enabled: TensorMatmul, expectedFailure: TensorMatmul,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("EMULATOR_DEFECT", c.defect)
			b, messages := openMutated(t, c.original, c.replacement)
			b.options.Disabled = allFeatures &^ c.enabled
			model := must(b.LoadModel(t.Context(), tinyArchitecture, backends.RandomWeights(tinyArchitecture), quant.F16)).(*Model)
			if expected := c.enabled &^ c.expectedFailure; model.Features() != expected {
				t.Errorf("the features are %q, expected %q", model.Features(), expected)
			}
			if len(*messages) != 1 ||
				!strings.Contains((*messages)[0], c.expectedFailure.String()+" is off: it failed its self-test") {
				t.Errorf("the messages are %q", *messages)
			}
			test := newDifferentialTest(b, tinyArchitectureWithPositions(24), quant.F16, 1)
			requireNoError(t, errors.Join(test.runRequests(t.Context(), model), test.close(), model.Close()))

			before := readEmulatorCounts()
			statuses := must(reopen(b).CheckFeatures(t.Context(), quant.F16))
			if !slices.ContainsFunc(statuses, func(s FeatureStatus) bool { return s.Failed }) || readEmulatorCounts() != before {
				t.Errorf("the failure was not cached: %v", statuses)
			}
		})
	}
}

func tinyArchitectureWithPositions(maxPositions int) backends.Architecture {
	arch := tinyArchitecture
	arch.MaxPositions = maxPositions
	return arch
}

func TestEmulatorPlainSelfTest(t *testing.T) {
	b, _ := openMutated(t, "", "")
	t.Setenv("EMULATOR_DEFECT", "graph")
	if err := b.checkPlainKernels(t.Context()); !errors.Is(err, ErrSelfTest) {
		t.Errorf("a defective graph gives %v", err)
	}
	t.Setenv("EMULATOR_DEFECT", "")
	requireNoError(t, reopen(b).checkPlainKernels(t.Context()))
	before := readEmulatorCounts()
	requireNoError(t, reopen(b).checkPlainKernels(t.Context()))
	if readEmulatorCounts() != before {
		t.Error("the self-test ran again")
	}
}

func TestEmulatorCorruptCacheEntryIsRecompiled(t *testing.T) {
	b := openEmulator(t)
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	loadKernel := func() error {
		_, err := reopen(b).MeasureCeilings(t.Context(), 1, 1)
		return err
	}
	requireNoError(t, loadKernel())
	t.Setenv("EMULATOR_FAIL", "nvrtcCompileProgram:1:6")
	requireNoError(t, loadKernel())

	path := must(filepath.Glob(filepath.Join(must(diskcache.Directory(cacheName)), "*")))[0]
	content := must(os.ReadFile(path))
	content[len(content)/2]++
	requireNoError(t, os.WriteFile(path, content, 0o600))
	assertErrorContains(t, loadKernel(), "compiling kernel read_bandwidth")
	requireNoError(t, loadKernel())
}

func TestEmulatorAutotunerRejectsWrongKernelsAndCaches(t *testing.T) {
	b, messages := openMutated(t, "", "")
	var tasks []string
	b.options.StartProgress = func(_ context.Context, task string, _ int64) func(int64) {
		tasks = append(tasks, task)
		return func(int64) {}
	}
	arch := tinyArchitecture
	arch.HiddenSize, arch.EmbeddingSize = 2048, 2048
	arch.VocabSize = minTunedBytes / (2 * arch.HiddenSize) // only the LM head is tuned
	load := func() *Model {
		return must(reopen(b).loadWithFeatures(t.Context(), arch, backends.RandomWeights(arch), quant.F16, TensorMatmul|Autotune))
	}
	t.Setenv("EMULATOR_DEFECT", mmaKernel)
	first := load()
	if choices := first.matmuls[backends.LMHead]; choices.Decode.usesKernel(mmaKernel) || len(*messages) == 0 {
		t.Errorf("with defective tensor cores the choices are %s, and the messages %q", choices, *messages)
	}
	second := load()
	if len(tasks) != 1 || second.LaunchConfigs() != first.LaunchConfigs() {
		t.Errorf("after tasks %q, a second load has %s, and the first %s", tasks, second.LaunchConfigs(), first.LaunchConfigs())
	}
	requireNoError(t, errors.Join(first.Close(), second.Close()))
	if first.AllocatedBytes() != 0 {
		t.Errorf("%d bytes are still allocated", first.AllocatedBytes())
	}
}
