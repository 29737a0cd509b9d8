package engine

import (
	"errors"
	"sync"

	"github.com/decodelab/decodelab/backends"
)

var errClosed = errors.New("the model is closed")

// lifetime counts the requests that use a model, so that its memory is freed after the last one.
type lifetime struct {
	mu            sync.Mutex
	requests      sync.WaitGroup
	requestCount  int
	callbackCount int // OnTokens and OnText calls in progress
	closed        bool
	// freeAfterLast is set if Close returned without waiting.
	freeAfterLast bool
}

// Close rejects new requests, waits for running ones, and frees the device memory.
// While an OnTokens or OnText callback is running, Close cannot wait, since that callback may be its
// caller. It then returns immediately, and the memory is freed when the last request returns.
func (m *Model) Close() error {
	l := &m.lifetime
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	if l.requestCount > 0 && l.callbackCount > 0 {
		l.freeAfterLast = true
		return nil
	}
	l.mu.Unlock()
	l.requests.Wait()
	l.mu.Lock()
	return m.free()
}

// free is idempotent. The caller holds lifetime.mu.
func (m *Model) free() error {
	if m.backendModel == nil {
		return nil
	}
	err := m.backendModel.Close()
	m.backendModel = nil
	if m.draft != nil {
		err = errors.Join(err, m.draft.Close())
	}
	return err
}

func (m *Model) beginRequest() error {
	l := &m.lifetime
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return errClosed
	}
	l.requestCount++
	l.requests.Add(1)
	return nil
}

func (m *Model) endRequest() error {
	l := &m.lifetime
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests.Done()
	l.requestCount--
	if l.requestCount == 0 && l.freeAfterLast {
		return m.free()
	}
	return nil
}

// runCallback runs the caller's code during a request.
func (l *lifetime) runCallback(callback func()) {
	l.addCallbacks(1)
	defer l.addCallbacks(-1)
	callback()
}

func (l *lifetime) addCallbacks(delta int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.callbackCount += delta
}

// withBatch allocates a batch for the duration of use, and keeps the model open until then.
func (m *Model) withBatch(sequences []backends.Sequence, eos []int32, use func(backends.Batch) error) (err error) {
	if err := m.beginRequest(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.endRequest()) }()
	batch, err := m.backendModel.NewBatch(sequences, eos)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, batch.Close()) }()
	return use(batch)
}
