package safetensors

import (
	"encoding/binary"
	"fmt"
	"hash"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nlpodyssey/safetensors"
	"github.com/x448/float16"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/quant"
	"github.com/decodelab/decodelab/engine/internal/modelconfig"
)

// Weights implements backends.Weights for a checkpoint's safetensors files.
type Weights struct {
	files     *mappedFiles
	family    *modelconfig.Family
	arch      backends.Architecture
	stored    map[backends.TensorID][]storedTensor
	bytesRead atomic.Int64 // bytes
}

// storedTensor is one stored tensor, with a row for each output. A vector has one column.
type storedTensor struct {
	data       []byte
	dtype      quant.DType
	rows, cols int
	transposed bool
}

var dtypes = map[safetensors.DType]quant.DType{
	safetensors.F32: quant.F32, safetensors.F16: quant.F16, safetensors.BF16: quant.BF16,
}

// Open maps the files and checks every tensor against the architecture, so that Read cannot fail.
func Open(paths []string, family *modelconfig.Family, arch backends.Architecture) (*Weights, error) {
	files, err := mapFiles(paths)
	if err != nil {
		return nil, err
	}
	w := &Weights{files: files, family: family, arch: arch, stored: map[backends.TensorID][]storedTensor{}}
	if err := w.findTensors(); err != nil {
		files.close()
		return nil, err
	}
	return w, nil
}

func (w *Weights) findTensors() error {
	f, arch := w.family, w.arch
	for _, t := range arch.Tensors() {
		rows, cols := arch.Shape(t)
		if t.Bias || t.Role.IsNorm() {
			rows, cols = cols, 1
		}
		modules := f.Modules[t.Role]
		counts := []int{rows}
		if t.Role == backends.PositionEmbedding {
			counts[0] += f.PositionOffset
		} else if t.Role == backends.QKV && len(modules) > 1 {
			counts = []int{arch.NumHeads * arch.HeadDim, arch.NumKVHeads * arch.HeadDim, arch.NumKVHeads * arch.HeadDim}
		}
		for i, count := range counts {
			s := storedTensor{rows: count, cols: cols, transposed: f.Transposed && t.IsMatrix() && t.Role.InLayer()}
			if err := w.findTensor(&s, t, modules[i:][:len(modules)/len(counts)]); err != nil {
				return err
			}
			w.stored[t] = append(w.stored[t], s)
		}
	}
	return nil
}

// findTensor fills in s from the first of the modules that the files have.
func (w *Weights) findTensor(s *storedTensor, t backends.TensorID, modules []string) error {
	var names []string
	for _, name := range modules {
		if t.Role.InLayer() {
			name = fmt.Sprintf("%s.%d.%s", w.family.LayersModule, t.Layer, name)
		}
		if t.Bias {
			name += ".bias"
		} else {
			name += ".weight"
		}
		names = append(names, name, w.family.Prefix+name)
	}
	i := slices.IndexFunc(names, func(name string) bool { _, found := w.files.tensors[name]; return found })
	if i < 0 {
		return fmt.Errorf("the weights have no tensor %s", names[0])
	}
	view := w.files.tensors[names[i]]
	shape := []uint64{uint64(s.rows), uint64(s.cols)}
	if s.transposed {
		slices.Reverse(shape)
	} else if t.Bias || t.Role.IsNorm() {
		shape = shape[:1]
	}
	if !slices.Equal(view.Shape(), shape) {
		return fmt.Errorf("tensor %s has shape %v, but config.json implies %v", names[i], view.Shape(), shape)
	}
	var supported bool
	if s.dtype, supported = dtypes[view.DType()]; !supported {
		return fmt.Errorf("tensor %s is stored as %v; only F32, F16 and BF16 are supported", names[i], view.DType())
	}
	s.data = view.Data()
	return nil
}

// WriteStored writes the stored bytes of t to a hash.
func (w *Weights) WriteStored(t backends.TensorID, h hash.Hash) {
	for _, s := range w.stored[t] {
		for chunk := range slices.Chunk(s.data, releaseBytes) {
			h.Write(chunk)
			w.files.release()
		}
	}
}

// Close unmaps the files.
func (w *Weights) Close() { w.files.close() }

// DType is the stored dtype of the layers' matrices.
func (w *Weights) DType() quant.DType {
	return w.stored[backends.TensorID{Role: backends.QKV}][0].dtype
}

// releaseBytes is the amount read between two page releases, which bounds the resident
// memory of the mappings.
const releaseBytes = 2 << 20

// Read implements backends.Weights.
func (w *Weights) Read(t backends.TensorID, firstRow int, dst []float32) {
	stored := w.stored[t]
	cols := stored[0].cols
	if stored[0].transposed {
		stored[0].readTransposed(firstRow, dst)
		w.countRead(len(dst))
	} else {
		for i := range len(dst) / cols {
			s, row := w.locateRow(t, stored, firstRow+i)
			s.decode(dst[i*cols:][:cols], row*cols)
			w.countRead(cols)
		}
	}
	if t.Role.IsNorm() && !t.Bias {
		for i := range dst {
			dst[i] += w.family.NormWeightOffset
		}
	}
}

func (w *Weights) countRead(values int) {
	if bytes := 4 * int64(values); w.bytesRead.Add(bytes)%releaseBytes < bytes {
		w.files.release()
	}
}

func (w *Weights) locateRow(t backends.TensorID, stored []storedTensor, row int) (*storedTensor, int) {
	headDim := w.arch.HeadDim
	switch {
	case t.Role == backends.PositionEmbedding:
		row += w.family.PositionOffset
	case t.Role == backends.QKV && w.family.InterleavedQKV:
		kind, head := row/headDim/w.arch.NumHeads, row/headDim%w.arch.NumHeads
		row = (3*head+kind)*headDim + row%headDim
	}
	for row >= stored[0].rows {
		row -= stored[0].rows
		stored = stored[1:]
	}
	return &stored[0], row
}

func (s *storedTensor) readTransposed(firstRow int, dst []float32) {
	column := make([]float32, len(dst)/s.cols)
	for col := range s.cols {
		s.decode(column, col*s.rows+firstRow)
		for row, value := range column {
			dst[row*s.cols+col] = value
		}
	}
}

var f16Table = sync.OnceValue(func() *[1 << 16]float32 {
	var table [1 << 16]float32
	for bits := range table {
		table[bits] = float16.Frombits(uint16(bits)).Float32()
	}
	return &table
})

// decode converts len(dst) stored values, starting at index first.
func (s *storedTensor) decode(dst []float32, first int) {
	switch s.dtype {
	case quant.F32:
		data := s.data[4*first:]
		for i := range dst {
			dst[i] = math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:]))
		}
	case quant.F16:
		data := s.data[2*first:]
		table := f16Table()
		for i := range dst {
			dst[i] = table[binary.LittleEndian.Uint16(data[2*i:])]
		}
	default:
		data := s.data[2*first:]
		for i := range dst {
			dst[i] = quant.FromBF16(binary.LittleEndian.Uint16(data[2*i:]))
		}
	}
}
