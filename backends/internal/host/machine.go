package host

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/klauspost/cpuid/v2"
	"github.com/shirou/gopsutil/v4/mem"
)

// CPUName returns the CPU's brand name.
func CPUName() string { return cmp.Or(cpuid.CPU.BrandName, runtime.GOARCH+" CPU") }

const (
	// minCheckedBytes is the size below which an allocation is not checked.
	minCheckedBytes = 64 << 20
	// cleanupDelay lets models that were dropped without Close be unmapped.
	cleanupDelay = 200 * time.Millisecond
)

// FreeUnusedModels frees the models that were dropped without Close.
func FreeUnusedModels() {
	debug.FreeOSMemory()
	time.Sleep(cleanupDelay)
}

// CheckMemory rejects an allocation larger than the free memory, which the OOM killer
// would otherwise answer by killing the process.
func CheckMemory(subject string, bytes float64) error {
	if bytes < minCheckedBytes || bytes < getFreeMemory() {
		return nil
	}
	FreeUnusedModels()
	if free := getFreeMemory(); bytes > free {
		return fmt.Errorf("%s needs %.1f GB, and %.1f GB of memory is free", subject, bytes/1e9, free/1e9)
	}
	return nil
}

func getFreeMemory() float64 {
	free := math.Inf(1)
	if machine, err := mem.VirtualMemory(); err == nil {
		free = float64(machine.Available)
	}
	if container, err := memlimit.FromCgroup(); err == nil {
		free = min(free, float64(container))
	}
	return free
}
