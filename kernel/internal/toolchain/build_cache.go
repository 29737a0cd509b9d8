package toolchain

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/decodelab/decodelab/internal/diskcache"
)

// buildCache is the go list output for the toolkit. Listing it again would dominate start-up time.
type buildCache struct {
	Packages   map[string]*packageInfo
	Candidates map[string][]string
}

// cachePath is shared by the kernels that have the same toolkit and Go settings.
func (t *Toolchain) cachePath(kind string) string {
	return filepath.Join(t.source, fmt.Sprintf("%.4x", sha256.Sum256(fmt.Append(nil, t.env))), kind)
}

func (t *Toolchain) sharedWorker() string { return t.cachePath("decodelab-worker") }

// loadOrBuildCache builds the worker and the toolkit, unless they are cached.
func (t *Toolchain) loadOrBuildCache(ctx context.Context) error {
	t.Worker = t.sharedWorker()
	if t.loadCache() {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(t.Worker), 0o700); err != nil {
		return err
	}
	lock := flock.New(t.cachePath("lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	if t.loadCache() { // another kernel built it while holding the lock
		return nil
	}
	if err := t.build(ctx, append(t.linkedPackages(), t.toolkit.Worker, "runtime/cgo")); err != nil {
		return err
	}
	if err := t.listCandidates(ctx); err != nil {
		return err
	}
	if err := t.buildWorker(ctx); err != nil {
		return err
	}
	text, err := json.Marshal(buildCache{t.packages, t.candidates})
	if err != nil {
		return err
	}
	return renameio.WriteFile(t.cachePath("packages.json"), text, 0o600)
}

// loadCache also touches each archive, because Go's build cache evicts unused entries.
func (t *Toolchain) loadCache() bool {
	var cache buildCache
	text, err := os.ReadFile(t.cachePath("packages.json"))
	if err != nil || json.Unmarshal(text, &cache) != nil {
		return false
	}
	for _, p := range cache.Packages {
		if diskcache.Touch(p.Export) != nil {
			return false
		}
	}
	if diskcache.Touch(t.Worker) != nil {
		return false
	}
	t.packages = cache.Packages
	t.candidates = cache.Candidates
	return true
}

func (t *Toolchain) buildWorker(ctx context.Context) error {
	table, err := t.symbolTable()
	if err != nil {
		return err
	}
	tableFile, overlayFile := filepath.Join(t.scratch, "symbols.go"), filepath.Join(t.scratch, "overlay.json")
	tablePath := filepath.Join(t.packages[t.toolkit.Worker].Dir, "symbols.go")
	overlay, _ := json.Marshal(map[string]any{"Replace": map[string]string{tablePath: tableFile}})
	if err := writeFiles(map[string][]byte{tableFile: table, overlayFile: overlay}); err != nil {
		return err
	}
	// Omitting DWARF halves the link time, and stack traces do not need it.
	_, err = t.run(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-mod=mod", "-ldflags=-w",
		"-overlay", overlayFile, "-o", t.Worker, t.toolkit.Worker)
	return err
}

func writeFiles(contents map[string][]byte) error {
	for path, content := range contents {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
