package gpu

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/gpu/driver"
	"github.com/decodelab/decodelab/backends/quant"
	"github.com/decodelab/decodelab/backends/reference"
	"github.com/decodelab/decodelab/backends/sampling"
)

// smallTestArchitecture is large enough for sums across warps, split attention, and sampling in two partitions.
var smallTestArchitecture = backends.Architecture{
	VocabSize: 4100, MaxPositions: kvSplitSize + 4, NumLayers: 2,
	HiddenSize: 24, EmbeddingSize: 24, IntermediateSize: 520, NumHeads: 4, NumKVHeads: 2, HeadDim: 8,
	EmbeddingScale: 1, RopeInvFreq: []float64{1, 0.1, 0.01, 0.001}, RMSNorm: true, NormEpsilon: 1e-5,
	Activation: backends.SiLU, GatedMLP: true,
}

const testDecodeSteps = 2

// differentialTest compares a device with the reference back end, on requests that take every kind
// of pass. Its large batch repeats a few prompts, so the reference stays cheap.
type differentialTest struct {
	backend Backend
	arch    backends.Architecture
	dtype   quant.DType
	prompts [][]int32
	// requests have indexes into prompts. A request with the size of the one before replays its graphs.
	requests [][]int

	oracle         backends.Model
	oracleBatches  map[int]backends.Batch // by prompt, with that prompt in the KV cache
	expectedLogits map[string][]float32   // by prompt and generated tokens
}

func newDifferentialTest(b Backend, arch backends.Architecture, dtype quant.DType, promptCopies int) *differentialTest {
	t := &differentialTest{
		backend: b, arch: arch, dtype: dtype,
		oracleBatches: map[int]backends.Batch{}, expectedLogits: map[string][]float32{},
	}
	for i, length := range []int{arch.MaxPositions - testDecodeSteps, 3, 1, 2, 1} {
		prompt := make([]int32, length)
		for position := range prompt {
			prompt[position] = int32(sampling.SplitMix64(uint64(1000*i+position)) % uint64(arch.VocabSize))
		}
		t.prompts = append(t.prompts, prompt)
	}
	t.requests = [][]int{
		slices.Repeat([]int{0, 1, 2, 3, 4}, promptCopies),
		slices.Repeat([]int{4, 0, 1, 2, 3}, promptCopies),
		{3},
	}
	return t
}

func (t *differentialTest) close() (err error) {
	for _, batch := range t.oracleBatches {
		err = errors.Join(err, batch.Close())
	}
	if t.oracle != nil {
		err = errors.Join(err, t.oracle.Close())
	}
	return err
}

func (t *differentialTest) listSequences(request []int) (sequences []backends.Sequence) {
	for _, prompt := range request {
		sequence := backends.Sequence{KVCapacity: len(t.prompts[prompt]) + testDecodeSteps, MaxNewTokens: testDecodeSteps + 1}
		if prompt == 1 {
			sequence.Sampling = sampling.Params{Temperature: 0.9, TopK: 40, TopP: 0.9, Seed: 1}
		}
		sequences = append(sequences, sequence)
	}
	return sequences
}

func (t *differentialTest) run(ctx context.Context, features Feature) error {
	model, err := t.backend.loadWithFeatures(ctx, t.arch, backends.RandomWeights(t.arch), t.dtype, features)
	if err != nil {
		return err
	}
	return errors.Join(t.runRequests(ctx, model), model.Close())
}

func (t *differentialTest) runRequests(ctx context.Context, model *Model) error {
	// Compiling the decode kernels of all requests together uses more cores.
	var commands []command
	for _, request := range t.requests {
		dryRun := model.newDryRunWorkspace(model.newWorkspaceKey(t.listSequences(request), nil))
		commands = append(commands, dryRun.planPass(pass{kind: decodePass})...)
	}
	if _, err := model.device.compile(ctx, commands); err != nil {
		return err
	}
	for _, request := range t.requests {
		if err := t.runRequest(ctx, model, request); err != nil {
			return err
		}
	}
	return nil
}

