package hub

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/decodelab/decodelab/engine/progress"
)

const (
	lockRetryInterval = 200 * time.Millisecond
	megabyte          = 1e6
	// Only files named by their SHA-256 are large, and can be checked after a resume.
	checksumLength = 2 * sha256.Size
)

var errConnectionLost = errors.New("the connection was lost; the next attempt resumes the download")

// download stores a file in the blobs directory atomically. It uses the same lock file and
// partial file as huggingface_hub.
func (r *Repo) download(ctx context.Context, file, commit, blob string) error {
	path := filepath.Join(r.dir, "blobs", blob)
	lockPath := filepath.Join(filepath.Dir(r.dir), ".locks", filepath.Base(r.dir), blob+".lock")
	lock := flock.New(lockPath, flock.SetPermissions(0o666))
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.MkdirAll(filepath.Dir(lockPath), 0o777)); err != nil {
		return err
	}
	if _, err := lock.TryLockContext(ctx, lockRetryInterval); err != nil {
		return err
	}
	defer lock.Close()
	if _, err := os.Stat(path); err == nil {
		return nil
	}

	partial, err := os.OpenFile(path+".incomplete", os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	defer partial.Close()
	hasChecksum := len(blob) == checksumLength
	for downloadedBytes := int64(0); ; { // retry as long as each attempt makes progress
		size, err := r.resumeDownload(ctx, partial, file, commit, hasChecksum)
		if err == nil {
			break
		} else if !errors.Is(err, errConnectionLost) || size <= downloadedBytes {
			return err
		}
		downloadedBytes = size
	}
	if hasChecksum {
		hash := sha256.New()
		if _, err := io.Copy(hash, io.NewSectionReader(partial, 0, 1<<62)); err != nil {
			return err
		}
		if hex.EncodeToString(hash.Sum(nil)) != blob {
			return errors.Join(errors.New("the content does not match its checksum"), os.Remove(partial.Name()))
		}
	}
	if err := partial.Sync(); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}

// resumeDownload appends the rest of the file to partial, and returns the new size of partial.
func (r *Repo) resumeDownload(
	ctx context.Context, partial *os.File, file, commit string, resume bool,
) (size int64, err error) {
	if resume {
		if size, err = partial.Seek(0, io.SeekEnd); err != nil {
			return 0, err
		}
	}
	response, err := r.sendRequest(ctx, http.MethodGet, commit, file, size)
	if err != nil {
		return size, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusPartialContent {
		size = 0
	}
	if err := partial.Truncate(size); err != nil {
		return size, err
	}
	report := progress.Start(ctx, file, (size+response.ContentLength)/megabyte, "MB")
	for buffer := make([]byte, 1<<20); ; {
		count, readErr := response.Body.Read(buffer)
		if _, err := partial.Write(buffer[:count]); err != nil {
			return size, err
		}
		size += int64(count)
		report(size / megabyte)
		switch {
		case errors.Is(readErr, io.EOF):
			return size, nil
		case readErr != nil:
			return size, fmt.Errorf("%w: %w", errConnectionLost, readErr)
		}
	}
}
