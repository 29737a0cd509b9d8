package opencl

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/decodelab/decodelab/backends/gpu/driver"
	"github.com/decodelab/decodelab/backends/gpu/internal/native"
)

type program struct {
	handle handle
	name   string
}

// compilerMu is held from a build until its binary is read, since not every driver's compiler is thread-safe.
var compilerMu sync.Mutex

// build compiles a program from source or from a binary.
func (d *device) build(content []byte, create func(size *uint64, content **byte, code *result) handle) (handle, error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(&content[0])
	var code result
	built := create(new(uint64(len(content))), new(&content[0]), &code)
	if code != 0 {
		return 0, check("creating a program", code)
	}
	if code = cl.Build(built, 1, &d.id, "-cl-std=CL1.2 -w", 0, 0); code != 0 {
		defer cl.ReleaseProgram(built)
		var size uint64
		cl.BuildInfo(built, d.id, programBuildLog, 0, nil, &size)
		log := make([]byte, size+1)
		cl.BuildInfo(built, d.id, programBuildLog, size, &log[0], nil)
		return 0, fmt.Errorf("%w\n%s", check("building a program", code), native.String(log))
	}
	return built, nil
}

func (d *device) Compile(source string) ([]byte, error) {
	compilerMu.Lock()
	defer compilerMu.Unlock()
	built, err := d.build([]byte(source), func(size *uint64, text **byte, code *result) handle {
		return cl.FromSource(d.context, 1, text, size, code)
	})
	if err != nil {
		return nil, err
	}
	defer cl.ReleaseProgram(built)
	var size uint64
	if code := cl.ProgramInfo(built, programBinarySizes, 8, unsafe.Pointer(&size), nil); code != 0 || size == 0 {
		return nil, cmp.Or(check("sizing a program", code), errors.New("the OpenCL driver made an empty program"))
	}
	binary := make([]byte, size)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(&binary[0])
	return binary, check("reading a program", cl.ProgramInfo(built, programBinaries, 8, unsafe.Pointer(new(&binary[0])), nil))
}

func (d *device) Load(binary []byte, name string, _ driver.KernelAttributes) (driver.Kernel, error) {
	compilerMu.Lock()
	defer compilerMu.Unlock()
	built, err := d.build(binary, func(size *uint64, content **byte, code *result) handle {
		return cl.FromBinary(d.context, 1, &d.id, size, content, nil, code)
	})
	if err != nil {
		return 0, err
	}
	d.kernels = append(d.kernels, program{built, name})
	return driver.Kernel(len(d.kernels) - 1), nil
}

// commandList has a kernel object for each launch, so that its arguments are set once.
type commandList struct {
	queue    handle
	launches []launch
}

type launch struct {
	kernel        handle
	global, local uint64
}

func (d *device) Prepare(commands []driver.Command) (driver.CommandList, error) {
	s := &commandList{queue: d.queue}
	for _, command := range commands {
		var code result
		p := d.kernels[command.Kernel]
		kernel := cl.CreateKernel(p.handle, p.name, &code)
		if code == 0 {
			s.launches = append(
				s.launches,
				launch{kernel, uint64(command.GridSize * command.BlockSize), uint64(command.BlockSize)},
			)
			code = setArguments(kernel, command.Arguments)
		}
		if code != 0 {
			return nil, errors.Join(check("preparing "+p.name, code), s.Close())
		}
	}
	return s, nil
}

func setArguments(kernel handle, arguments []any) (code result) {
	for i, argument := range arguments {
		if buffer, isBuffer := argument.(driver.Buffer); isBuffer {
			code = cmp.Or(code, cl.SetArgument(kernel, uint32(i), 8, unsafe.Pointer(&buffer)))
		} else {
			code = cmp.Or(code, cl.SetArgument(kernel, uint32(i), 4, unsafe.Pointer(new(int32(argument.(int))))))
		}
	}
	return code
}

func (s *commandList) Enqueue() error {
	for i := range s.launches {
		l := &s.launches[i]
		if code := cl.Launch(s.queue, l.kernel, 1, nil, &l.global, &l.local, 0, nil, nil); code != 0 {
			return check("launching a kernel", code)
		}
	}
	return check("starting the queue", cl.Flush(s.queue))
}

func (s *commandList) Close() error {
	var code result
	for _, l := range s.launches {
		code = cmp.Or(code, cl.ReleaseKernel(l.kernel))
	}
	return check("freeing a kernel", code)
}
