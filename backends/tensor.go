package backends

import (
	"slices"

	"github.com/decodelab/decodelab/backends/quant"
)

// Role is a tensor's function in the decoder.
type Role int

// The roles from AttentionNorm on recur in every layer.
const (
	TokenEmbedding Role = iota
	PositionEmbedding
	FinalNorm
	ProjectIn
	ProjectOut
	LMHead
	AttentionNorm
	QKV // the query rows, then the key rows, then the value rows
	QueryNorm
	KeyNorm
	AttentionOut
	MLPNorm
	MLPGate
	MLPUp
	MLPDown
)

// IsNorm reports whether the role's tensors are a norm's weight and bias.
func (r Role) IsNorm() bool {
	return r == FinalNorm || r == AttentionNorm || r == QueryNorm || r == KeyNorm || r == MLPNorm
}

// InLayer reports whether the role recurs in every layer.
func (r Role) InLayer() bool { return r >= AttentionNorm }

// TensorID identifies the weight or the bias of a role.
type TensorID struct {
	Role  Role
	Layer int
	Bias  bool
}

// IsMatrix reports whether t is a weight matrix, which is stored in the model's dtype.
// Other tensors stay float32.
func (t TensorID) IsMatrix() bool { return !t.Bias && !t.Role.IsNorm() && t.Role != PositionEmbedding }

// Has reports whether the model has tensor t. A tied LMHead has no separate weight.
func (a Architecture) Has(t TensorID) bool {
	if t.Bias && !slices.Contains(a.BiasRoles, t.Role) && (a.RMSNorm || !t.Role.IsNorm()) {
		return false
	}
	switch t.Role {
	case PositionEmbedding:
		return a.RopeInvFreq == nil
	case FinalNorm:
		return !a.NoFinalNorm
	case ProjectIn, ProjectOut:
		return a.EmbeddingSize != a.HiddenSize
	case LMHead:
		return t.Bias || !a.TieWordEmbeddings
	case QueryNorm, KeyNorm:
		return a.QKNorm
	case MLPNorm:
		return a.Residual != ParallelSharedNorm
	case MLPGate:
		return a.GatedMLP
	}
	return true
}

// Tensors lists the model's tensors in a fixed order.
func (a Architecture) Tensors() []TensorID {
	var tensors []TensorID
	add := func(first, last Role, layer int) {
		for role := first; role <= last; role++ {
			for _, bias := range []bool{false, true} {
				if t := (TensorID{role, layer, bias}); a.Has(t) {
					tensors = append(tensors, t)
				}
			}
		}
	}
	add(TokenEmbedding, LMHead, 0)
	for layer := range a.NumLayers {
		add(AttentionNorm, MLPDown, layer)
	}
	return tensors
}

// Shape returns the dimensions of t. A matrix has one row per output; a vector has a single row.
func (a Architecture) Shape(t TensorID) (rows, cols int) {
	rows, cols = a.HiddenSize, a.HiddenSize
	switch t.Role {
	case TokenEmbedding, LMHead:
		rows, cols = a.VocabSize, a.EmbeddingSize
	case PositionEmbedding:
		rows = a.MaxPositions
	case ProjectIn:
		cols = a.EmbeddingSize
	case ProjectOut:
		rows = a.EmbeddingSize
	case QKV:
		rows = (a.NumHeads + 2*a.NumKVHeads) * a.HeadDim
	case QueryNorm, KeyNorm:
		rows = a.HeadDim
	case AttentionOut:
		cols = a.NumHeads * a.HeadDim
	case MLPGate, MLPUp:
		rows = a.IntermediateSize
	case MLPDown:
		cols = a.IntermediateSize
	}
	if t.Bias || t.Role.IsNorm() {
		return 1, rows
	}
	return rows, cols
}

// TensorDType is the format of t in a model of the given dtype. As in llama.cpp, a Q4 model's
// LM head has more bits than the other matrices: in Q4 it multiplies GPT-2's perplexity by 30.
func (a Architecture) TensorDType(t TensorID, dtype quant.DType) quant.DType {
	if !t.IsMatrix() {
		return quant.F32
	}
	isLMHead := t.Role == LMHead || t.Role == TokenEmbedding && a.TieWordEmbeddings
	if dtype == quant.Q4 && isLMHead {
		return quant.Q8
	}
	return dtype
}

// StepBytes is the size of the weights that one decode step reads. It excludes the embedding
// tables, of which a step reads a single row.
func (a Architecture) StepBytes(dtype quant.DType) (bytes int64) {
	for _, t := range a.Tensors() {
		if t.Role == PositionEmbedding || t.Role == TokenEmbedding && !a.TieWordEmbeddings {
			continue
		}
		rows, cols := a.Shape(t)
		bytes += int64(rows) * int64(cols) * int64(a.TensorDType(t, dtype).BlockBytes()) / quant.BlockSize
	}
	return bytes
}

// Weights supplies a model's values a few rows at a time, so that a back end
// can pack them without holding a second copy. It is safe for concurrent use.
type Weights interface {
	// Read fills dst with whole rows of t, starting at firstRow.
	Read(t TensorID, firstRow int, dst []float32)
}
