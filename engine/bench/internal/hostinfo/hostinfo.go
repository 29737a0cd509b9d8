// Package hostinfo describes this machine and process for run files, without identifying them.
package hostinfo

import (
	"os"
	"runtime"
	"sync"

	"github.com/shirou/gopsutil/v4/mem"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/decodelab/decodelab/analysis"
	"github.com/decodelab/decodelab/backends/cpu"
	"github.com/decodelab/decodelab/internal/buildinfo"
)

// Machine describes the CPU, the memory and the operating system.
var Machine = sync.OnceValue(func() analysis.Machine {
	machine := analysis.Machine{
		Processor: cpu.New(0).Device().Hardware,
		Cores:     runtime.NumCPU(),
		System:    runtime.GOOS + "/" + runtime.GOARCH,
	}
	if memory, err := mem.VirtualMemory(); err == nil {
		machine.MemoryBytes = int64(memory.Total)
	}
	return machine
})

// Build is the version of decodelab and of Go.
func Build() string { return buildinfo.Version() + " " + runtime.Version() }

// ResidentBytes is this process's resident memory, or 0 if it is unknown.
func ResidentBytes() int64 {
	memory, err := (&process.Process{Pid: int32(os.Getpid())}).MemoryInfo()
	if err != nil {
		return 0
	}
	return int64(memory.RSS)
}
