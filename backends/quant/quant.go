// Package quant defines the weight formats: their names, sizes and rounding.
// Each back end chooses its own memory layout for them.
package quant

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/x448/float16"
)

// DType is the format of a model's matrices on a device.
type DType int

// Q8 and Q4 are llama.cpp's Q8_0 and Q4_0: each block of a row is stored as
// integers ("quants") and one f16 scale.
const (
	F32 DType = iota
	F16
	BF16
	Q8
	Q4
)

// BlockSize is the number of values in a quantized block. A row's last block is zero-padded.
const BlockSize = 32

var formats = [...]struct {
	name       string
	alias      string // PyTorch's or llama.cpp's name
	bits       int    // per value, excluding the scale
	scaleBytes int    // per block
}{
	F32:  {"f32", "float32", 32, 0},
	F16:  {"f16", "float16", 16, 0},
	BF16: {"bf16", "bfloat16", 16, 0},
	Q8:   {"q8", "q8_0", 8, 2},
	Q4:   {"q4", "q4_0", 4, 2},
}

func (d DType) String() string { return formats[d].name }

// Bits is the size of one value, excluding its block's scale.
func (d DType) Bits() int { return formats[d].bits }

// BlockBytes is the size of BlockSize values, including their scale.
func (d DType) BlockBytes() int { return formats[d].bits*BlockSize/8 + formats[d].scaleBytes }

// IsQuantized reports whether the format stores blocks of integers with a scale.
func (d DType) IsQuantized() bool { return formats[d].scaleBytes > 0 }

// ParseDType is the inverse of String. It ignores case, and also accepts PyTorch's and llama.cpp's names.
func ParseDType(name string) (DType, error) {
	var names []string
	for i, format := range formats {
		if strings.EqualFold(name, format.name) || strings.EqualFold(name, format.alias) {
			return DType(i), nil
		}
		names = append(names, format.name)
	}
	return 0, fmt.Errorf("dtype %q is not supported; use one of %s", name, strings.Join(names, ", "))
}

// FakeQuantize rounds a row in place to the values that the format would store.
func (d DType) FakeQuantize(row []float32) {
	switch d {
	case F16:
		for i, v := range row {
			row[i] = float16.Fromfloat32(v).Float32()
		}
	case BF16:
		for i, v := range row {
			row[i] = FromBF16(ToBF16(v))
		}
	case Q8, Q4:
		var quants [BlockSize]int8
		for block := range slices.Chunk(row, BlockSize) {
			scale := d.QuantizeBlock(block, &quants).Float32()
			for i := range block {
				block[i] = scale * float32(quants[i])
			}
		}
	}
}

// QuantizeBlock encodes up to BlockSize values. Quants range from -127 to 127 in Q8, and from -8 to 7 in Q4.
func (d DType) QuantizeBlock(block []float32, quants *[BlockSize]int8) (scale float16.Float16) {
	const signBit = 1 << 31
	var signedMax float32
	var absMaxBits uint32 // magnitudes order like their bit patterns, with NaN last
	for _, v := range block {
		if bits := math.Float32bits(v) &^ signBit; bits > absMaxBits {
			signedMax, absMaxBits = v, bits
		}
	}
	step := signedMax / -8
	if d == Q8 {
		step = math.Float32frombits(absMaxBits) / 127
	}
	var inverse float32
	if step != 0 {
		inverse = 1 / step
	}
	clear(quants[len(block):])
	for i, v := range block {
		scaled := float32(v * inverse) // the conversion prevents a fused multiply-add
		if d == Q8 {
			quants[i] = int8(float64(scaled) + math.Copysign(0.5, float64(scaled)))
		} else {
			quants[i] = min(15, int8(scaled+8.5)) - 8
		}
	}
	return float16.Fromfloat32(step)
}

// ToBF16 rounds to the nearest bfloat16, with ties to even.
func ToBF16(v float32) uint16 {
	bits := math.Float32bits(v)
	if v != v { // rounding could carry a NaN into another number
		return uint16(bits>>16) | 0x40
	}
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

// FromBF16 converts a bfloat16 to float32 exactly.
func FromBF16(bits uint16) float32 { return math.Float32frombits(uint32(bits) << 16) }
