package hub

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const (
	commit  = "0123456789abcdef0123456789abcdef01234567"
	content = "the weights"
)

var checksum = fmt.Sprintf("%x", sha256.Sum256([]byte(content)))

// startFakeHub starts a Hub that, like the real one, redirects large files to another host.
func startFakeHub(t *testing.T) (cache string, requests *atomic.Int64) {
	requests = &atomic.Int64{}
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the token reached the storage host")
		}
		switch r.URL.Path {
		case "/damaged":
			fmt.Fprint(w, "other bytes")
		case "/flaky": // only four bytes get through each time
			var from int
			_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &from)
			w.Header().Set("Content-Length", fmt.Sprint(len(content)-from))
			w.WriteHeader(http.StatusPartialContent)
			fmt.Fprint(w, content[from:min(from+4, len(content))])
		default:
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
		}
	}))
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		switch file := path.Base(r.URL.Path); {
		case r.Header.Get("Authorization") != "Bearer secret":
			w.WriteHeader(http.StatusUnauthorized)
		case file == "limited" && requests.Load() < 3 || file == "refused":
			w.Header().Set("RateLimit", `"resolvers";r=0;t=0`)
			w.WriteHeader(http.StatusTooManyRequests)
		case file == "absent":
			w.WriteHeader(http.StatusNotFound)
		case file == "escaping":
			w.Header().Set("X-Repo-Commit", commit)
			w.Header().Set("Etag", "../../outside")
		default:
			w.Header().Set("X-Repo-Commit", commit)
			w.Header().Set("X-Linked-Etag", `"`+checksum+`"`)
			http.Redirect(w, r, storage.URL+"/"+file, http.StatusFound)
		}
	}))
	t.Cleanup(storage.Close)
	t.Cleanup(hub.Close)
	cache = t.TempDir()
	for name, value := range map[string]string{
		"HF_ENDPOINT": hub.URL, "HF_HUB_CACHE": cache, "HF_TOKEN": "secret", "HF_HUB_OFFLINE": "",
	} {
		t.Setenv(name, value)
	}
	return filepath.Join(cache, "models--org--model"), requests
}

func TestFetchFillsTheStandardCacheOnce(t *testing.T) {
	cache, requests := startFakeHub(t)
	for range 2 {
		got, err := Open("org/model").Fetch(t.Context(), "whole")
		if err != nil || got != filepath.Join(cache, "snapshots", commit, "whole") {
			t.Fatalf("got %q, error %v", got, err)
		}
	}
	for file, expected := range map[string]string{
		"refs/main": commit, "blobs/" + checksum: content, "snapshots/" + commit + "/whole": content,
	} {
		if got, err := os.ReadFile(filepath.Join(cache, file)); string(got) != expected {
			t.Errorf("%s contains %q, error %v", file, got, err)
		}
	}
	if requests.Load() != 2 {
		t.Errorf("%d requests, expected one HEAD and one GET", requests.Load())
	}
}

func TestDownloadsResume(t *testing.T) {
	for _, c := range []struct {
		file, partialContent string
		requests             int64
	}{{"flaky", "", 1 + 3}, {"flaky", content[:8], 1 + 1}, {"whole", content, 1 + 2}} {
		cache, requests := startFakeHub(t)
		partial := filepath.Join(cache, "blobs", checksum+".incomplete")
		err := errors.Join(os.MkdirAll(filepath.Dir(partial), 0o777), os.WriteFile(partial, []byte(c.partialContent), 0o666))
		if err != nil {
			t.Fatal(err)
		}
		path, err := Open("org/model").Fetch(t.Context(), c.file)
		if got, _ := os.ReadFile(path); string(got) != content || requests.Load() != c.requests {
			t.Errorf("%+v: got %q in %d requests, error %v", c, got, requests.Load(), err)
		}
	}
}

func TestCachedModelNeedsNoNetwork(t *testing.T) {
	_, requests := startFakeHub(t)
	for range 2 {
		requests.Store(0)
		repo := Open("org/model")
		_, err := repo.Fetch(t.Context(), "whole")
		if _, absent := repo.Fetch(t.Context(), "absent"); err != nil || !errors.Is(absent, fs.ErrNotExist) {
			t.Fatal(err, absent)
		}
	}
	t.Setenv("HF_HUB_OFFLINE", "1")
	if _, err := Open("org/model").Fetch(t.Context(), "new"); !errors.Is(err, fs.ErrNotExist) || requests.Load() > 0 {
		t.Errorf("%d requests, error %v", requests.Load(), err)
	}
}

func TestFailuresLeaveNoFiles(t *testing.T) {
	cache, _ := startFakeHub(t)
	for file, cause := range map[string]string{
		"damaged": "checksum", "escaping": "did not name", "absent": "has no absent",
	} {
		_, err := Open("org/model").Fetch(t.Context(), file)
		if err == nil || !strings.Contains(err.Error(), cause) || errors.Is(err, fs.ErrNotExist) != (file == "absent") {
			t.Errorf("%s: got %v", file, err)
		}
	}
	if leftovers, _ := filepath.Glob(filepath.Join(cache, "*", "*")); len(leftovers) > 0 {
		t.Errorf("left %v", leftovers)
	}
	t.Setenv("HF_TOKEN", "wrong")
	if _, err := Open("org/model").Fetch(t.Context(), "whole"); err == nil || !strings.Contains(err.Error(), "HF_TOKEN") {
		t.Errorf("got %v", err)
	}
}

func TestRateLimitIsRetried(t *testing.T) {
	_, requests := startFakeHub(t)
	if _, err := Open("org/model").Fetch(t.Context(), "limited"); err != nil {
		t.Error(err)
	}
	requests.Store(0)
	_, err := Open("org/model").Fetch(t.Context(), "refused")
	if err == nil || !strings.Contains(err.Error(), "429") || requests.Load() != maxAttempts {
		t.Errorf("got the error %v after %d requests", err, requests.Load())
	}
}
