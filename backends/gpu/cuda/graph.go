package cuda

import (
	"cmp"
	"runtime"
	"unsafe"

	"github.com/decodelab/decodelab/backends/gpu/driver"
)

type commandList struct {
	*device
	commands []driver.Command
	graph    handle
}

func (d *device) Prepare(commands []driver.Command) (driver.CommandList, error) {
	return &commandList{device: d, commands: commands}, nil
}

// Enqueue launches the commands one by one the first time, and captures them as a graph while the
// GPU works. That also lets cuBLAS initialize itself, which it cannot do during a capture.
func (l *commandList) Enqueue() error {
	if l.graph != 0 {
		return l.api.check("launching a graph", l.api.LaunchGraph(l.graph, l.stream))
	}
	if err := l.launchAll(); err != nil {
		return err
	}
	if err := l.api.check("beginning a capture", l.api.BeginCapture(l.stream, captureThreadLocal)); err != nil {
		return err
	}
	var captured, executable handle
	// The capture must end even after an error, or the stream stays unusable.
	err := cmp.Or(l.launchAll(), l.api.check("ending a capture", l.api.EndCapture(l.stream, &captured)))
	if captured != 0 {
		defer l.api.DestroyGraph(captured)
	}
	if err != nil {
		return err
	}
	if err := l.api.check("instantiating a graph", l.api.Instantiate(&executable, captured, 0)); err != nil {
		return err
	}
	l.graph = executable
	l.commands = nil
	return nil
}

func (l *commandList) launchAll() (err error) {
	for _, command := range l.commands {
		if command.GEMM != nil {
			err = l.launchGEMM(command.GEMM)
		} else {
			err = l.launchKernel(command.Launch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *device) launchKernel(launch driver.Launch) error {
	// The host is little-endian, so an int argument is the start of its 64 bits.
	values := make([]uint64, len(launch.Arguments))
	pointers := make([]unsafe.Pointer, len(launch.Arguments))
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(&values[0])
	for i, argument := range launch.Arguments {
		if buffer, isBuffer := argument.(driver.Buffer); isBuffer {
			values[i] = uint64(buffer)
		} else {
			values[i] = uint64(argument.(int))
		}
		pointers[i] = unsafe.Pointer(&values[i])
	}
	function := handle(launch.Kernel)
	config := &launchConfig{
		grid: [3]uint32{uint32(launch.GridSize), 1, 1}, block: [3]uint32{uint32(launch.BlockSize), 1, 1},
		sharedBytes: uint32(launch.DynamicSharedBytes), stream: d.stream,
	}
	if !launch.UsesPDL {
		return d.api.check("launching a kernel",
			d.api.Launch(function, config.grid[0], 1, 1, config.block[0], 1, 1, config.sharedBytes, d.stream, &pointers[0], nil))
	}
	config.attributes = &launchAttribute{id: launchAttributePDL, value: 1}
	config.attributeCount = 1
	pinner.Pin(config.attributes)
	return d.api.check("launching a kernel", d.pdl.Launch(unsafe.Pointer(config), function, &pointers[0], nil))
}

func (l *commandList) Close() error {
	if l.graph == 0 {
		return nil
	}
	return l.api.check("destroying a graph", l.api.DestroyGraphExec(l.graph))
}
