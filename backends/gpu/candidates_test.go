package gpu

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/quant"
)

// forEachCandidate sets a model's configurations repeatedly, until every candidate of every matrix
// has been set.
func forEachCandidate(w *deviceWeights, visit func()) {
	const maxOrders = 6
	for order := range maxOrders {
		for index := 0; ; index++ {
			hasNewCandidate := false
			choose := func(space searchSpace) (choices classChoices) {
				for class, maxTokens := range space.classes {
					configs := space.orders[order%len(space.orders)][class]
					hasNewCandidate = hasNewCandidate || order < len(space.orders) && index < len(configs)
					choices = append(choices, classChoice{maxTokens, configs[index%len(configs)]})
				}
				return choices
			}
			choices := map[backends.Role]matmulChoices{}
			for role := range w.matmuls {
				choices[role] = matmulChoices{choose(w.newDecodeSpace(role)), choose(w.newPrefillSpace(role))}
			}
			if !hasNewCandidate {
				break
			}
			w.matmuls = choices
			visit()
		}
	}
}

// computeMatmulInFloat64 multiplies a harness's matrix by the input of one slot.
func computeMatmulInFloat64(h *matmulHarness, slot int) []float32 {
	m := h.layout(h.role)
	input, row := make([]float32, m.inputCount), make([]float32, m.inputCount)
	fillRandom(input, slot)
	output := make([]float32, m.outputCount())
	for i := range m.rowCount {
		backends.RandomWeights(h.arch).Read(backends.TensorID{Role: h.role}, i, row)
		m.format.FakeQuantize(row)
		var sum float64
		for j, weight := range row {
			sum += float64(weight) * float64(input[j])
		}
		output[i] = float32(sum)
	}
	return output
}

// Without -exhaustive, each order of each matrix takes one weight format.
func TestCUDAEveryCandidateMatchesFloat64(t *testing.T) {
	b := openCUDA(t)
	// The sizes divide by no tile, and give every segment some inputs.
	arch := listArchitectures(backends.Architecture{
		VocabSize: 8, MaxPositions: 8, HiddenSize: 141, IntermediateSize: 1100, NumHeads: 1, NumKVHeads: 1, HeadDim: 8,
	})[0]
	dtypes := []quant.DType{quant.Q4, quant.BF16, quant.Q8, quant.F16}
	for dtypeIndex, dtype := range dtypes {
		model := must(
			b.loadWithFeatures(t.Context(), arch, backends.RandomWeights(arch), dtype, TensorMatmul|PDL&b.listSupported()),
		)
		spaces := []searchSpace{model.newDecodeSpace(backends.MLPDown), model.newPrefillSpace(backends.MLPDown)}
		harness := must(model.newMatmulHarness(backends.MLPDown, spaces...))
		for _, space := range spaces {
			for orderIndex, order := range space.orders {
				if *isExhaustive || orderIndex%len(dtypes) == dtypeIndex {
					t.Run(
						fmt.Sprintf("%s/pass%d/order%d", dtype, space.kind, orderIndex),
						func(t *testing.T) { checkOrder(t, harness, space, order) },
					)
				}
			}
		}
		requireNoError(t, errors.Join(harness.close(), model.Close()))
	}
}

func (b Backend) listSupported() (features Feature) {
	for i := range featureNames {
		if findUnmetRequirement(1<<i, b.device.info, quant.F16) == "" {
			features |= 1 << i
		}
	}
	return features
}

// checkOrder also asserts that the first token's output has the same bits in every configuration.
func checkOrder(t *testing.T, harness *matmulHarness, space searchSpace, order [][]matmulConfig) {
	var firstOutput []float32
	for class, configs := range order {
		tokenCount := max(1, min(space.classes[class], 140)-3) // leaves a partial tile
		if space.kind == prefillPass {
			tokenCount = roundUp(tokenCount, sequenceAlignment)
		}
		expected := slices.Concat(computeMatmulInFloat64(harness, 0), computeMatmulInFloat64(harness, tokenCount-1))
		for _, config := range configs {
			actual := must(harness.computeOutput(t.Context(), space.kind, tokenCount, config))
			// The inputs are exact in 16 bits, so only a quantized weight is rounded.
			if relativeError := computeRelativeError(actual, expected); !(relativeError < 5e-4) {
				t.Errorf("%s at %d tokens: the relative error is %g", config, tokenCount, relativeError)
			}
			if firstOutput == nil {
				firstOutput = actual[:len(actual)/2]
			}
			if !slices.Equal(actual[:len(actual)/2], firstOutput) {
				t.Errorf("%s at %d tokens gives other bits than %s", config, tokenCount, order[0][0])
			}
		}
	}
}

