package cpu

import (
	"math"
	"slices"

	"github.com/decodelab/decodelab/backends/cpu/internal/simd"
	"github.com/decodelab/decodelab/backends/internal/unsafeslice"
)

// queryTileSize is how many queries share one pass over a head's cache.
const queryTileSize = 8

// kvCache is one sequence's keys and values. Each head keeps both in the panel
// layout, so that attention is two calls of the matmul kernel:
//
//	keys    [position/16][dimension][position%16]
//	values  [dimension/16][position][dimension%16]
type kvCache struct {
	memory            []float32
	capacity, headDim int // capacity is padded
}

func (c *kvCache) headValues() int { return c.capacity * (c.headDim + simd.Pad(c.headDim)) }

// head takes an index that runs over all layers.
func (c *kvCache) head(index int) (keys, values []float32) {
	memory := c.memory[index*c.headValues():][:c.headValues()]
	return memory[:c.capacity*c.headDim], memory[c.capacity*c.headDim:]
}

func (c *kvCache) store(head, position int, key, value []float32) {
	keys, values := c.head(head)
	keys = keys[position/simd.Lanes*simd.Lanes*c.headDim+position%simd.Lanes:]
	for i, k := range key[:c.headDim] {
		keys[i*simd.Lanes] = k
	}
	for i := 0; i < c.headDim; i += simd.Lanes {
		copy(values[i*c.capacity+position*simd.Lanes:], value[i:min(i+simd.Lanes, c.headDim)])
	}
}

type attentionScratch struct{ scores, weightedValues activations }

// cacheCost is how many multiply-adds on weights take as long as attention
// spends on one cached value.
const cacheCost = 4

func (d *decoder) attend(layer int) {
	arch := &d.arch
	work := 0
	for _, seg := range d.microBatch {
		visible := min(seg.Position+len(seg.Tokens), arch.SlidingWindow(layer))
		work += len(seg.Tokens) * visible * 2 * arch.NumHeads * arch.HeadDim * cacheCost
	}
	d.task.layer = layer
	d.pool.run(len(d.microBatch)*arch.NumKVHeads, d.tokenCount*d.qkv.stride*scalarCost, d.task.cache)
	d.pool.run(len(d.microBatch)*arch.NumHeads, work, d.task.attend)
}

// ropeAndStoreKV applies QK norm and RoPE to one key head of a segment and to its query heads,
// then stores the keys and values.
func (d *decoder) ropeAndStoreKV(task, _ int) {
	arch := &d.arch
	l := &d.layers[d.task.layer]
	seg := &d.microBatch[task/arch.NumKVHeads]
	head := task % arch.NumKVHeads
	headDim := arch.HeadDim
	groupSize := arch.NumHeads / arch.NumKVHeads
	for i := range seg.Tokens {
		qkv := d.qkv.from(seg.firstToken + i)
		cosSin := d.ropeCosSin.from(seg.firstToken + i)[:2*len(arch.RopeInvFreq)]
		for query := range slices.Chunk(qkv[head*groupSize*headDim:][:groupSize*headDim], headDim) {
			l.queryNorm.apply(d.kernels, query, query)
			d.kernels.ApplyRope(query, cosSin)
		}
		key := qkv[(arch.NumHeads+head)*headDim:]
		l.keyNorm.apply(d.kernels, key, key)
		d.kernels.ApplyRope(key, cosSin)
		d.caches[seg.Sequence].store(d.task.layer*arch.NumKVHeads+head, seg.Position+i, key, key[arch.NumKVHeads*headDim:])
	}
}

// queryGroup is a tile of evenly spaced queries that share a pass over one head's cache.
type queryGroup struct {
	in, out  activations
	count    int
	position int // of the first
	step     int // in position, from one to the next
}

// attendHead tiles a prompt by tokens, and a single token by the heads that share a cache.
func (d *decoder) attendHead(task, thread int) {
	arch := &d.arch
	seg := &d.microBatch[task/arch.NumHeads]
	head := task % arch.NumHeads
	headDim := arch.HeadDim
	groupSize := arch.NumHeads / arch.NumKVHeads
	attend := func(token, inStride, outStride, count, step int) {
		kvHead := d.task.layer*arch.NumKVHeads + head/groupSize
		d.attendTile(&d.caches[seg.Sequence], kvHead, &d.scratch[thread], queryGroup{
			activations{d.qkv.from(seg.firstToken + token)[head*headDim:], inStride},
			activations{d.attentionOutput.from(seg.firstToken + token)[head*headDim:], outStride},
			count, seg.Position + token, step,
		})
	}
	if len(seg.Tokens) > 1 {
		for done := 0; done < len(seg.Tokens); done += queryTileSize {
			attend(done, d.qkv.stride, d.attentionOutput.stride, min(queryTileSize, len(seg.Tokens)-done), 1)
		}
		return
	}
	tiles := (groupSize + queryTileSize - 1) / queryTileSize
	heads := (groupSize + tiles - 1) / tiles
	inGroup := head % groupSize
	if inGroup%heads == 0 {
		attend(0, headDim, headDim, min(heads, groupSize-inGroup), 0)
	}
}

func (d *decoder) attendTile(cache *kvCache, head int, scratch *attentionScratch, q queryGroup) {
	headDim := cache.headDim
	window := d.arch.SlidingWindow(d.task.layer)
	// Scores start at the panel that holds the oldest visible position.
	base := max(0, q.position+1-window) / simd.Lanes * simd.Lanes
	span := q.position + (q.count-1)*q.step + 1 - base
	keys, values := cache.head(head)
	d.kernels.Matmul(&simd.MatmulArgs{
		A: q.in.values, W: unsafeslice.Cast[byte](keys[base*headDim:]),
		Bias: d.zeros, Out: scratch.scores.values,
		AStride: q.in.stride, PanelStride: 4 * headDim * simd.Lanes, OutStride: scratch.scores.stride,
		M: q.count, K: headDim, Panels: simd.Pad(span) / simd.Lanes,
	})
	var totals [queryTileSize]float32
	for i := range q.count {
		end := q.position + i*q.step + 1 - base
		totals[i] = d.softmaxWeights(scratch.scores.from(i)[:simd.Pad(span)], max(0, end-window), end)
	}
	d.kernels.Matmul(&simd.MatmulArgs{
		A: scratch.scores.values, W: unsafeslice.Cast[byte](values[base*simd.Lanes:]),
		Bias: d.zeros, Out: scratch.weightedValues.values,
		AStride: scratch.scores.stride, PanelStride: 4 * cache.capacity * simd.Lanes,
		OutStride: scratch.weightedValues.stride,
		M:         q.count, K: span, Panels: simd.Pad(headDim) / simd.Lanes,
	})
	for i := range q.count {
		d.kernels.Scale(q.out.from(i), scratch.weightedValues.from(i)[:headDim], 1/totals[i])
	}
}

// softmaxWeights turns scores[start:end] into unnormalized weights and returns their
// sum. The rest become exact zeros, so that a query's result is the same whichever
// tile it is in.
func (d *decoder) softmaxWeights(scores []float32, start, end int) float32 {
	fill(scores[:start], -math.MaxFloat32)
	fill(scores[end:simd.Pad(end)], -math.MaxFloat32)
	padded := scores[start/simd.Lanes*simd.Lanes : simd.Pad(end)]
	maxValue, _ := d.kernels.Max(padded) // a non-finite score spreads to the logits, and is reported there
	total := d.kernels.Exp(padded, maxValue, float32(1/math.Sqrt(float64(d.arch.HeadDim))))
	clear(scores[:start])
	clear(scores[end:])
	return total
}