// newDryRunWorkspace can plan passes but not run them: its buffers are placeholders.
func (w *deviceWeights) newDryRunWorkspace(key workspaceKey) *workspace {
	dryRun := w.newWorkspace(key)
	for _, a := range dryRun.listAllocations() {
		*a.buffer = driver.Buffer(a.bytes)
	}
	return dryRun
}

func (t *differentialTest) runRequest(ctx context.Context, model *Model, request []int) (err error) {
	sequences := t.listSequences(request)
	batch, err := model.NewBatch(sequences, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, batch.Close()) }()
	var prompts [][]int32
	for _, prompt := range request {
		prompts = append(prompts, t.prompts[prompt])
	}
	if err := batch.Forward(ctx, prompts); err != nil {
		return err
	}
	err = batch.Sample()
	for step := 0; err == nil; step++ {
		if err := t.checkStep(ctx, batch, request, sequences, step); err != nil || step == testDecodeSteps {
			return err
		}
		err = batch.DecodeSteps(ctx, 1)
	}
	return err
}

// checkStep compares the device's logits with the oracle's, and its tokens with its own logits.
func (t *differentialTest) checkStep(
	ctx context.Context,
	batch backends.Batch,
	request []int,
	sequences []backends.Sequence,
	step int,
) error {
	// The tolerance allows for 16-bit activations. A defect gives an error near 1.
	tolerance := 0.02
	if t.dtype == quant.BF16 {
		tolerance = 0.1
	}
	ids, err := batch.IDs(make([]int, len(request)))
	if err != nil {
		return err
	}
	logits, err := batch.Logits()
	if err != nil {
		return err
	}
	var sampler sampling.Sampler
	for i, prompt := range request {
		if len(ids[i]) != step+1 {
			return fmt.Errorf("in step %d, sequence %d has %d tokens", step, i, len(ids[i]))
		}
		// The oracle follows the device's tokens, since a near tie may go either way.
		expected, err := t.computeExpectedLogits(ctx, prompt, ids[i][:step])
		if err != nil {
			return err
		}
		for id, logit := range expected {
			if logitError := math.Abs(float64(logits[i][id]-logit)) / (1 + math.Abs(float64(logit))); !(logitError <= tolerance) {
				return fmt.Errorf("in step %d, logit %d of sequence %d is %g instead of %g", step, id, i, logits[i][id], logit)
			}
		}
		if id, _ := sampler.Sample(logits[i], sequences[i].Sampling, len(t.prompts[prompt])+step); int(ids[i][step]) != id {
			return fmt.Errorf("in step %d, sequence %d generated token %d instead of %d", step, i, ids[i][step], id)
		}
	}
	return nil
}

func (t *differentialTest) computeExpectedLogits(ctx context.Context, prompt int, generated []int32) (_ []float32, err error) {
	key := fmt.Sprint(prompt, generated)
	if logits, found := t.expectedLogits[key]; found {
		return logits, nil
	}
	if t.oracle == nil {
		t.oracle, err = reference.Backend{}.LoadModel(ctx, t.arch, backends.RandomWeights(t.arch), t.dtype)
		if err != nil {
			return nil, err
		}
	}
	batch := t.oracleBatches[prompt]
	cachedCount := len(t.prompts[prompt]) - 1
	if batch == nil {
		batch, err = t.oracle.NewBatch(t.listSequences([]int{prompt}), nil)
		if err != nil {
			return nil, err
		}
		t.oracleBatches[prompt] = batch
		cachedCount = 0
	}
	if err := batch.ResetPositions([]int{cachedCount}); err != nil {
		return nil, err
	}
	if err := batch.Forward(ctx, [][]int32{slices.Concat(t.prompts[prompt][cachedCount:], generated)}); err != nil {
		return nil, err
	}
	logits, err := batch.Logits()
	if err != nil {
		return nil, err
	}
	t.expectedLogits[key] = slices.Clone(logits[0])
	return t.expectedLogits[key], nil
}
