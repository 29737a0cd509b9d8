package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/decodelab/decodelab/backends/gpu/driver"
	"github.com/decodelab/decodelab/backends/internal/host"
)

// device shares a driver's one queue among goroutines, and accounts for its memory.
type device struct {
	driver.Device
	name           string
	info           driver.Info
	allocatedBytes atomic.Int64

	setupMu sync.Mutex        // serializes self-tests and autotuning, and guards results
	results map[string][]byte // of both, in case the disk cache is not writable

	mu      sync.Mutex // guards the driver and the following fields
	kernels map[kernel]driver.Kernel
	pool    []*workspace // oldest first
}

func newDevice(opened driver.Device, name string) *device {
	return &device{
		Device: opened, name: name, info: opened.Info(),
		results: map[string][]byte{}, kernels: map[kernel]driver.Kernel{},
	}
}

// withLock runs work on a locked OS thread while holding the device mutex. Callers enqueue at most
// one chunk per call, so concurrent requests interleave.
func (d *device) withLock(work func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := d.MakeCurrent(); err != nil {
		return err
	}
	return work()
}

// ensureFreeMemory returns an error if buffers of those sizes cannot be allocated, even after the
// pool and unreachable models have been freed.
func (d *device) ensureFreeMemory(subject string, sizes []int64) error {
	var requiredBytes float64
	for _, size := range sizes {
		requiredBytes += float64(size)
	}
	var freeBytes int64
	readFreeBytes := func() (err error) {
		freeBytes, err = d.FreeBytes(d.allocatedBytes.Load())
		return err
	}
	err := d.withLock(readFreeBytes)
	if err == nil && requiredBytes > float64(freeBytes) {
		host.FreeUnusedModels()
		err = d.withLock(func() error { return cmp.Or(d.evictAll(), readFreeBytes()) })
	}
	largest := slices.Max(sizes)
	switch {
	case err != nil:
		return err
	case requiredBytes > float64(freeBytes):
		return fmt.Errorf("%w: %s needs %.3g GB, and %s has %.3g GB free",
			driver.ErrOutOfMemory, subject, requiredBytes/1e9, d.info.Hardware, float64(freeBytes)/1e9)
	case largest > d.info.MaxBufferBytes:
		return fmt.Errorf("%w: %s needs a buffer of %.3g GB, and %s allows %.3g GB",
			driver.ErrOutOfMemory, subject, float64(largest)/1e9, d.info.Hardware, float64(d.info.MaxBufferBytes)/1e9)
	case !d.info.IsGPU:
		return host.CheckMemory(subject, requiredBytes)
	}
	return nil
}

// bufferSet is a set of buffers that are freed together. Its methods require the device mutex.
type bufferSet struct {
	device  *device
	buffers []driver.Buffer
	bytes   int64
}

// allocate returns a null pointer for 0 bytes.
func (s *bufferSet) allocate(bytes int64) (driver.Buffer, error) {
	if bytes == 0 {
		return 0, nil
	}
	buffer, err := s.device.Allocate(bytes)
	if errors.Is(err, driver.ErrOutOfMemory) && len(s.device.pool) > 0 {
		if err := s.device.evictAll(); err != nil {
			return 0, err
		}
		buffer, err = s.device.Allocate(bytes)
	}
	if err != nil {
		return 0, err
	}
	s.buffers = append(s.buffers, buffer)
	s.bytes += bytes
	s.device.allocatedBytes.Add(bytes)
	return buffer, nil
}

// allocation is a buffer to allocate.
type allocation struct {
	buffer     *driver.Buffer
	bytes      int64
	skipsClear bool
}

// allocateAll takes the device mutex itself. After an error it frees the whole set.
func (s *bufferSet) allocateAll(subject string, allocations []allocation) error {
	var sizes []int64
	for _, a := range allocations {
		sizes = append(sizes, a.bytes)
	}
	if err := s.device.ensureFreeMemory(subject, sizes); err != nil {
		return err
	}
	return s.device.withLock(func() (err error) {
		for _, a := range allocations {
			*a.buffer, err = s.allocate(a.bytes)
			if err == nil && a.bytes > 0 && !a.skipsClear {
				err = s.device.Clear(*a.buffer, a.bytes)
			}
			if err != nil {
				return errors.Join(err, s.free())
			}
		}
		return nil
	})
}

func (s *bufferSet) free() error {
	err := s.device.Synchronize()
	for _, buffer := range s.buffers {
		err = cmp.Or(err, s.device.Free(buffer))
	}
	s.device.allocatedBytes.Add(-s.bytes)
	s.buffers = nil
	s.bytes = 0
	return err
}
