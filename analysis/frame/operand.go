package frame

import (
	"fmt"
	"slices"
)

// operand is the value of an expression: a column, a scalar, or a lazy float computation.
type operand struct {
	*column
	// isScalar means that column has one row, which stands for every row.
	isScalar bool
	// newReader, if set, computes the values; column then has only a kind. Chained arithmetic
	// runs a block at a time, in the cache, and allocates no intermediate column.
	newReader func() blockReader[float64]
}

const blockSize = 1024

// blockReader returns the values of up to blockSize rows. They are valid until its next call.
type blockReader[T any] func(start, end int) []T

func newScalar(value any) (operand, error) {
	c, err := newColumn("", []any{value})
	return operand{column: c, isScalar: true}, err
}

func newIntScalar(value int) operand {
	return operand{column: newIntColumn([]int{value}, nil), isScalar: true}
}

func (o operand) isEmpty() bool { return o.newReader == nil && o.column.isEmpty() }

func (o operand) describe() string {
	switch {
	case o.isScalar:
		return fmt.Sprintf("%#v", o.cell(0))
	case o.name != "":
		return fmt.Sprintf("column %q (%s)", o.name, o.kind)
	}
	return fmt.Sprintf("%s values", o.kind)
}

// index maps a row of the frame to a row of a column or scalar.
func (o operand) index(row int) int {
	if o.isScalar {
		return 0
	}
	return row
}

func newSliceReader[T any](values []T, isScalar bool) blockReader[T] {
	if isScalar {
		block := slices.Repeat(values, blockSize)
		return func(start, end int) []T { return block[:end-start] }
	}
	return func(start, end int) []T { return values[start:end] }
}

func (o operand) newIntReader() blockReader[int] { return newSliceReader(o.ints, o.isScalar) }

func (o operand) newFloatReader() blockReader[float64] {
	if o.newReader != nil {
		return o.newReader()
	}
	if o.isScalar || o.kind == floatKind {
		return newSliceReader(o.asFloats(), o.isScalar)
	}
	block := make([]float64, blockSize)
	return func(start, end int) []float64 {
		o.copyFloats(block[:end-start], start)
		return block[:end-start]
	}
}

// forEachBlock calls newWorker once per goroutine, and the result on each of its blocks.
func forEachBlock(rowCount int, newWorker func() func(start, end int)) {
	parallelRows(rowCount, func(start, end int) {
		process := newWorker()
		for ; start < end; start += blockSize {
			process(start, min(start+blockSize, end))
		}
	})
}

// materialize returns a column with one value per row of the frame.
func (e *evaluator) materialize(o operand) *column {
	rowCount := e.frame.Len()
	if o.isScalar {
		return o.take(make([]int32, rowCount))
	}
	if o.newReader == nil {
		return o.column
	}
	values := make([]float64, rowCount)
	forEachBlock(rowCount, func() func(start, end int) {
		read := o.newReader()
		return func(start, end int) { copy(values[start:end], read(start, end)) }
	})
	return newFloatColumn(values)
}

// resolve computes a lazy operand, so that its cells can be read.
func (e *evaluator) resolve(o operand) operand {
	if o.newReader != nil {
		return operand{column: e.materialize(o)}
	}
	return o
}

// floatKernel computes destination[i] from left[i] and right[i].
type floatKernel func(destination, left, right []float64)

func elementwise(function func(a, b float64) float64) floatKernel {
	return func(destination, left, right []float64) {
		for i := range destination {
			destination[i] = function(left[i], right[i])
		}
	}
}

// applyKernel returns a scalar for two scalars, and otherwise a lazy operand.
func applyKernel(kernel floatKernel, left, right operand) (operand, error) {
	for _, o := range []operand{left, right} {
		if o.kind == stringKind && !o.isEmpty() {
			return operand{}, fmt.Errorf("expected numbers, found %s", o.describe())
		}
	}
	if left.isScalar && right.isScalar {
		result := make([]float64, 1)
		kernel(result, left.asFloats(), right.asFloats())
		return operand{column: newFloatColumn(result), isScalar: true}, nil
	}
	return operand{column: &column{kind: floatKind}, newReader: func() blockReader[float64] {
		readLeft, readRight := left.newFloatReader(), right.newFloatReader()
		block := make([]float64, blockSize)
		return func(start, end int) []float64 {
			kernel(block[:end-start], readLeft(start, end), readRight(start, end))
			return block[:end-start]
		}
	}}, nil
}
