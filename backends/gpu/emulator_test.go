package gpu

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/gpu/driver"
	"github.com/decodelab/decodelab/backends/gpu/internal/native"
	"github.com/decodelab/decodelab/backends/quant"
)

func openEmulator(t *testing.T) Backend {
	b := openCUDA(t)
	if !strings.Contains(b.device.info.Hardware, "emulator") {
		t.Skip("needs the CUDA emulator's fault injection, which a GPU lacks")
	}
	return b
}

type emulatorCounts struct{ allocatedBytes, graphs, replays uint64 }

func readEmulatorCounts() (counts emulatorCounts) {
	var library struct {
		GetCounts func(*emulatorCounts) `c:"emulator_get_counts"`
	}
	must(0, native.Bind("libcuda.so.1", &library))
	library.GetCounts(&counts)
	return counts
}

var tinyArchitecture = listArchitectures(backends.Architecture{
	VocabSize: 20, MaxPositions: 1 << 26, HiddenSize: 8, IntermediateSize: 8, NumHeads: 1, NumKVHeads: 1, HeadDim: 8,
})[0]

func loadWithoutSelfTest(b Backend, arch backends.Architecture) (*Model, error) {
	return b.loadWithFeatures(context.Background(), arch, backends.RandomWeights(arch), quant.F16, allFeatures&^Autotune)
}

// runRequest has a prompt for cuBLAS, and enough steps to replay a graph.
func runRequest(model *Model, kvCapacity int) (ids []int32, err error) {
	batch, err := model.NewBatch([]backends.Sequence{{KVCapacity: kvCapacity, MaxNewTokens: 4}}, nil)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, batch.Close()) }()
	if err := batch.Forward(context.Background(), [][]int32{make([]int32, maxShortPromptTokens+1)}); err != nil {
		return nil, err
	}
	if err := batch.Sample(); err != nil {
		return nil, err
	}
	if err := batch.DecodeSteps(context.Background(), 3); err != nil {
		return nil, err
	}
	sequences, err := batch.IDs([]int{0})
	return slices.Concat(sequences...), err
}

func TestEmulatorFailuresLeakNothing(t *testing.T) {
	b := openEmulator(t)
	loadAndRun := func() (ids []int32, err error) {
		model, err := loadWithoutSelfTest(b, tinyArchitecture)
		if err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, model.Close()) }()
		return runRequest(model, 32)
	}
	expected := must(loadAndRun())
	before := readEmulatorCounts()
	for _, call := range []string{
		"cuMemAlloc_v2", "cuMemGetInfo_v2", "cuMemsetD8Async", "cuMemcpyHtoDAsync_v2", "cuMemcpyDtoHAsync_v2",
		"cuLaunchKernel", "cuLaunchKernelEx", "cublasGemmEx",
		"cuStreamBeginCapture_v2", "cuStreamEndCapture", "cuGraphInstantiateWithFlags", "cuGraphLaunch",
	} {
		for nth := 1; ; nth++ { // until there are no more such calls
			t.Setenv("EMULATOR_FAIL", fmt.Sprintf("%s:%d:2", call, nth))
			ids, err := loadAndRun()
			after := readEmulatorCounts()
			if after.allocatedBytes != before.allocatedBytes || after.graphs != before.graphs || b.AllocatedBytes() != 0 {
				t.Fatalf("a failure of call %d of %s changes the counts from %+v to %+v", nth, call, before, after)
			}
			if err == nil {
				if nth == 1 || !slices.Equal(ids, expected) {
					t.Errorf("after %d failures of %s, the ids are %v, expected %v", nth-1, call, ids, expected)
				}
				break
			}
			if !errors.Is(err, driver.ErrOutOfMemory) && call != "cublasGemmEx" {
				t.Fatalf("a failure of call %d of %s gives %v", nth, call, err)
			}
		}
	}
}

func TestEmulatorOutOfMemory(t *testing.T) {
	b := openEmulator(t)
	model := must(loadWithoutSelfTest(b, tinyArchitecture))
	must(runRequest(model, 32))
	const positions = 1 << 15 // a cache of 1 MiB
	t.Setenv("EMULATOR_MEMORY", fmt.Sprint(readEmulatorCounts().allocatedBytes+3<<20))
	_, err := runRequest(model, 4*positions)
	assertErrorContains(t, err, "the batch needs 0.00")
	for i := range 3 { // each fits only if the pool is evicted
		must(runRequest(model, positions+i*positions/4))
	}
	large := tinyArchitecture
	large.VocabSize = 1 << 20
	assertErrorContains(t, b.CheckMemory(large, quant.F16), "in f16 the model needs 0.0336 GB")
	requireNoError(t, model.Close())

	// Models that are dropped without Close are freed too. Each has 2 MiB.
	large.VocabSize = 1 << 16
	for range 3 {
		must(loadWithoutSelfTest(b, large))
	}
	requireNoError(t, must(loadWithoutSelfTest(b, large)).Close())
	if b.AllocatedBytes() != 0 {
		t.Errorf("%d bytes are still allocated", b.AllocatedBytes())
	}
}

func TestEmulatorPoolIsBoundedAndReplaysGraphs(t *testing.T) {
	b := openEmulator(t)
	arch := tinyArchitecture
	arch.SlidingWindows = []int{32} // so that attention's grid does not grow with the capacity
	model := must(loadWithoutSelfTest(b, arch))
	const bytesPerPosition = 32
	for _, kvCapacity := range []int{32, poolBytes/bytesPerPosition + 1} {
		must(runRequest(model, kvCapacity))
		expected := readEmulatorCounts()
		expected.replays += 6 // the prefill, the logits, one sampling and three steps
		must(runRequest(model, kvCapacity+1))
		if actual := readEmulatorCounts(); actual != expected {
			t.Errorf("capacity %d: a similar request gives the counts %+v, expected %+v", kvCapacity, actual, expected)
		}
	}
	for i := range 3 * poolCapacity {
		must(runRequest(model, 64*(i+1)))
	}
	if len(b.device.pool) != poolCapacity || b.AllocatedBytes() > poolBytes {
		t.Errorf("the pool has %d workspaces and %d bytes", len(b.device.pool), b.AllocatedBytes())
	}
	requireNoError(t, model.Close())
}

func TestEmulatorEnergyIsInJoules(t *testing.T) {
	b := openEmulator(t)
	before, _ := b.Joules()
	if after, known := b.Joules(); !known || after-before != 1.5 {
		t.Errorf("got %g J and then %g J", before, after)
	}
}
