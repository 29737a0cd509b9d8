package engine_test

import (
	"encoding/json"
	"math"
	"os"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/engine"
)

func load(t testing.TB, config engine.Config) *engine.Model {
	t.Helper()
	m, err := config.Load(t.Context())
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, m.Close()) })
	return m
}

func loadWeights(t testing.TB, config engine.Config, weights backends.Weights) *engine.Model {
	t.Helper()
	m, err := config.LoadWeights(t.Context(), weights)
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, m.Close()) })
	return m
}

func generate(t testing.TB, m *engine.Model, request engine.Request) *engine.Result {
	t.Helper()
	result, err := m.Generate(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readJSON[T any](t testing.TB, path string) (value T) {
	t.Helper()
	requireNoError(t, json.Unmarshal(must(os.ReadFile(path)), &value))
	return value
}

func assertErrorContains(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got error %v, expected one containing %q", err, cause)
	}
}

func usesCuBLAS(m *engine.Model) bool { return strings.Contains(m.Info().GPUFeatures, "cublas") }

// getTolerances returns the bounds on the logit error and on the mean KL divergence that the formats
// of a model's KV cache and activations allow.
func getTolerances(m *engine.Model) (logitError, divergence float64) {
	info := m.Info()
	hasHalfActivations := usesCuBLAS(m) || strings.Contains(info.GPUFeatures, "tensor")
	switch {
	case isHostDevice(info.Device) || info.DType == "f32":
		return 5e-4, 1e-3
	case !hasHalfActivations:
		return 5e-3, 1e-3
	case info.DType == "bf16":
		return 5e-2, 1e-2
	}
	return 1e-2, 1e-3
}

func assertLogitsClose(t *testing.T, m *engine.Model, actual, expected [][]float32) {
	t.Helper()
	if len(actual) != len(expected) || len(expected) == 0 {
		t.Fatalf("got %d rows of logits, expected %d", len(actual), len(expected))
	}
	maxError, maxDivergence := getTolerances(m)
	var meanDivergence float64
	for row := range expected {
		for id, logit := range expected[row] {
			logitError := math.Abs(float64(actual[row][id]-logit)) / (1 + math.Abs(float64(logit)))
			if !(logitError <= maxError) {
				t.Fatalf("%s: in row %d, logit %d is %v, expected %v", m, row, id, actual[row][id], logit)
			}
		}
		softmax := engine.Request{Temperature: 1}
		divergence := stat.KullbackLeibler(exactDistribution(expected[row], softmax), exactDistribution(actual[row], softmax))
		meanDivergence += divergence / float64(len(expected))
	}
	if !(meanDivergence < maxDivergence) {
		t.Fatalf("%s: the mean KL divergence is %g", m, meanDivergence)
	}
}
