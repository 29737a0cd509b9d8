// Package hub fetches model files from Hugging Face into the cache that its own
// clients use, so that neither downloads what the other already has.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
)

var (
	namePattern = regexp.MustCompile(`^(\w[\w.-]*/)?\w[\w.-]*$`)
	// hashPattern validates the server's commit and ETag before they become part of a path.
	hashPattern = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
)

// IsName reports whether name has the form of a repository's.
func IsName(name string) bool { return namePattern.MatchString(name) }

// Repo is one repository, pinned to the first commit that it sees so that its
// files belong together. A cached commit is used without network access.
type Repo struct {
	name, dir, commit string
	endpoint, token   string
	offline           bool
}

// Open reads the HF_* environment. It does not touch the network.
func Open(name string) *Repo {
	userHome, _ := os.UserHomeDir() // not needed if a variable names the cache
	userCache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(userHome, ".cache"))
	home := cmp.Or(os.Getenv("HF_HOME"), filepath.Join(userCache, "huggingface"))
	cache := cmp.Or(os.Getenv("HF_HUB_CACHE"), filepath.Join(home, "hub"))
	r := &Repo{
		name:     name,
		dir:      filepath.Join(cache, "models--"+strings.ReplaceAll(name, "/", "--")),
		endpoint: strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/"),
		token:    cmp.Or(os.Getenv("HF_TOKEN"), readLine(filepath.Join(home, "token"))),
		offline:  slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(os.Getenv("HF_HUB_OFFLINE"))),
	}
	if commit := readLine(r.refPath()); hashPattern.MatchString(commit) {
		r.commit = commit
	}
	return r
}

// Commit is the pinned commit. It is known after the first successful Fetch.
func (r *Repo) Commit() string { return r.commit }

// readLine returns the text of an optional file.
func readLine(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimSpace(string(data))
}

func (r *Repo) refPath() string { return filepath.Join(r.dir, "refs", "main") }

func (r *Repo) snapshotPath(file string) string {
	return filepath.Join(r.dir, "snapshots", r.commit, file)
}

func (r *Repo) noExistPath(file string) string {
	return filepath.Join(r.dir, ".no_exist", r.commit, file)
}

func (r *Repo) newMissingError(file string) error {
	return missingError(fmt.Sprintf("Hugging Face has no %s in %s", file, r.name))
}

// Fetch returns the cached path of a file at the repository's top level,
// downloading it if necessary. If there is no such file, the error matches fs.ErrNotExist.
func (r *Repo) Fetch(ctx context.Context, file string) (string, error) {
	if r.commit != "" {
		if _, err := os.Stat(r.snapshotPath(file)); err == nil {
			return r.snapshotPath(file), nil
		}
		if _, err := os.Stat(r.noExistPath(file)); err == nil {
			return "", r.newMissingError(file)
		}
	}
	if r.offline {
		return "", missingError(fmt.Sprintf("%s is not in the Hugging Face cache, and HF_HUB_OFFLINE is set", file))
	}
	commit, blob, err := r.fetchMetadata(ctx, file)
	if errors.Is(err, fs.ErrNotExist) && r.commit != "" {
		// The marker file only avoids a repeated request, so a read-only cache can omit it.
		marker := r.noExistPath(file)
		_ = errors.Join(os.MkdirAll(filepath.Dir(marker), 0o777), os.WriteFile(marker, nil, 0o666))
		return "", err
	}
	if err == nil {
		err = r.download(ctx, file, commit, blob)
	}
	if err != nil {
		return "", fmt.Errorf("downloading %s: %w", file, err)
	}
	r.commit = commit
	path := r.snapshotPath(file)
	return path, errors.Join(
		os.MkdirAll(filepath.Dir(path), 0o777),
		os.MkdirAll(filepath.Dir(r.refPath()), 0o777),
		renameio.Symlink(filepath.Join("..", "..", "blobs", blob), path),
		renameio.WriteFile(r.refPath(), []byte(commit), 0o666),
	)
}

type missingError string

func (e missingError) Error() string        { return string(e) }
func (e missingError) Is(target error) bool { return target == fs.ErrNotExist }
