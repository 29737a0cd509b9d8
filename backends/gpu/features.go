package gpu

import (
	"fmt"
	"strings"

	"github.com/decodelab/decodelab/backends/gpu/driver"
	"github.com/decodelab/decodelab/backends/quant"
)

// Feature is an optional path of the back end, or a set of them joined by |.
type Feature uint8

// The self-test checks the features in this order, each together with the earlier ones that passed.
const (
	TensorMatmul Feature = 1 << iota
	TensorAttention
	CuBLAS
	PDL
	Autotune

	allFeatures = Autotune<<1 - 1
)

var featureNames = []string{"tensor-matmul", "tensor-attention", "cublas", "pdl", "autotune"}

func (f Feature) has(feature Feature) bool { return f&feature != 0 }

// String returns the names, separated by commas.
func (f Feature) String() string {
	var names []string
	for i, name := range featureNames {
		if f.has(1 << i) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}

// ParseFeatures is the inverse of Feature.String. It ignores case and spaces, and also accepts "all".
func ParseFeatures(list string) (features Feature, err error) {
	byName := map[string]Feature{"all": allFeatures}
	for i, name := range featureNames {
		byName[name] = 1 << i
	}
	for name := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		feature, found := byName[strings.ReplaceAll(strings.ToLower(name), "_", "-")]
		if !found {
			return 0, fmt.Errorf("unknown GPU feature %q; expected all, or any of %s", name, strings.Join(featureNames, ", "))
		}
		features |= feature
	}
	return features, nil
}

// FeatureStatus says whether one feature is used, and why.
type FeatureStatus struct {
	Feature Feature
	Enabled bool
	Failed  bool // in the self-test
	Reason  string
}

func (s FeatureStatus) String() string {
	if s.Enabled {
		return fmt.Sprintf("%s is on: %s", s.Feature, s.Reason)
	}
	return fmt.Sprintf("%s is off: %s", s.Feature, s.Reason)
}

// findUnmetRequirement returns "" if the device can use a feature for a model of that dtype.
func findUnmetRequirement(feature Feature, info driver.Info, dtype quant.DType) string {
	isTensorFeature := feature.has(TensorMatmul | TensorAttention)
	switch {
	case feature == Autotune && !info.IsGPU:
		return "the device is not a GPU"
	case isTensorFeature && !info.HasTensorCores:
		return "it requires CUDA on sm_80 or later"
	case isTensorFeature && dtype == quant.F32:
		return "f32 models keep float32 activations"
	case feature == PDL && !info.SupportsPDL:
		return "it requires sm_90 or later, and a driver for CUDA 12.3 or later"
	case feature != CuBLAS:
		return ""
	case !info.SupportsF16GEMM:
		return "it requires CUDA, and a cuBLAS library for this GPU"
	case dtype != quant.F16 && dtype != quant.BF16:
		return "it multiplies only f16 and bf16 weights"
	case dtype == quant.BF16 && !info.SupportsBF16GEMM:
		return "bf16 requires sm_80 or later"
	}
	return ""
}
