package reference

import (
	"math"
	"slices"

	"github.com/decodelab/decodelab/backends"
)

// kvCache holds one layer's key and value for each position so far.
type kvCache struct{ keys, values [][]float64 }

// forward runs one token through the layers and returns the residual stream.
func (m *model) forward(caches []kvCache, token, position int) []float64 {
	a := m.arch
	x := make([]float64, a.EmbeddingSize)
	for i := range x {
		x[i] = float64(m.weight(backends.TokenEmbedding, 0)[token*len(x)+i]) * a.EmbeddingScale
	}
	x = m.linear(backends.ProjectIn, 0, x)
	if a.RopeInvFreq == nil {
		add(x, m.weight(backends.PositionEmbedding, 0)[position*a.HiddenSize:][:a.HiddenSize])
	}

	for layer, past := range caches {
		// ResetPositions may have truncated the sequence.
		caches[layer] = kvCache{past.keys[:position], past.values[:position]}
		attention := func(x []float64) []float64 { return m.attention(layer, &caches[layer], x) }
		attentionNorm := func(x []float64) []float64 { return m.norm(backends.AttentionNorm, layer, x) }
		mlpNorm := func(x []float64) []float64 { return m.norm(backends.MLPNorm, layer, x) }
		switch a.Residual {
		case backends.PreNorm:
			add(x, attention(attentionNorm(x)))
			add(x, m.mlp(layer, mlpNorm(x)))
		case backends.PostNorm:
			x = attentionNorm(add(x, attention(x)))
			x = mlpNorm(add(x, m.mlp(layer, x)))
		case backends.Parallel:
			add(x, add(attention(attentionNorm(x)), m.mlp(layer, mlpNorm(x))))
		case backends.ParallelSharedNorm:
			add(x, add(attention(attentionNorm(x)), m.mlp(layer, attentionNorm(x))))
		}
	}
	return x
}

func (m *model) lmHead(x []float64) []float64 {
	x = m.linear(backends.ProjectOut, 0, m.norm(backends.FinalNorm, 0, x))
	if m.arch.TieWordEmbeddings {
		return add(m.linear(backends.TokenEmbedding, 0, x), m.bias(backends.LMHead, 0))
	}
	return m.linear(backends.LMHead, 0, x)
}

func (m *model) attention(layer int, past *kvCache, x []float64) []float64 {
	a := m.arch
	headDim := m.arch.HeadDim
	qkv := m.linear(backends.QKV, layer, x)
	queries := qkv[:a.NumHeads*headDim]
	key := qkv[a.NumHeads*headDim:][:a.NumKVHeads*headDim]
	value := qkv[(a.NumHeads+a.NumKVHeads)*headDim:]
	for role, heads := range map[backends.Role][]float64{backends.QueryNorm: queries, backends.KeyNorm: key} {
		for head := range slices.Chunk(heads, headDim) {
			copy(head, m.norm(role, layer, head))
			m.applyRope(head, len(past.keys))
		}
	}
	past.keys, past.values = append(past.keys, key), append(past.values, value)
	windowStart := max(0, len(past.keys)-a.SlidingWindow(layer))

	out := make([]float64, len(queries))
	scores := make([]float64, len(past.keys)-windowStart)
	for head := range a.NumHeads {
		kvOffset := head / (a.NumHeads / a.NumKVHeads) * headDim
		for t, key := range past.keys[windowStart:] {
			scores[t] = dot(queries[head*headDim:][:headDim], key[kvOffset:]) / math.Sqrt(float64(headDim))
		}
		softmax(scores)
		for t, value := range past.values[windowStart:] {
			for i := range headDim {
				out[head*headDim+i] += scores[t] * value[kvOffset+i]
			}
		}
	}
	return m.linear(backends.AttentionOut, layer, out)
}

func (m *model) applyRope(head []float64, position int) {
	for i, frequency := range m.arch.RopeInvFreq {
		j := i + len(m.arch.RopeInvFreq)
		sin, cos := math.Sincos(frequency * float64(position))
		head[i], head[j] = head[i]*cos-head[j]*sin, head[j]*cos+head[i]*sin
	}
}

var activations = map[backends.Activation]func(x float64) float64{
	backends.TanhGELU: func(x float64) float64 {
		return x / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x)))
	},
	backends.GELU: func(x float64) float64 { return x / 2 * (1 + math.Erf(x/math.Sqrt2)) },
	backends.SiLU: func(x float64) float64 { return x / (1 + math.Exp(-x)) },
	backends.ReLU: func(x float64) float64 { return max(x, 0) },
}

func (m *model) mlp(layer int, x []float64) []float64 {
	activate := activations[m.arch.Activation]
	intermediate := m.linear(backends.MLPUp, layer, x)
	if m.arch.GatedMLP {
		for i, gate := range m.linear(backends.MLPGate, layer, x) {
			intermediate[i] *= activate(gate)
		}
	} else {
		for i, h := range intermediate {
			intermediate[i] = activate(h)
		}
	}
	return m.linear(backends.MLPDown, layer, intermediate)
}

// linear returns x unchanged if the model has no such role.
func (m *model) linear(role backends.Role, layer int, x []float64) []float64 {
	weight := m.weight(role, layer)
	if weight == nil {
		return x
	}
	out := make([]float64, len(weight)/len(x))
	for i := range out {
		out[i] = dot(x, weight[i*len(x):])
	}
	return add(out, m.bias(role, layer))
}

// norm returns x unchanged if the model has no such role.
func (m *model) norm(role backends.Role, layer int, x []float64) []float64 {
	weights := m.weight(role, layer)
	if weights == nil {
		return x
	}
	var mean, variance float64
	if !m.arch.RMSNorm {
		for _, v := range x {
			mean += v / float64(len(x))
		}
	}
	for _, v := range x {
		variance += (v - mean) * (v - mean) / float64(len(x))
	}
	out := make([]float64, len(x))
	for i, weight := range weights {
		out[i] = (x[i] - mean) / math.Sqrt(variance+m.arch.NormEpsilon) * float64(weight)
	}
	return add(out, m.bias(role, layer))
}

func (m *model) weight(role backends.Role, layer int) []float32 {
	return m.tensors[backends.TensorID{Role: role, Layer: layer}]
}

// bias is empty where the architecture has none.
func (m *model) bias(role backends.Role, layer int) []float32 {
	return m.tensors[backends.TensorID{Role: role, Layer: layer, Bias: true}]
}

func softmax(x []float64) {
	maxValue := slices.Max(x)
	total := 0.0
	for i := range x {
		x[i] = math.Exp(x[i] - maxValue)
		total += x[i]
	}
	for i := range x {
		x[i] /= total
	}
}

// add changes x, and returns it.
func add[F float32 | float64](x []float64, y []F) []float64 {
	for i, v := range y {
		x[i] += float64(v)
	}
	return x
}

func dot[F float32 | float64](x []float64, y []F) (sum float64) {
	for i, v := range x {
		sum += v * float64(y[i])
	}
	return sum
}
