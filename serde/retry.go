package serde

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// longestRetryAfter is the longest pause that a registry can ask for, unless
	// the Retries option allows a longer wait. Asked for more, the client gives up.
	longestRetryAfter = time.Minute
	// maxRedirects is the limit of Go's default client.
	maxRedirects = 10
)

func retriable(status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	default:
		return false
	}
}

// idempotent reports whether a request that is carried out twice has the effect
// and the answer of one. Deleting "latest" twice, for example, removes two versions.
func idempotent(request *http.Request) bool {
	if request.Method != http.MethodPost {
		return request.Method != http.MethodDelete
	}
	for _, route := range []string{"/tags", ":batchMutate", "/undelete", "/kanon/v1/apply", "/kanon/v1/restore"} {
		if strings.HasSuffix(request.URL.Path, route) {
			return false
		}
	}
	return true
}

// mayRepeat reports whether an attempt failed in such a way that the request can
// be sent again, to the same address or another. A request that is not
// idempotent is repeated only if the registry has certainly not carried it out.
func mayRepeat(request *http.Request, response *http.Response, err error) bool {
	if err != nil {
		failure, ok := errors.AsType[*net.OpError](err)
		return idempotent(request) || isUntrusted(err) || ok && failure.Op == "dial"
	}
	return retriable(response.StatusCode) && (idempotent(request) || isThrottled(response))
}

func isUntrusted(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted
}

// isThrottled reports whether the registry turned a request away to shed load.
func isThrottled(response *http.Response) bool {
	return response.StatusCode == http.StatusTooManyRequests ||
		response.StatusCode == http.StatusServiceUnavailable && response.Header.Get("Retry-After") != ""
}

// retryAfter returns the pause that a response asks for, in seconds or as a date.
func retryAfter(response *http.Response) time.Duration {
	text := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(text); err == nil {
		return time.Until(date)
	}
	return 0
}

// throttle holds back all requests to an address that has asked for a pause.
// Were only the refused request to wait, the others would use up the next quota
// before it, and it could run out of retries.
type throttle struct {
	mu    sync.Mutex
	until time.Time
}

func (t *throttle) pause(length time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if end := time.Now().Add(length); end.After(t.until) {
		t.until = end
	}
}

func (t *throttle) remaining() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Until(t.until)
}

func (t *transport) sendWithRetries(request *http.Request, to *endpoint, path string) (*http.Response, error) {
	backoff, wait := min(t.wait, t.maxWait), time.Duration(0)
	for retry := 0; ; retry++ {
		if err := sleep(request.Context(), max(wait, to.throttle.remaining())); err != nil {
			return nil, err
		}
		start := time.Now()
		response, err := t.sendTo(request, to, path)
		attempt := Attempt{Method: request.Method, URL: to.base, Path: path, Err: rootCause(err), Duration: time.Since(start)}
		if err == nil {
			attempt.Status = response.StatusCode
		}
		t.observers.request(attempt)
		if retry >= t.retries || isUntrusted(err) || !mayRepeat(request, response, err) {
			return response, err
		}
		wait = rand.N(backoff + 1)
		if err == nil {
			asked := retryAfter(response)
			if asked > max(longestRetryAfter, t.maxWait) {
				return response, nil
			}
			wait = max(wait, asked)
			if isThrottled(response) {
				to.throttle.pause(max(backoff, asked))
			}
			response.Body.Close()
		}
		t.observers.retry(attempt, wait)
		backoff += min(backoff, t.maxWait-backoff)
	}
}

func sleep(ctx context.Context, length time.Duration) error {
	if length <= 0 {
		return nil
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(length):
		return nil
	}
}

// checkRedirect refuses a redirect that would repeat a write as a GET, as 301,
// 302 and 303 do. The answer to that GET would pass for the write's success.
func checkRedirect(next *http.Request, via []*http.Request) error {
	if method := via[0].Method; next.Method != method {
		return fmt.Errorf("the %s was redirected to %s with status %d, which would turn it into a %s; use the registry's new address",
			method, next.URL.Redacted(), next.Response.StatusCode, next.Method)
	}
	if len(via) >= maxRedirects {
		return fmt.Errorf("stopped after %d redirects", maxRedirects)
	}
	return nil
}
