package engine_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/sampling"
	"github.com/decodelab/decodelab/engine"
)

// exactDistribution is the oracle for top-k and top-p. It uses a full sort.
func exactDistribution(logits []float32, r engine.Request) []float64 {
	var order []int
	probabilities := make([]float64, len(logits))
	for id, logit := range logits {
		order = append(order, id)
		probabilities[id] = math.Exp(float64(logit) / r.Temperature)
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(logits[b], logits[a]) })
	for _, id := range order[cmp.Or(r.TopK, len(order)):] {
		probabilities[id] = 0
	}
	targetMass := cmp.Or(r.TopP, 2) * floats.Sum(probabilities)
	keptMass := 0.0
	for _, id := range order {
		if keptMass >= targetMass {
			probabilities[id] = 0
		}
		keptMass += probabilities[id]
	}
	floats.Scale(1/floats.Sum(probabilities), probabilities)
	return probabilities
}

func testSampling(t *testing.T, device string) {
	m := load(t, engine.Config{Model: "reference", Device: device})
	logits := generate(t, m, engine.Request{Rows: []engine.Row{{MaxNewTokens: 1}}, Logits: true}).Rows[0].Logits[0]
	for _, request := range []engine.Request{
		{Temperature: 1}, {Temperature: 2, TopK: 20}, {Temperature: 1.5, TopP: 0.6},
		{Temperature: 0.7, TopK: 8, TopP: 0.95},
	} {
		probabilities := exactDistribution(logits, request)
		counts := make([]float64, len(logits))
		for seed := range engine.MaxRows {
			request.Rows = append(request.Rows, engine.Row{MaxNewTokens: 1, Seed: uint64(seed)})
		}
		for _, row := range generate(t, m, request).Rows {
			counts[row.IDs[0]]++
			if probabilities[row.IDs[0]] == 0 {
				t.Fatalf("token %d is outside top-k %d and top-p %v", row.IDs[0], request.TopK, request.TopP)
			}
		}
		// Rare tokens are pooled until a bin expects ten.
		var chiSquare, bins, observed, expected float64
		for id, probability := range probabilities {
			observed += counts[id]
			expected += probability * engine.MaxRows
			if expected >= 10 {
				chiSquare += (observed - expected) * (observed - expected) / expected
				bins++
				observed, expected = 0, 0
			}
		}
		if p := (distuv.ChiSquared{K: bins - 1}).Survival(chiSquare); bins < 3 || p < 0.001 {
			t.Errorf("temperature %v: chi-square is %.1f in %v bins, p = %.2g", request.Temperature, chiSquare, bins, p)
		}
	}

	// With equal logits, one row's tokens are its random numbers, and must be uniform too.
	flat := loadWeights(t, engine.Config{Model: "reference", Device: device}, constantWeights(0))
	var counts [4]float64
	request := engine.Request{Rows: []engine.Row{{MaxNewTokens: 96}}, Temperature: 1, TopK: 4}
	for _, id := range generate(t, flat, request).Rows[0].IDs {
		counts[id]++
	}
	floats.AddConst(-24, counts[:])
	if chiSquare := floats.Dot(counts[:], counts[:]) / 24; (distuv.ChiSquared{K: 3}).Survival(chiSquare) < 0.001 {
		t.Errorf("along a row, the counts depart from 24 by %v", counts)
	}
}

// logitWeights make a phi model give the same logits for any input: they are its head's bias.
type logitWeights []float32

func (w logitWeights) Read(t backends.TensorID, _ int, dst []float32) {
	clear(dst)
	if t.Role == backends.LMHead && t.Bias {
		copy(dst, w)
	}
}

// testSelection compares each token with sampling.Sampler's, with rows that differ in their settings.
func testSelection(t *testing.T, device string) {
	const vocab = 9001
	dir := writeModelDirectory(t, "", map[string]string{"config.json": fmt.Sprintf(
		`{"model_type": "phi", "vocab_size": %d, "hidden_size": 8, "intermediate_size": 8,
		"num_hidden_layers": 1, "num_attention_heads": 1}`, vocab)})
	random := rand.New(rand.NewPCG(1, 2))
	for name, draw := range map[string]func() float64{
		"spread":      func() float64 { return 3 * random.NormFloat64() },
		"tied":        func() float64 { return float64(random.IntN(5) - 3) },
		"nearly tied": func() float64 { return -100 + float64(random.IntN(700))/(1<<17) },
		"far apart":   func() float64 { return 1e30 * random.NormFloat64() },
	} {
		logits := make(logitWeights, vocab)
		for id := range logits {
			logits[id] = float32(draw())
		}
		m := loadWeights(t, engine.Config{Model: dir, Device: device, DType: "f32"}, logits)
		// A batch launches only the searches that its rows need.
		for _, limits := range []struct{ k, p bool }{{false, false}, {true, false}, {false, true}, {true, true}} {
			rows := make([]backends.Sequence, 12)
			for r := range rows {
				params := sampling.Params{Temperature: []float64{0, 1e-300, 0.5, 1, 1, 4}[r%6], Seed: random.Uint64()}
				rows[r] = backends.Sequence{KVCapacity: 1, MaxNewTokens: 1, Sampling: params}
				if limits.k {
					rows[r].Sampling.TopK = []int{0, 1, 7, 50, 2500, vocab - 1, 2 * vocab}[random.IntN(7)]
				}
				if limits.p {
					rows[r].Sampling.TopP = []float64{0, 1e-9, 0.31, 0.9, 1}[random.IntN(5)]
				}
			}
			batch := must(m.BackendModel().NewBatch(rows, nil))
			requireNoError(t, errors.Join(batch.Forward(t.Context(), slices.Repeat([][]int32{{0}}, len(rows))), batch.Sample()))
			for r, ids := range must(batch.IDs(make([]int, len(rows)))) {
				expected, _ := new(sampling.Sampler).Sample(logits, rows[r].Sampling, 1)
				if !slices.Equal(ids, []int32{int32(expected)}) {
					t.Errorf("%s logits, %+v: got %v, expected %d", name, rows[r].Sampling, ids, expected)
				}
			}
			requireNoError(t, batch.Close())
		}
	}
}
