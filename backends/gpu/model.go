package gpu

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/gpu/driver"
	"github.com/decodelab/decodelab/backends/quant"
)

// deviceWeights is a model's weights on a device, and the kernels chosen for them. It is separate
// from Model, so that the pool and the cleanup can refer to it without keeping a dropped model alive.
type deviceWeights struct {
	Backend
	arch     backends.Architecture
	dtype    quant.DType
	features Feature
	matmuls  map[backends.Role]matmulChoices
	memory   bufferSet
	buffers  map[backends.TensorID]driver.Buffer // 0 for a tensor that the model lacks
}

// Model is the backends.Model of a GPU.
type Model struct {
	*deviceWeights
	cleanup   runtime.Cleanup
	setupTime time.Duration
}

// LoadModel implements backends.Backend. The self-test and autotuning happen here, and so never
// inside a request.
func (b Backend) LoadModel(
	ctx context.Context, arch backends.Architecture, weights backends.Weights, dtype quant.DType,
) (backends.Model, error) {
	start := time.Now()
	statuses, err := b.CheckFeatures(ctx, dtype)
	if err != nil {
		return nil, err
	}
	selfTestTime := time.Since(start)
	var features Feature
	for _, status := range statuses {
		if status.Enabled {
			features |= status.Feature
		} else if status.Failed {
			b.logf(ctx, "%s: %s", b.device.info.Hardware, status)
		}
	}
	model, err := b.loadWithFeatures(ctx, arch, weights, dtype, features)
	if err != nil {
		return nil, err
	}
	model.setupTime += selfTestTime
	return model, nil
}

func (b Backend) loadWithFeatures(
	ctx context.Context, arch backends.Architecture, weights backends.Weights, dtype quant.DType, features Feature,
) (*Model, error) {
	if err := b.CheckMemory(arch, dtype); err != nil {
		return nil, err
	}
	w := b.newDeviceWeights(arch, dtype, features)
	err := w.upload(ctx, weights)
	start := time.Now()
	if err == nil && features.has(Autotune) {
		err = w.autotune(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, w.free())
	}
	model := &Model{deviceWeights: w, setupTime: time.Since(start)}
	model.cleanup = runtime.AddCleanup(model, func(w *deviceWeights) { _ = w.free() }, w)
	return model, nil
}

// newDeviceWeights chooses the default kernels, and allocates nothing.
func (b Backend) newDeviceWeights(arch backends.Architecture, dtype quant.DType, features Feature) *deviceWeights {
	w := &deviceWeights{
		Backend: b, arch: arch, dtype: dtype, features: features, memory: bufferSet{device: b.device},
		matmuls: map[backends.Role]matmulChoices{}, buffers: map[backends.TensorID]driver.Buffer{},
	}
	for _, role := range listMatmulRoles(arch) {
		w.matmuls[role] = matmulChoices{
			Decode:  w.newDecodeSpace(role).chooseDefaults(),
			Prefill: w.newPrefillSpace(role).chooseDefaults(),
		}
	}
	return w
}

// SetupTime is the part of LoadModel that the self-test and autotuning took.
func (m *Model) SetupTime() time.Duration { return m.setupTime }

// Features returns the features that the model uses.
func (m *Model) Features() Feature { return m.features }

// LaunchConfigs describes each matrix's kernel for each batch class of decode and of prefill.
func (m *Model) LaunchConfigs() string {
	var descriptions []string
	for _, role := range listMatmulRoles(m.arch) {
		descriptions = append(descriptions, fmt.Sprintf("%s: %s", matmulNames[role], m.matmuls[role]))
	}
	return strings.Join(descriptions, "; ")
}

// Bytes implements backends.Model.
func (m *Model) Bytes() int64 { return m.memory.bytes }

// Close implements backends.Model.
func (m *Model) Close() error {
	m.cleanup.Stop()
	return m.free()
}

func (w *deviceWeights) free() error {
	return w.device.withLock(func() error {
		evictErr := w.device.evict(func(pooled *workspace) bool { return pooled.deviceWeights == w })
		return errors.Join(evictErr, w.memory.free())
	})
}
