package serde_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kanon/kanon/serde"
)

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

// echo answers with a schema whose text describes the request.
func echo(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintf(w, `{"schema":%q}`, strings.TrimSpace(r.RequestURI+" "+r.Header.Get("Authorization")+r.Header.Get("Team")))
}

func TestRetriesThenFailover(t *testing.T) {
	f := newFront(t)
	var attempts atomic.Int32
	failing := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if attempts.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
		outage(w, r)
	})
	client := must(serde.NewClient(failing.URL+"/, "+strings.TrimPrefix(f.URL, "http://"), serde.Retries(2, time.Millisecond, time.Millisecond)))
	serializer := must(newSerializer[int](client, serde.Schema(wholeNumber)))
	must(serializer.Serialize(t.Context(), "a", new(1)))
	must(serializer.Serialize(t.Context(), "b", new(1)))
	_, err := client.SchemaByID(t.Context(), 9)
	wantKinds(t, err, serde.ErrNotFound)
	if requests := f.take(); attempts.Load() != 3 || len(requests) != 5 {
		t.Errorf("%d attempts on the first URL, and %v on the second", attempts.Load(), requests)
	}
}

func TestSilentRegistry(t *testing.T) {
	for _, start := range []string{"", `{"schema":`} {
		silent := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if start != "" {
				_, _ = io.WriteString(w, start)
				w.(http.Flusher).Flush()
			}
			<-r.Context().Done()
		})
		client := must(serde.NewClient("me:secret@"+silent.Listener.Addr().String(), serde.Timeout(20*time.Millisecond), serde.Retries(0, 0, 0)))
		_, err := client.SchemaByID(t.Context(), 1)
		wantKinds(t, err, serde.ErrUnavailable)
		if text := fmt.Sprint(err); !strings.Contains(text, "no answer within 20ms") || strings.Contains(text, "secret") {
			t.Errorf("the error is %q", text)
		}
	}
}

func TestWhatRequestsCarry(t *testing.T) {
	registry := serve(t, echo)
	host := registry.Listener.Addr().String()
	var grants atomic.Int32
	issuer := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if _, secret, _ := r.BasicAuth(); secret != "right" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(w, `{"access_token":"%s-%d","expires_in":3600}`, r.FormValue("scope"), grants.Add(1))
	})
	redirecting := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, registry.URL+"/moved", http.StatusTemporaryRedirect)
	})
	for _, test := range []struct {
		want, url string
		option    serde.ClientOption
	}{
		{"/schemas/ids/1 Basic YTpwQHNz", "a:p%40ss@" + host, serde.RandomizeURLs()},
		{"/schemas/ids/1 Basic Yjpj", "a:p@" + host, serde.BasicAuth("b", "c")},
		{"/schemas/ids/1 Bearer t", host, serde.BearerToken("t")},
		{"/schemas/ids/1 Bearer read-1", host, serde.OAuth(issuer.URL, "me", "right", "read")},
		{"/base/schemas/ids/1 rides", host + "/base/", serde.Header("Team", "rides")},
		{"/contexts/.eu/schemas/ids/1", host, serde.InContext(".eu")},
		{redirecting.URL + "/schemas/ids/1", redirecting.URL, serde.Proxy(must(url.Parse(registry.URL)))},
		{"/moved", redirecting.URL, serde.BearerToken("stays behind")},
	} {
		client := must(serde.NewClient(test.url, test.option))
		for _, got := range []string{must(client.SchemaByID(t.Context(), 1)).Source.Text, must(client.SR().SchemaByID(t.Context(), 1)).Schema} {
			if got != test.want {
				t.Errorf("the registry saw %q, want %q", got, test.want)
			}
		}
	}
	_, err := must(serde.NewClient(host, serde.OAuth(issuer.URL, "me", "wrong"))).SchemaByID(t.Context(), 1)
	wantKinds(t, err, serde.ErrUnauthorized)
}

func TestTLS(t *testing.T) {
	registry := httptest.NewUnstartedServer(http.HandlerFunc(echo))
	registry.Config.ErrorLog = log.New(io.Discard, "", 0)
	registry.StartTLS()
	defer registry.Close()
	roots := x509.NewCertPool()
	roots.AddCert(registry.Certificate())
	must(must(serde.NewClient(registry.Listener.Addr().String(), serde.TLS(&tls.Config{RootCAs: roots}))).SchemaByID(t.Context(), 1))
	if _, err := must(serde.NewClient(registry.URL)).SchemaByID(t.Context(), 1); !strings.Contains(fmt.Sprint(err), "certificate") {
		t.Errorf("an unknown authority gave %v", err)
	}
}

func TestRefusedSettings(t *testing.T) {
	for want, test := range map[string]struct {
		url     string
		options []serde.ClientOption
	}{
		"no registry URL":        {" , ", nil},
		"not mock://":            {"mock://scope", nil},
		"registry URL 2 is not":  {"localhost,me:secret@localhost:port", nil},
		"exclude each other":     {"localhost", []serde.ClientOption{serde.BasicAuth("a", "b"), serde.BearerToken("t")}},
		"excludes TLS and Proxy": {"localhost", []serde.ClientOption{serde.Transport(&http.Transport{}), serde.TLS(&tls.Config{})}},
		"at least 1":             {"localhost", []serde.ClientOption{serde.CacheSize(0)}},
	} {
		if _, err := serde.NewClient(test.url, test.options...); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
