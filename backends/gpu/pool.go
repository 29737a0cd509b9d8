package gpu

import (
	"errors"
	"slices"
)

// The pool keeps the workspaces of finished requests, since allocating one and recording its graphs
// takes longer than a short request. The newest is kept whatever its size, so that a repeated
// request never pays that again. All are freed when memory is short.
const (
	poolCapacity = 8
	poolBytes    = 1 << 30 // for all but the newest
)

// takeFromPool returns nil if the pool has no such workspace.
func (d *device) takeFromPool(weights *deviceWeights, key workspaceKey) *workspace {
	d.mu.Lock()
	defer d.mu.Unlock()
	index := slices.IndexFunc(d.pool, func(w *workspace) bool { return w.deviceWeights == weights && w.workspaceKey == key })
	if index < 0 {
		return nil
	}
	w := d.pool[index]
	d.pool = slices.Delete(d.pool, index, index+1)
	return w
}

// returnToPool adds a workspace, and frees the older ones that exceed the pool's limits.
func (d *device) returnToPool(newest *workspace) error {
	return d.withLock(func() error {
		keptCount := 1
		var keptBytes int64
		err := d.evict(func(w *workspace) bool {
			if keptCount == poolCapacity || keptBytes+w.scratch.bytes > poolBytes {
				return true
			}
			keptCount++
			keptBytes += w.scratch.bytes
			return false
		})
		d.pool = append(d.pool, newest)
		return err
	})
}

// evict frees the pooled workspaces that match, newest first. It requires the device mutex.
func (d *device) evict(predicate func(*workspace) bool) (err error) {
	for index := len(d.pool) - 1; index >= 0; index-- {
		if w := d.pool[index]; predicate(w) {
			d.pool = slices.Delete(d.pool, index, index+1)
			err = errors.Join(err, w.releaseCommandLists(), w.scratch.free())
		}
	}
	return err
}

func (d *device) evictAll() error { return d.evict(func(*workspace) bool { return true }) }
