package gpu

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/gpu/driver"
	"github.com/decodelab/decodelab/backends/gpu/opencl"
	"github.com/decodelab/decodelab/backends/quant"
	"github.com/decodelab/decodelab/backends/sampling"
)

var oclgrindPath = flag.String("oclgrind", "", "the path of liboclgrind-rt-icd.so, to run the kernels under")

// PoCL runs a work-group's items one after another, which hides a missing barrier. Oclgrind does not.
func TestKernelsUnderOclgrind(t *testing.T) {
	if *oclgrindPath == "" {
		t.Skip("takes a minute, and needs Oclgrind; make test runs it with -oclgrind")
	}
	vendorDirectory := t.TempDir()
	logPath := filepath.Join(t.TempDir(), "log")
	requireNoError(t, os.WriteFile(filepath.Join(vendorDirectory, "oclgrind.icd"), []byte(*oclgrindPath), 0o666))
	for name, value := range map[string]string{
		"OCL_ICD_VENDORS": vendorDirectory, "OCLGRIND_LOG": logPath, "OCLGRIND_MAX_ERRORS": "5",
		"OCLGRIND_DATA_RACES": "1", "OCLGRIND_UNIFORM_WRITES": "1", "OCLGRIND_CHECK_API": "1",
	} {
		t.Setenv(name, value)
	}
	b := Backend{device: newDevice(must(opencl.Open(0)), "opencl")}
	if !strings.Contains(b.Device().Hardware, "Oclgrind") {
		t.Fatal("the device is ", b.Device().Hardware)
	}

	// Its limits are the least that OpenCL allows, so this also checks the kernels against those.
	sizes := backends.Architecture{
		VocabSize:        13,
		MaxPositions:     maxShortPromptTokens + 3,
		HiddenSize:       10,
		IntermediateSize: 9,
		NumHeads:         2,
		NumKVHeads:       1,
		HeadDim:          5,
	}
	for i, arch := range listArchitectures(sizes) {
		if i == 0 {
			arch.MaxPositions = kvSplitSize + 2
			arch.NumHeads = 1
		}
		test := newDifferentialTest(b, arch, quant.DType(i), 1)
		test.requests = test.requests[:1]
		requireNoError(t, errors.Join(test.run(t.Context(), 0), test.close()))
	}
	twoPartitions := listArchitectures(sizes)[0]
	twoPartitions.VocabSize = 4100
	model := must(b.LoadModel(t.Context(), twoPartitions, backends.RandomWeights(twoPartitions), quant.F32))
	params := sampling.Params{Temperature: 1, TopK: 4099, TopP: 0.9}
	batch := must(model.NewBatch([]backends.Sequence{{KVCapacity: 1, MaxNewTokens: 1, Sampling: params}}, []int32{0}))
	requireNoError(t, errors.Join(batch.Sample(), batch.Close(), model.Close()))
	must(b.MeasureCeilings(t.Context(), 1, 1))
	assertEveryKernelUsed(t, b.device.kernels, "gemm_epilogue", "matmul_mma", "attention_mma")
	if report := must(os.ReadFile(logPath)); len(report) > 0 {
		t.Fatalf("%s", report)
	}

	// The checker must be able to fail.
	d := b.device
	binary := must(d.Compile("kernel void racy(global int *x) { *x = get_local_id(0); }"))
	racy := driver.Launch{
		Kernel: must(
			d.Load(binary, "racy", driver.KernelAttributes{}),
		),
		GridSize:  1,
		BlockSize: 2,
		Arguments: []any{must(d.Allocate(4))},
	}
	requireNoError(t, errors.Join(must(d.Prepare([]driver.Command{{Launch: racy}})).Enqueue(), d.Synchronize()))
	if report := must(os.ReadFile(logPath)); !strings.Contains(string(report), "data race") {
		t.Errorf("a planted race gives the report %q", report)
	}
}
