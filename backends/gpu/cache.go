package gpu

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/decodelab/decodelab/internal/diskcache"
)

// The disk cache holds compiled kernels, self-test results and autotuning results, for each kind of
// device and its software. It only saves time, so its errors are ignored. Entries are compressed
// because gzip's checksum keeps a corrupt binary from reaching the driver.
const (
	cacheName   = "gpu"
	cacheMaxAge = 30 * 24 * time.Hour // since the last use
)

func (d *device) cachePath(key string) (string, error) {
	directory, err := diskcache.Directory(cacheName)
	return filepath.Join(directory, fmt.Sprintf("%x.gz", sha256.Sum256(fmt.Appendln(nil, d.info, key)))), err
}

func (d *device) readCache(key string) (content []byte, found bool) {
	path, err := d.cachePath(key)
	if err != nil {
		return nil, false
	}
	_ = diskcache.Touch(path)
	content, err = readCompressed(path)
	return content, err == nil
}

func readCompressed(path string) ([]byte, error) {
	compressed, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

func (d *device) writeCache(key string, content []byte) {
	path, err := d.cachePath(key)
	if err != nil || os.MkdirAll(filepath.Dir(path), 0o700) != nil {
		return
	}
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, _ = writer.Write(content) // writing to memory cannot fail
	_ = writer.Close()
	_ = renameio.WriteFile(path, compressed.Bytes(), 0o600)
}

// loadResult returns a self-test or autotuning result for these kernels. It requires setupMu.
func (d *device) loadResult(key string) (result []byte, found bool) {
	if result, found := d.results[key]; found {
		return result, true
	}
	return d.readCache(KernelVersion() + key)
}

// storeResult returns the result to use. The first one stored is never replaced, so all processes of
// an experiment run the same kernels, even if two of them tuned concurrently. It requires setupMu.
func (d *device) storeResult(key string, result []byte) []byte {
	if earlier, found := d.loadResult(key); found {
		return earlier
	}
	d.results[key] = result
	d.writeCache(KernelVersion()+key, result)
	return result
}

func pruneCache() {
	if directory, err := diskcache.Directory(cacheName); err == nil {
		diskcache.Prune(directory, cacheMaxAge)
	}
}
