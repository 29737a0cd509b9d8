package cpu

import (
	"context"
	"math"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/internal/host"
)

// segment is the part of a span that falls in one micro-batch.
type segment struct {
	host.Span
	firstToken int  // its first token's index in the micro-batch
	endsSpan   bool // its last token needs logits
}

// Forward implements host.Decoder.
func (d *decoder) Forward(ctx context.Context, spans []host.Span) error {
	for _, span := range spans {
		for len(span.Tokens) > 0 {
			count := min(len(span.Tokens), microBatchSize-d.tokenCount)
			seg := segment{Span: span, firstToken: d.tokenCount, endsSpan: count == len(span.Tokens)}
			seg.Tokens = span.Tokens[:count]
			d.microBatch = append(d.microBatch, seg)
			d.tokenCount += count
			span.Tokens = span.Tokens[count:]
			span.Position += count
			if d.tokenCount == microBatchSize {
				if err := d.forwardMicroBatch(ctx); err != nil {
					return err
				}
			}
		}
	}
	return d.forwardMicroBatch(ctx)
}

// forwardMicroBatch runs the micro-batch through the model and empties it.
func (d *decoder) forwardMicroBatch(ctx context.Context) error {
	if err := ctx.Err(); err != nil || d.tokenCount == 0 {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()

	d.embed()
	for index := range d.layers {
		l := &d.layers[index]
		switch d.arch.Residual {
		case backends.PreNorm:
			d.normalize(&l.attentionNorm, d.normed)
			d.addAttention(index, d.normed)
			d.normalize(&l.mlpNorm, d.normed)
			d.projectUpGate(l, d.normed)
			d.project(&l.down, d.intermediate, d.residual, d.tokenCount, accumulate)
		case backends.PostNorm:
			d.addAttention(index, d.residual)
			d.normalize(&l.attentionNorm, d.residual)
			d.projectUpGate(l, d.residual)
			d.project(&l.down, d.intermediate, d.residual, d.tokenCount, accumulate)
			d.normalize(&l.mlpNorm, d.residual)
		case backends.Parallel, backends.ParallelSharedNorm:
			if l.mlpNorm.weight != nil {
				d.normalize(&l.mlpNorm, d.normed)
				d.projectUpGate(l, d.normed)
			}
			d.normalize(&l.attentionNorm, d.normed)
			if l.mlpNorm.weight == nil {
				d.projectUpGate(l, d.normed)
			}
			d.addAttention(index, d.normed)
			d.project(&l.down, d.intermediate, d.residual, d.tokenCount, accumulate)
		}
	}
	d.computeLogits()
	d.microBatch = d.microBatch[:0]
	d.tokenCount = 0
	return nil
}

func (d *decoder) embed() {
	arch := &d.arch
	embedded := d.residual
	if d.projectIn.panels > 0 {
		embedded = d.normed
	}
	for _, seg := range d.microBatch {
		for i, token := range seg.Tokens {
			x := embedded.from(seg.firstToken + i)[:arch.EmbeddingSize]
			d.embedding.readRow(x, int(token))
			d.kernels.Scale(x, x, float32(arch.EmbeddingScale))
		}
	}
	if d.projectIn.panels > 0 {
		d.project(&d.projectIn, embedded, d.residual, d.tokenCount, overwrite)
	}
	for _, seg := range d.microBatch {
		for i := range seg.Tokens {
			d.applyPositionEncoding(seg.firstToken+i, seg.Position+i)
		}
	}
}

// applyPositionEncoding adds a token's learned position embedding, or computes its RoPE
// cosines and sines for all layers.
func (d *decoder) applyPositionEncoding(token, position int) {
	if d.positionEmbeddings != nil {
		x := d.residual.from(token)
		for k, learned := range d.positionEmbeddings[position*d.arch.HiddenSize:][:d.arch.HiddenSize] {
			x[k] += learned
		}
	}
	cosSin := d.ropeCosSin.from(token)
	for i, frequency := range d.arch.RopeInvFreq {
		sin, cos := math.Sincos(frequency * float64(position))
		cosSin[i], cosSin[len(d.arch.RopeInvFreq)+i] = float32(cos), float32(sin)
	}
}

// addAttention adds to the residual stream.
func (d *decoder) addAttention(layer int, in activations) {
	d.project(&d.layers[layer].qkv, in, d.qkv, d.tokenCount, overwrite)
	d.attend(layer)
	d.project(&d.layers[layer].attentionOut, d.attentionOutput, d.residual, d.tokenCount, accumulate)
}

// projectUpGate is the first half of the MLP.
func (d *decoder) projectUpGate(l *layer, in activations) {
	d.task.gate = &l.gate
	d.project(&l.up, in, d.intermediate, d.tokenCount, activate)
}

// computeLogits computes the logits of the segments that end a span, in one pass over the LM head.
func (d *decoder) computeLogits() {
	d.task.outputRows = d.task.outputRows[:0]
	for _, seg := range d.microBatch {
		if seg.endsSpan {
			normed := d.normed.from(len(d.task.outputRows))
			x := d.residual.from(seg.firstToken + len(seg.Tokens) - 1)
			copy(normed, x[:d.arch.HiddenSize])
			d.finalNorm.apply(d.kernels, normed, normed)
			d.task.outputRows = append(d.task.outputRows, seg.Sequence)
		}
	}
	in := d.normed
	count := len(d.task.outputRows)
	if count == 0 {
		return
	}
	if d.projectOut.panels > 0 {
		d.project(&d.projectOut, in, d.residual, count, overwrite)
		in = d.residual
	}
	d.project(&d.lmHead, in, d.logits, count, scatter)
}
