// Package toolchain builds the worker, and cells as plugins for it. A plugin loads
// only if both were built from the same packages by the same Go.
package toolchain

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"go/version"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// Toolkit is the module that cells are built on.
type Toolkit struct {
	Source  fs.FS
	Version string
	// Worker is the import path of its main package that calls worker.Serve.
	Worker string
	// Packages need no import line, like the standard library's, and are linked into the worker.
	Packages []string
	// Linked packages are in the worker but need an import line. Packages expose their types.
	Linked []string
	// Optional packages need no import line, and are built only if a cell uses them.
	Optional []string
}

// Toolchain is not safe for concurrent use.
type Toolchain struct {
	// Worker is the worker's executable.
	Worker string
	// Directory is the notebook's own module, in which the go command runs.
	Directory string
	// AutoGet fetches a module when it is first imported.
	AutoGet bool

	toolkit         Toolkit
	source, scratch string // the toolkit's source directory, and the kernel's scratch directory
	env             goSettings
	packages        map[string]*packageInfo // by import path
	candidates      map[string][]string     // by package name
	files           *token.FileSet
	importer        types.Importer
	docs            map[string]map[docKey]string // by filename
	plugins         int

	// loaded and sharedWorkerPackages map import paths to archives: those in the worker process, and
	// those in the cached worker executable.
	loaded, sharedWorkerPackages map[string]string
	fingerprint                  string // of go.mod and the local files, when the packages were listed
}

// goSettings are the go env values that affect build output.
type goSettings struct {
	GOTOOLDIR, GOVERSION, GOCACHE, GOMODCACHE, GOFLAGS, GOEXPERIMENT, GOAMD64, GOARM64, GOFIPS140 string
	CC, CGO_CFLAGS, CGO_LDFLAGS                                                                   string
}

// Open builds the worker and the toolkit, unless they are cached. scratch is a
// temporary directory that the caller removes.
func Open(ctx context.Context, toolkit Toolkit, scratch string) (*Toolchain, error) {
	if _, err := exec.LookPath("go"); err != nil {
		return nil, errors.New("cells are built by Go, and there is no go command on Jupyter's PATH")
	}
	source, err := extractSource(toolkit.Source)
	if err != nil {
		return nil, fmt.Errorf("caching the toolkit's source: %w", err)
	}
	t := &Toolchain{
		Directory: ModuleDirectory(scratch), AutoGet: true,
		toolkit: toolkit, source: source, scratch: scratch, packages: map[string]*packageInfo{},
	}
	t.resetImporter()
	if err := t.ResetModules(); err != nil {
		return nil, err
	}
	if err := t.readEnv(ctx); err != nil {
		return nil, err
	}
	if err := errors.Join(t.writeLinkDriver(), t.loadOrBuildCache(ctx)); err != nil {
		return nil, err
	}
	t.loaded = map[string]string{}
	t.fingerprint = t.computeFingerprint()
	t.markLoaded(t.workerPackages())
	t.sharedWorkerPackages = maps.Clone(t.loaded)
	return t, nil
}

// readEnv selects the Go release that built this program if the installed one differs, because the
// kernel reads the compiler's export data.
func (t *Toolchain) readEnv(ctx context.Context) error {
	read := func() error {
		output, err := t.run(ctx, "go", "env", "-json")
		if err != nil {
			return err
		}
		return json.Unmarshal(output, &t.env)
	}
	if err := read(); err != nil || version.Lang(t.env.GOVERSION) == version.Lang(runtime.Version()) {
		return err
	}
	t.env.GOVERSION = runtime.Version() // run passes it as GOTOOLCHAIN
	if err := read(); err != nil {
		return fmt.Errorf("cells need %s, which built decodelab; rebuild decodelab with your Go, "+
			"or let go download that release: %w", runtime.Version(), err)
	}
	return nil
}

// run returns the tool's stdout. If the tool fails, the error is its stderr.
func (t *Toolchain) run(ctx context.Context, tool string, args ...string) ([]byte, error) {
	command := exec.CommandContext(ctx, tool, args...)
	command.Dir = t.Directory
	command.Env = append(os.Environ(), "CGO_ENABLED=1", "GOWORK=off")
	release, _, _ := strings.Cut(t.env.GOVERSION, " ")
	if version.IsValid(release) { // keeps a module's go line from switching to a newer release
		command.Env = append(command.Env, "GOTOOLCHAIN="+release)
	}
	if !t.AutoGet {
		command.Env = append(command.Env, "GOPROXY=off")
	}
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	message := strings.TrimSpace(stderr.String())
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil && message != "":
		return output, errors.New(message)
	case err != nil:
		return output, fmt.Errorf("%s: %w", filepath.Base(tool), err)
	}
	return output, nil
}
