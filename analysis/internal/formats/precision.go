package formats

import (
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/decodelab/decodelab/analysis/internal/schema"
)

var dtypeAliases = map[string]string{"float32": "f32", "float16": "f16", "bfloat16": "bf16", "half": "f16", "auto": ""}

func normalizeDType(name string) string {
	name = strings.TrimPrefix(strings.ToLower(name), "torch.")
	if alias, found := dtypeAliases[name]; found {
		return alias
	}
	return name
}

// ggufTypePattern matches a type in llama.cpp's description of a model ("Q4_K - Medium", "IQ3_S mix")
// or in a file's name ("model-q4_k_m.gguf").
var ggufTypePattern = regexp.MustCompile(
	`(?i)(?:^|[^a-z0-9])((?:I|P?T)?Q\d(?:_[0-9A-Z]{1,3})+|MXFP4|NVFP4|F8_E4M3|BF16|F16|F32)\b` +
		`(?: - (Small|Medium|Large)| (mix))?`)

type ggufType struct{ description, dtype, quantization string }

// lastGGUFType is a one-entry cache, since the rows of a file mostly name one model.
var lastGGUFType atomic.Pointer[ggufType]

// setGGUFType sets the quantization, or the dtype of an unquantized model, from a model's description.
func setGGUFType(setup *schema.Setup, description string) {
	parsed := lastGGUFType.Load()
	if parsed == nil || parsed.description != description {
		parsed = parseGGUFType(strings.Clone(description)) // a substring would keep its file in memory
		lastGGUFType.Store(parsed)
	}
	if parsed.quantization != "" {
		setup.DType, setup.Quantization = parsed.dtype, parsed.quantization
	}
}

func parseGGUFType(description string) *ggufType {
	parsed := &ggufType{description: description}
	matches := ggufTypePattern.FindAllStringSubmatch(description, -1)
	if matches == nil {
		return parsed
	}
	match := matches[len(matches)-1]
	name := strings.ToUpper(match[1])
	switch {
	case name == "BF16" || name == "F16" || name == "F32":
		parsed.dtype, name = strings.ToLower(name), "none"
	case name == "Q2_K" && match[2] == "Medium": // llama-quantize calls this type Q2_K
	case match[2] != "":
		name += "_" + match[2][:1]
	case match[3] != "" && name == "IQ3_S":
		name = "IQ3_M"
	}
	parsed.quantization = name
	return parsed
}

// applyModelHint sets the model from a name or a GGUF path that the document mentions.
func applyModelHint(process *schema.Process, model string) {
	if strings.HasSuffix(model, ".gguf") {
		process.Origin.ModelPath = model
		model = schema.BaseName(model)
	}
	if process.Setup.Model == "" {
		process.Setup.Model = strings.ToValidUTF8(model, "\uFFFD")
		setGGUFType(&process.Setup, model)
	}
}
