package gpu

import (
	"context"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/decodelab/decodelab/backends/gpu/driver"
)

// command is a driver.Command whose kernel may not be compiled yet.
type command struct {
	driver.Command
	kernel kernel
}

// compile builds the missing kernels on every core, while other requests use the device.
func (d *device) compile(ctx context.Context, plan []command) ([]driver.Command, error) {
	missing := map[kernel]bool{}
	d.mu.Lock()
	for _, c := range plan {
		if _, isLoaded := d.kernels[c.kernel]; !isLoaded && c.GEMM == nil {
			missing[c.kernel] = true
		}
	}
	d.mu.Unlock()

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for k := range missing {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return d.loadKernel(k)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	commands := make([]driver.Command, len(plan))
	for i, c := range plan {
		commands[i] = c.Command
		commands[i].Kernel = d.kernels[c.kernel]
	}
	return commands, nil
}

func (d *device) compileCached(source string) ([]byte, error) {
	if binary, found := d.readCache(source); found {
		return binary, nil
	}
	binary, err := d.Compile(source)
	if err == nil {
		d.writeCache(source, binary)
	}
	return binary, err
}

func (d *device) loadKernel(k kernel) error {
	binary, err := d.compileCached(k.buildSource(d.info))
	if err != nil {
		return fmt.Errorf("compiling kernel %s: %w", k.name, err)
	}
	return d.withLock(func() error {
		if _, isLoaded := d.kernels[k]; isLoaded { // by a concurrent request
			return nil
		}
		loaded, err := d.Load(binary, k.name, k.attributes)
		if err == nil {
			d.kernels[k] = loaded
		}
		return err
	})
}
