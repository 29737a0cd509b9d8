package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/decodelab/decodelab/engine/progress"
)

const maxRedirects = 10

// fetchMetadata sends HEAD, like huggingface_hub, since mirrors provide the metadata in no other way.
func (r *Repo) fetchMetadata(ctx context.Context, file string) (commit, blob string, err error) {
	head, err := r.sendRequest(ctx, http.MethodHead, cmp.Or(r.commit, "main"), file, 0)
	if err != nil {
		return "", "", err
	}
	defer head.Body.Close()
	commit = head.Header.Get("X-Repo-Commit")
	etag := cmp.Or(head.Header.Get("X-Linked-Etag"), head.Header.Get("Etag"))
	blob = strings.Trim(strings.TrimPrefix(etag, "W/"), `"`)
	if !hashPattern.MatchString(commit) || !hashPattern.MatchString(blob) {
		return "", "", fmt.Errorf("%s did not name the file's commit and hash", r.endpoint)
	}
	return commit, blob, nil
}

// sendRequest requests the file, starting at offset.
func (r *Repo) sendRequest(ctx context.Context, method, revision, file string, offset int64) (*http.Response, error) {
	fileURL := fmt.Sprintf("%s/%s/resolve/%s/%s", r.endpoint, r.name, revision, url.PathEscape(file))
	request, err := http.NewRequestWithContext(ctx, method, fileURL, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "decodelab")
	if r.token != "" {
		request.Header.Set("Authorization", "Bearer "+r.token)
	}
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	response, err := doWithRetry(request)
	if err != nil {
		return nil, err
	}
	if status := response.StatusCode; status/100 == 2 || method == http.MethodHead && status/100 == 3 {
		return response, nil
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusRequestedRangeNotSatisfiable && offset > 0 {
		return r.sendRequest(ctx, method, revision, file, 0)
	}
	switch response.StatusCode {
	case http.StatusNotFound:
		return nil, r.newMissingError(file)
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, fmt.Errorf("the model is unknown to Hugging Face, or is private or gated and requires HF_TOKEN (%s)",
			response.Status)
	}
	return nil, fmt.Errorf("the server returned %s", response.Status)
}

const (
	maxAttempts = 4
	// maxRetryDelay is the Hub's window for its rate limits.
	maxRetryDelay = 5 * time.Minute
)

var (
	retryableStatuses = []int{
		http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
	}
	// retryDelayPattern matches the seconds in Retry-After, or in RateLimit as in "resolvers";r=0;t=55.
	retryDelayPattern = regexp.MustCompile(`^(\d+);|;\s*t=(\d+)`)
)

// doWithRetry retries after a rate limit or a transient server error.
func doWithRetry(request *http.Request) (*http.Response, error) {
	for attempt := 1; ; attempt++ {
		response, err := (&http.Client{CheckRedirect: checkRedirect}).Do(request)
		if err != nil || attempt == maxAttempts || !slices.Contains(retryableStatuses, response.StatusCode) {
			return response, err
		}
		_ = response.Body.Close() // the body is not needed
		wait := time.Duration(attempt) * time.Second
		headers := response.Header.Get("Retry-After") + ";" + response.Header.Get("RateLimit")
		if match := retryDelayPattern.FindStringSubmatch(headers); match != nil {
			wait, _ = time.ParseDuration(match[1] + match[2] + "s") // 0 on overflow
		}
		wait = min(wait, maxRetryDelay)
		progress.Notify(request.Context(), fmt.Sprintf("the server returned %s; retrying in %s", response.Status, wait))
		select {
		case <-time.After(wait):
		case <-request.Context().Done():
			return nil, request.Context().Err()
		}
	}
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return errors.New("too many redirects")
	}
	if next.URL.Host != via[0].URL.Host || next.URL.Scheme != via[0].URL.Scheme {
		if next.Method == http.MethodHead { // the metadata is in the Hub's response, not in the storage host's
			return http.ErrUseLastResponse
		}
		next.Header.Del("Authorization") // net/http would pass it on to subdomains and other ports
	}
	return nil
}
