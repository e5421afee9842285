package serde_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kanon/kanon/serde"
)

// inMemory serves requests without a socket, so that a test can run on a fake clock.
type inMemory http.HandlerFunc

func (h inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	r.RequestURI = r.URL.RequestURI()
	h(recorder, r)
	return recorder.Result(), nil
}

func TestRetryAfterIsObeyed(t *testing.T) {
	// A fake clock starts at midnight on 1 January 2000.
	for header, want := range map[string]time.Duration{"7": 7 * time.Second, "Sat, 01 Jan 2000 00:00:30 GMT": 30 * time.Second, "3600": 0} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			registry := inMemory(func(w http.ResponseWriter, r *http.Request) {
				if time.Since(start) == 0 {
					w.Header().Set("Retry-After", header)
					w.WriteHeader(http.StatusTooManyRequests)
				}
				echo(w, r)
			})
			client := must(serde.NewClient("localhost", serde.Transport(registry), serde.Retries(1, time.Millisecond, time.Millisecond)))
			_, err := client.SchemaByID(t.Context(), 1)
			if waited := time.Since(start); waited != want || errors.Is(err, serde.ErrUnavailable) != (want == 0) {
				t.Errorf("Retry-After: %s gave %v after %v, want a wait of %v", header, err, waited, want)
			}
		})
	}
}

func TestManyReadersStayWithinARateLimit(t *testing.T) {
	for _, header := range []string{"1", ""} {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			served := map[int64]int{}
			registry := inMemory(func(w http.ResponseWriter, r *http.Request) {
				time.Sleep(time.Millisecond)
				mu.Lock()
				defer mu.Unlock()
				served[time.Now().Unix()]++
				if served[time.Now().Unix()] > 75 {
					w.Header().Set("Retry-After", header)
					w.WriteHeader(http.StatusTooManyRequests)
				}
				echo(w, r)
			})
			client := must(serde.NewClient("localhost", serde.Transport(registry), serde.Retries(5, 100*time.Millisecond, time.Second)))
			var readers sync.WaitGroup
			for range 8 {
				readers.Go(func() {
					for id := range 100 {
						if _, err := client.SR().SchemaByID(t.Context(), id); err != nil {
							t.Errorf("with Retry-After %q: %v", header, err)
						}
					}
				})
			}
			readers.Wait()
		})
	}
}

func TestADeleteIsRepeatedOnlyIfItWasNotCarriedOut(t *testing.T) {
	for status, want := range map[int]int{http.StatusGatewayTimeout: 1, http.StatusTooManyRequests: 4} {
		attempts := 0
		registry := inMemory(func(w http.ResponseWriter, _ *http.Request) {
			attempts++
			w.WriteHeader(status)
		})
		client := must(serde.NewClient("localhost:1,localhost:2", serde.Transport(registry), serde.Retries(1, 0, 0)))
		if err := client.SR().DeleteSchema(t.Context(), "a", -1, sr.SoftDelete); err == nil || attempts != want {
			t.Errorf("status %d gave %v after %d attempts, want %d", status, err, attempts, want)
		}
	}
}

func TestARedirectNeverTurnsAWriteIntoARead(t *testing.T) {
	for status, followed := range map[int]bool{301: false, 302: false, 303: false, 307: true, 308: true} {
		var arrived string
		registry := inMemory(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/moved" {
				http.Redirect(w, r, "/moved", status)
				return
			}
			arrived = r.Method
		})
		client := must(serde.NewClient("localhost", serde.Transport(registry)))
		err := client.SR().Do(t.Context(), http.MethodPut, "/mode", map[string]string{"mode": "READONLY"}, nil)
		if followed && (err != nil || arrived != http.MethodPut) || !followed && (arrived != "" || !strings.Contains(fmt.Sprint(err), "redirected to http://localhost/moved")) {
			t.Errorf("status %d gave %v, and %q arrived", status, err, arrived)
		}
		if err := client.SR().Do(t.Context(), http.MethodGet, "/mode", nil, nil); err != nil {
			t.Errorf("a read was not redirected by status %d: %v", status, err)
		}
	}
}

func TestATokenIsReusedUntilItIsRefused(t *testing.T) {
	for _, lifetime := range []string{`,"expires_in":300`, ""} {
		var grants, oldest atomic.Int32
		both := inMemory(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/token" {
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprintf(w, `{"access_token":"%d"%s}`, grants.Add(1), lifetime)
				return
			}
			if r.Header.Get("Authorization") < fmt.Sprint("Bearer ", oldest.Load()) {
				w.WriteHeader(http.StatusUnauthorized)
			}
			echo(w, r)
		})
		client := must(serde.NewClient("localhost", serde.Transport(both), serde.OAuth("http://localhost/token", "me", "secret")))
		for id, valid := range []int32{1, 1, 2, 2} {
			oldest.Store(valid)
			if _, err := client.SchemaByID(t.Context(), id); err != nil || grants.Load() != valid {
				t.Fatalf("request %d gave %v after %d grants, want %d", id, err, grants.Load(), valid)
			}
		}
		oldest.Store(9)
		_, err := client.SchemaByID(t.Context(), 9)
		wantKinds(t, err, serde.ErrUnauthorized)
	}
}