// This covers the candidates with every epilogue and norm, in every batch class.
func TestCUDAEveryCandidateInAModel(t *testing.T) {
	b := openCUDA(t)
	if !*isExhaustive {
		t.Skip("compiles several hundred kernels for each dtype; run it with -exhaustive")
	}
	sizes := backends.Architecture{
		VocabSize:        70,
		MaxPositions:     maxShortPromptTokens + 8,
		HiddenSize:       264,
		IntermediateSize: 136,
		NumHeads:         2,
		NumKVHeads:       1,
		HeadDim:          8,
	}
	for i, dtype := range []quant.DType{quant.Q4, quant.BF16} {
		t.Run(dtype.String(), func(t *testing.T) {
			arch := listArchitectures(sizes)[i]
			test := newDifferentialTest(b, arch, dtype, 1)
			test.requests = [][]int{{3}, {3, 0, 1}}
			for _, batchSize := range []int{9, 17, 33, 65} {
				test.requests = append(test.requests, slices.Repeat([]int{2}, batchSize))
			}
			test.requests[5][0], test.requests[5][1], test.requests[5][2] = 0, 0, 0 // a prefill of the larger class
			features := b.listSupported() &^ (Autotune | CuBLAS)
			model := must(b.loadWithFeatures(t.Context(), arch, backends.RandomWeights(arch), dtype, features))
			forEachCandidate(model.deviceWeights, func() {
				requireNoError(t, b.device.withLock(b.device.evictAll))
				if err := test.runRequests(t.Context(), model); err != nil {
					t.Errorf("%s: %v", model.LaunchConfigs(), err)
				}
			})
			requireNoError(t, errors.Join(model.Close(), test.close()))
		})
	}
}

func TestSearchFastest(t *testing.T) {
	// Rows identifies a configuration: 100 * order + 10 * class + index.
	space := searchSpace{classes: []int{1, 8, 64}, orderClasses: []int{0, 2}}
	for order := range 3 {
		space.addOrder(func(maxTokens int) []matmulConfig {
			id := 100*order + 10*slices.Index(space.classes, maxTokens)
			return []matmulConfig{{Rows: id}, {Rows: id + 1}}
		})
	}
	wrong := math.Inf(1)
	for name, c := range map[string]struct {
		secondsByID map[int]float64 // 10 for any other
		expectedIDs []int
	}{
		"each class takes its fastest":                   {map[int]float64{1: 5, 21: 5}, []int{1, 10, 21}},
		"one order serves all classes":                   {map[int]float64{0: 9, 121: 2}, []int{100, 110, 121}},
		"the plain kernel can win":                       {map[int]float64{201: 1}, []int{201, 210, 220}},
		"a wrong configuration is skipped":               {map[int]float64{0: wrong, 1: 1}, []int{1, 10, 20}},
		"an order with only wrong ones in a class loses": {map[int]float64{0: 1, 10: wrong, 11: wrong, 100: 9}, []int{100, 110, 120}},
	} {
		t.Run(name, func(t *testing.T) {
			choices := must(searchFastest(space, func(trials []*trial) error {
				for _, each := range trials {
					each.seconds = 10
					if seconds, found := c.secondsByID[each.config.Rows]; found {
						each.seconds = seconds
					}
				}
				return nil
			}))
			var ids []int
			for _, choice := range choices {
				ids = append(ids, choice.Config.Rows)
			}
			if !slices.Equal(ids, c.expectedIDs) {
				t.Errorf("got %v, expected %v", ids, c.expectedIDs)
			}
		})
	}
}

func TestParseFeatures(t *testing.T) {
	for list, expected := range map[string]Feature{
		"": 0, "pdl": PDL, " Tensor_Matmul, cuBLAS ,": TensorMatmul | CuBLAS, "all": allFeatures, allFeatures.String(): allFeatures,
	} {
		if actual, err := ParseFeatures(list); actual != expected || err != nil {
			t.Errorf("%q gives %q and error %v, expected %q", list, actual, err, expected)
		}
	}
	_, err := ParseFeatures("pdl,tensor")
	assertErrorContains(t, err, `unknown GPU feature "tensor"`)
}

func TestEveryClassHasACandidateOnEveryTarget(t *testing.T) {
	for target := range sharedKiBByTarget {
		for dtype := range quant.Q4 + 1 {
			for _, hiddenSize := range []int{8, 896, 4096, 16384} {
				sizes := qwen8BSizes
				sizes.HiddenSize = hiddenSize
				w := newDryRunWeights(
					Backend{device: &device{info: newTargetInfo(target)}},
					listArchitectures(sizes)[0],
					dtype,
					allFeatures,
				)
				for role := range w.matmuls {
					for _, order := range slices.Concat(w.newDecodeSpace(role).orders, w.newPrefillSpace(role).orders) {
						if slices.ContainsFunc(order, func(configs []matmulConfig) bool { return len(configs) == 0 }) {
							t.Errorf(
								"sm_%d, %s, hidden size %d: %s has the candidates %v",
								target,
								dtype,
								hiddenSize,
								matmulNames[role],
								order,
							)
						}
					}
				}
			}
		}
	}
}
