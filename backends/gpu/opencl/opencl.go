// Package opencl drives any OpenCL 1.2 device. It loads the library when a device
// is opened, so it builds without cgo.
package opencl

import (
	"fmt"

	"github.com/decodelab/decodelab/backends/gpu/driver"
)

// requiredWorkGroupSize is the largest block that the kernels use.
const requiredWorkGroupSize = 256

type device struct {
	deviceDescription
	context, queue handle
	kernels        []program // by driver.Kernel
}

// Open opens a device. They are numbered across platforms, GPUs first. It stays open
// until the process exits.
func Open(index int) (driver.Device, error) {
	all, err := listDevices()
	switch {
	case err != nil:
		return nil, err
	case len(all) == 0:
		return nil, fmt.Errorf("%w: OpenCL has no devices; %s", driver.ErrNoDevice, installAdvice)
	case index >= len(all):
		return nil, fmt.Errorf("%w: OpenCL has %d devices, numbered from 0", driver.ErrNoDevice, len(all))
	}
	d := &device{deviceDescription: all[index]}
	if d.maxWorkGroupSize < requiredWorkGroupSize {
		return nil, fmt.Errorf(
			"%s supports work-groups of %d work-items, and the kernels need %d",
			d.info.Hardware,
			d.maxWorkGroupSize,
			requiredWorkGroupSize,
		)
	}
	var code result
	d.context = cl.CreateContext(0, 1, &d.id, 0, 0, &code)
	if code == 0 {
		d.queue = cl.CreateQueue(d.context, d.id, 0, &code)
	}
	return d, check("opening "+d.info.Hardware, code)
}

func (d *device) Info() driver.Info  { return d.info }
func (d *device) MakeCurrent() error { return nil }

// FreeBytes ignores other processes, whose memory OpenCL does not report.
func (d *device) FreeBytes(allocated int64) (int64, error) { return d.memory - allocated, nil }

func (d *device) Allocate(bytes int64) (driver.Buffer, error) {
	var code result
	buffer := cl.CreateBuffer(d.context, readWrite, uint64(bytes), 0, &code)
	return driver.Buffer(buffer), check("allocating", code)
}

func (d *device) Free(b driver.Buffer) error { return check("freeing", cl.ReleaseBuffer(handle(b))) }

func (d *device) Clear(b driver.Buffer, bytes int64) error {
	return check("clearing", cl.Fill(d.queue, handle(b), &make([]byte, 4)[0], 4, 0, uint64(bytes), 0, nil, nil))
}

func (d *device) Copy(to, from driver.Buffer, bytes int64) error {
	return check("copying", cl.Copy(d.queue, handle(from), handle(to), 0, 0, uint64(bytes), 0, nil, nil))
}

func (d *device) Write(b driver.Buffer, offset int64, data []byte) error {
	return check("writing", cl.Write(d.queue, handle(b), blocking, uint64(offset), uint64(len(data)), &data[0], 0, nil, nil))
}

func (d *device) Read(b driver.Buffer, offset int64, data []byte) error {
	return check("reading", cl.Read(d.queue, handle(b), blocking, uint64(offset), uint64(len(data)), &data[0], 0, nil, nil))
}

func (d *device) Synchronize() error { return check("waiting for the device", cl.Finish(d.queue)) }
