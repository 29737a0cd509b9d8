// Package energy measures the energy of prefill and decode with RAPL and NVML.
package energy

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/engine"
)

const (
	powercapDir = "/sys/class/powercap"
	// window is long compared with the 20 to 100 ms between updates of a GPU's counter.
	window = time.Second
)

// counter is a cumulative energy counter, in joules.
type counter struct {
	read      func() (joules float64, known bool)
	wrapValue float64 // at which it restarts from 0
	component func(*analysis.Joules) *float64
}

// findRAPLCounters returns those that this user may read. By default Linux allows only root.
func findRAPLCounters(dir string) (counters []counter) {
	zones, _ := filepath.Glob(filepath.Join(dir, "intel-rapl:*")) // AMD's zones have this name too
	for _, zone := range zones {
		readJoules := func(file string) (float64, bool) {
			text, _ := os.ReadFile(filepath.Join(zone, file))
			microjoules, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
			return microjoules / 1e6, err == nil
		}
		c := counter{read: func() (float64, bool) { return readJoules("energy_uj") }}
		c.wrapValue, _ = readJoules("max_energy_range_uj")
		name, _ := os.ReadFile(filepath.Join(zone, "name"))
		switch {
		case strings.HasPrefix(string(name), "package"):
			c.component = func(j *analysis.Joules) *float64 { return &j.CPU }
		case strings.HasPrefix(string(name), "dram"):
			c.component = func(j *analysis.Joules) *float64 { return &j.RAM }
		default: // a part of a package, or the entire platform
			continue
		}
		if _, readable := c.read(); readable {
			counters = append(counters, c)
		}
	}
	return counters
}

// measureMean calls work repeatedly for at least duration, and returns the mean energy of a call.
func measureMean(counters []counter, duration time.Duration, work func() error) (mean analysis.Joules, err error) {
	before := make([]float64, len(counters))
	for i, c := range counters {
		before[i], _ = c.read() // it has been checked for readability
	}
	callCount := 0
	for start := time.Now(); callCount == 0 || time.Since(start) < duration; callCount++ {
		if err := work(); err != nil {
			return mean, err
		}
	}
	for i, c := range counters {
		after, known := c.read()
		if !known {
			continue
		}
		if after < before[i] {
			after += c.wrapValue
		}
		*c.component(&mean) += max(after-before[i], 0) / float64(callCount)
	}
	return mean, nil
}

// Measure makes additional calls, as optimum-benchmark does. The decode energy is that of a
// complete request minus that of a request for one token. Both results are zero without a counter.
func Measure(ctx context.Context, m *engine.Model, request engine.Request) (prefill, decode analysis.Joules, err error) {
	counters := findRAPLCounters(powercapDir)
	if _, known := m.Device().Joules(); known {
		gpu := func(j *analysis.Joules) *float64 { return &j.GPU }
		counters = append(counters, counter{read: m.Device().Joules, component: gpu})
	}
	if len(counters) == 0 {
		return prefill, decode, nil
	}
	generate := func() error {
		_, err := m.Generate(ctx, request)
		return err
	}
	total, err := measureMean(counters, window, generate)
	if err != nil {
		return prefill, decode, err
	}
	request.Rows = slices.Clone(request.Rows)
	for r, row := range request.Rows {
		request.Rows[r].MaxNewTokens = min(row.MaxNewTokens, 1)
	}
	prefill, err = measureMean(counters, window, generate)
	decode = analysis.Joules{
		CPU: max(total.CPU-prefill.CPU, 0),
		RAM: max(total.RAM-prefill.RAM, 0),
		GPU: max(total.GPU-prefill.GPU, 0),
	}
	return prefill, decode, err
}
