package engine

import (
	"context"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/engine/internal/checkpoint"
)

// LoadWeights is Load with other weights.
func (c Config) LoadWeights(ctx context.Context, weights backends.Weights) (*Model, error) {
	device, err := c.OpenDevice(ctx)
	if err != nil {
		return nil, err
	}
	source, err := checkpoint.Open(ctx, c.Model, true)
	if err != nil {
		return nil, err
	}
	source.Weights = weights
	return c.loadCheckpoint(ctx, device, source)
}

// BackendModel returns the back end's model.
func (m *Model) BackendModel() backends.Model { return m.backendModel }
