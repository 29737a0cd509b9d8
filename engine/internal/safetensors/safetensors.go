// Package safetensors reads model weights from memory-mapped safetensors files.
package safetensors

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/edsrzf/mmap-go"
	"github.com/nlpodyssey/safetensors"
	"golang.org/x/sys/unix"
)

// mappedFiles are a model's safetensors files, mapped into memory.
type mappedFiles struct {
	mappings []mmap.MMap
	tensors  map[string]safetensors.TensorView
}

func mapFiles(paths []string) (*mappedFiles, error) {
	f := &mappedFiles{tensors: map[string]safetensors.TensorView{}}
	for _, path := range paths {
		if err := f.add(path); err != nil {
			f.close()
			return nil, fmt.Errorf("weights file %s: %w", filepath.Base(path), err)
		}
	}
	return f, nil
}

func (f *mappedFiles) add(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() == 0 {
		return errors.New("it is empty")
	}
	mapping, err := mmap.Map(file, mmap.RDONLY, 0)
	if err != nil {
		return err
	}
	f.mappings = append(f.mappings, mapping)
	content, err := safetensors.Deserialize(mapping)
	if err != nil {
		return fmt.Errorf("it is truncated or not in safetensors format (%d bytes: %w)", len(mapping), err)
	}
	for _, tensor := range content.Tensors() {
		f.tensors[tensor.Name] = tensor.TensorView
	}
	return nil
}

// release drops the mapped pages from resident memory. They are paged in again on demand.
func (f *mappedFiles) release() {
	for _, mapping := range f.mappings {
		_ = unix.Madvise(mapping, unix.MADV_DONTNEED) // only advice
	}
}

func (f *mappedFiles) close() {
	for _, mapping := range f.mappings {
		_ = mapping.Unmap() // read-only, so a failure loses nothing
	}
}
