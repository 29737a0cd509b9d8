package loadgen

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// MaxConcurrency limits the requests in flight.
const MaxConcurrency = 16384

// Schedule determines when each request of a round is sent.
type Schedule struct {
	// Concurrency is the maximum number of requests in flight.
	Concurrency int
	// Rate, unless it is 0, is the mean of Poisson arrivals per second (an open loop). A request is
	// then timed from its arrival, even if it waits for a slot. At 0, each request is sent as soon
	// as a slot is free (a closed loop).
	Rate float64
	Seed uint64
}

// Progress counts the finished requests of a round.
type Progress struct {
	RequestCount, FailureCount, OutputTokens int
	Elapsed                                  time.Duration
}

// Round is the result of Run.
type Round struct {
	Start time.Time
	// Duration lasts from the first send to the end of the last response.
	Duration  time.Duration
	Responses []Response
	// ClientDelay is the 99th percentile of the time by which this process woke up late during the
	// round. Sends may be late by about that much, and so may chunk times without kernel timestamps.
	ClientDelay time.Duration
}

type encodedRequest struct {
	path      string
	body      []byte
	maxTokens int
}

// runner is one round in progress.
type runner struct {
	client     *Client
	requests   []encodedRequest
	responses  []Response
	start      time.Time
	abort      context.CancelCauseFunc
	maxStalled int // consecutive timeouts after which the round is aborted

	mu           sync.Mutex
	progress     Progress
	stalledCount int
	onProgress   func(Progress)
}

// Run sends the requests. It calls onProgress after each, one call at a time. A failed request is
// recorded in its Response; Run fails only if ctx is canceled or the server has stopped responding.
func (c *Client) Run(
	ctx context.Context, requests []Request, schedule Schedule, onProgress func(Progress),
) (*Round, error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	r := &runner{
		client:     c,
		requests:   make([]encodedRequest, len(requests)),
		responses:  make([]Response, len(requests)),
		abort:      abort,
		maxStalled: 3 * schedule.Concurrency,
		onProgress: onProgress,
	}
	for i, request := range requests { // before the clock starts
		path, body, err := c.encodeBody(request)
		if err != nil {
			return nil, fmt.Errorf("encoding request %d: %w", i+1, err)
		}
		r.requests[i] = encodedRequest{path, body, request.MaxTokens}
	}
	stopProbe := startDelayProbe(ctx)
	r.start = time.Now()
	if schedule.Rate > 0 {
		r.runOpenLoop(ctx, schedule)
	} else {
		r.runClosedLoop(ctx, schedule.Concurrency)
	}
	round := &Round{Start: r.start, Duration: time.Since(r.start), Responses: r.responses}
	round.ClientDelay = stopProbe()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return round, nil
}

func (r *runner) runClosedLoop(ctx context.Context, concurrency int) {
	var workers sync.WaitGroup
	var sentCount atomic.Int64
	for range min(concurrency, len(r.requests)) {
		workers.Go(func() {
			for ctx.Err() == nil {
				index := int(sentCount.Add(1)) - 1
				if index >= len(r.requests) {
					return
				}
				r.complete(ctx, index, time.Now())
			}
		})
	}
	workers.Wait()
}

func (r *runner) runOpenLoop(ctx context.Context, schedule Schedule) {
	var inFlight sync.WaitGroup
	defer inFlight.Wait()
	slots := make(chan struct{}, schedule.Concurrency)
	for index, offset := range makeArrivals(len(r.requests), schedule) {
		arrival := r.start.Add(offset)
		sleepUntil(ctx, arrival)
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		inFlight.Go(func() {
			r.complete(ctx, index, arrival)
			<-slots
		})
	}
}

// makeArrivals samples a Poisson process, conditioned on its mean rate being exactly schedule.Rate:
// the first arrival is at 0, the last at (count-1)/Rate, and the others are uniform between them.
// Otherwise a round of 32 requests would miss the stated rate by 18%.
func makeArrivals(count int, schedule Schedule) []time.Duration {
	random := rand.New(rand.NewPCG(schedule.Seed, 0))
	span := float64(count-1) / schedule.Rate * float64(time.Second)
	arrivals := make([]time.Duration, count)
	for i := 1; i < count; i++ {
		arrivals[i] = time.Duration(span)
		if i < count-1 {
			arrivals[i] = time.Duration(span * random.Float64())
		}
	}
	slices.Sort(arrivals)
	return arrivals
}

func (r *runner) complete(ctx context.Context, index int, start time.Time) {
	response := r.client.complete(ctx, r.requests[index], start)
	response.Start = start.Sub(r.start)
	r.responses[index] = response

	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress.RequestCount++
	r.progress.Elapsed = time.Since(r.start)
	if response.Failure == nil {
		r.progress.OutputTokens += response.OutputTokens
	} else {
		r.progress.FailureCount++
	}
	if response.Failure != nil && response.Failure.Cause == Timeout {
		r.stalledCount++
	} else {
		r.stalledCount = 0
	}
	if r.stalledCount == r.maxStalled {
		r.abort(fmt.Errorf("%d consecutive requests failed: %w", r.stalledCount, response.Failure))
	}
	if r.onProgress != nil && ctx.Err() == nil {
		r.onProgress(r.progress)
	}
}

// sleepUntil is accurate to about 0.1 ms. Go's timers can be a millisecond late, so the end of the
// wait is a system call.
func sleepUntil(ctx context.Context, deadline time.Time) {
	const timerResolution = 2 * time.Millisecond
	if remaining := time.Until(deadline); remaining > timerResolution {
		select {
		case <-time.After(remaining - timerResolution):
		case <-ctx.Done():
			return
		}
	}
	for remaining := time.Until(deadline); remaining > 0; remaining = time.Until(deadline) {
		timeout := unix.NsecToTimeval(remaining.Nanoseconds())
		_, _ = unix.Select(0, nil, nil, nil, &timeout) // the loop resumes after EINTR
	}
}

// startDelayProbe measures how late this process wakes up. stop returns the 99th percentile.
func startDelayProbe(ctx context.Context) (stop func() time.Duration) {
	const interval = 10 * time.Millisecond
	ctx, cancel := context.WithCancel(ctx)
	var delays []time.Duration
	var probe sync.WaitGroup
	// A fixed schedule counts a long pause once for each interval that it covers.
	deadline := time.Now().Add(interval)
	probe.Go(func() {
		for ; ; deadline = deadline.Add(interval) {
			sleepUntil(ctx, deadline)
			delay := time.Since(deadline)
			if delay < 0 { // ctx was canceled
				return
			}
			delays = append(delays, delay)
		}
	})
	return func() time.Duration {
		cancel()
		probe.Wait()
		if len(delays) == 0 {
			return 0
		}
		slices.Sort(delays)
		return delays[len(delays)*99/100]
	}
}
