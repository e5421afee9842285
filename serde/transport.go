package serde

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
)

// tokenMargin is how long before its expiry an OAuth token is renewed.
const tokenMargin = 5 * time.Minute

// endpoint is one address of the registry.
type endpoint struct {
	// base has neither credentials nor a final slash.
	base string
	user *url.Userinfo
}

func parseEndpoints(list, defaultScheme string) ([]endpoint, error) {
	var endpoints []endpoint
	for text := range strings.SplitSeq(list, ",") {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		if !strings.Contains(text, "://") {
			text = defaultScheme + "://" + text
		}
		address, err := url.Parse(text)
		// The text stays out of these messages, as it may hold a password.
		if err != nil || address.Host == "" {
			return nil, fmt.Errorf("registry URL %d is not of the form [http[s]://][user:password@]host[:port][/path]", len(endpoints)+1)
		}
		if address.Scheme != "http" && address.Scheme != "https" {
			return nil, fmt.Errorf("a registry URL starts with http:// or https://, not %s://", address.Scheme)
		}
		base := address.Scheme + "://" + address.Host + strings.TrimRight(address.JoinPath().EscapedPath(), "/")
		endpoints = append(endpoints, endpoint{base, address.User})
	}
	if len(endpoints) == 0 {
		return nil, errors.New("no registry URL was given")
	}
	return endpoints, nil
}

// transport gives requests for the first endpoint credentials, retries and
// failover. Any other request, such as a redirected one, passes bare.
type transport struct {
	clientConfig
	endpoints []endpoint
	// current indexes the endpoint that answered last.
	current atomic.Int64
}

func newTransport(urls string, config clientConfig) (*transport, error) {
	scheme := "http"
	if config.tls != nil {
		scheme = "https"
	}
	endpoints, err := parseEndpoints(urls, scheme)
	if err != nil {
		return nil, err
	}
	t := &transport{clientConfig: config, endpoints: endpoints}
	if t.randomize {
		t.current.Store(rand.Int64N(int64(len(endpoints))))
	}
	if t.base == nil {
		proxy := http.ProxyFromEnvironment
		if t.proxy != nil {
			proxy = http.ProxyURL(t.proxy)
		}
		t.base = &http.Transport{Proxy: proxy, TLSClientConfig: t.tls.Clone(), ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 16, IdleConnTimeout: 90 * time.Second}
	}
	if t.oauth != nil {
		t.token = t.oauthTokens()
	}
	return t, nil
}

type tokenSourceFunc func() (*oauth2.Token, error)

func (f tokenSourceFunc) Token() (*oauth2.Token, error) { return f() }

func (t *transport) oauthTokens() func(context.Context) (string, error) {
	ctx := context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Transport: t.base, Timeout: t.timeout})
	fresh := tokenSourceFunc(func() (*oauth2.Token, error) { return t.oauth.Token(ctx) })
	tokens := oauth2.ReuseTokenSourceWithExpiry(nil, fresh, tokenMargin)
	return func(context.Context) (string, error) {
		token, err := tokens.Token()
		if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && !retriable(refusal.Response.StatusCode) {
			return "", markf(ErrUnauthorized, "the token endpoint refused client %q: %s", t.oauth.ClientID, cmp.Or(refusal.ErrorCode, refusal.Response.Status))
		}
		if err != nil {
			return "", err
		}
		return token.AccessToken, nil
	}
}

func retriable(status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	default:
		return false
	}
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	path, ok := strings.CutPrefix(request.URL.String(), t.endpoints[0].base)
	if !ok || path != "" && path[0] != '/' && path[0] != '?' {
		return t.send(request)
	}
	request, err := t.prepare(request)
	if err != nil {
		return nil, err
	}
	var tried []string
	first := int(t.current.Load())
	for i := range t.endpoints {
		index := (first + i) % len(t.endpoints)
		var response *http.Response
		response, err = t.sendWithRetries(request, t.endpoints[index], path)
		switch {
		case err == nil && !retriable(response.StatusCode):
			t.current.Store(int64(index))
			return response, nil
		case err == nil && i == len(t.endpoints)-1:
			return response, nil
		case err == nil:
			response.Body.Close()
		case request.Context().Err() != nil:
			return nil, request.Context().Err()
		}
		tried = append(tried, t.endpoints[index].base)
	}
	return nil, &UnreachableError{URL: strings.Join(tried, ", "), Err: rootCause(err)}
}

// prepare returns a copy of request with its headers, and a body that can be
// sent more than once.
func (t *transport) prepare(original *http.Request) (*http.Request, error) {
	request := original.Clone(original.Context())
	if request.Body != nil {
		defer original.Body.Close()
		if request.GetBody == nil {
			body, err := io.ReadAll(request.Body)
			if err != nil {
				return nil, err
			}
			request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(string(body))), nil }
		}
	}
	for name, values := range t.header {
		request.Header[name] = values
	}
	if t.token != nil {
		token, err := t.token(request.Context())
		if errors.Is(err, ErrUnauthorized) {
			return nil, mark(ErrUnauthorized, err)
		}
		if err != nil {
			return nil, markf(ErrUnavailable, "getting a token for the schema registry: %w", err)
		}
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return request, nil
}

func (t *transport) sendWithRetries(request *http.Request, to endpoint, path string) (*http.Response, error) {
	wait := min(t.wait, t.maxWait)
	for retry := 0; ; retry++ {
		response, err := t.sendTo(request, to, path)
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		if retry >= t.retries || untrusted || err == nil && !retriable(response.StatusCode) {
			return response, err
		}
		if err == nil {
			response.Body.Close()
		}
		select {
		case <-request.Context().Done():
			return nil, request.Context().Err()
		case <-time.After(rand.N(wait + 1)):
		}
		wait += min(wait, t.maxWait-wait)
	}
}

func (t *transport) sendTo(original *http.Request, to endpoint, path string) (*http.Response, error) {
	request := original.Clone(original.Context())
	var err error
	if request.URL, err = url.Parse(to.base + path); err != nil {
		return nil, err
	}
	request.Host = request.URL.Host
	if request.GetBody != nil {
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	if user := cmp.Or(t.user, to.user); user != nil && t.token == nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	return t.send(request)
}

// send makes one attempt, which fails if the peer stays silent for too long.
func (t *transport) send(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	silence := time.AfterFunc(t.timeout, func() { cancel(fmt.Errorf("no answer within %v", t.timeout)) })
	response, err := t.base.RoundTrip(request.WithContext(ctx))
	silence.Stop()
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
		cancel(nil)
		return nil, err
	}
	response.Body = &watchedBody{response.Body, silence, t.timeout, cancel}
	return response, nil
}

// watchedBody runs the silence timer during each read.
type watchedBody struct {
	io.ReadCloser
	silence *time.Timer
	timeout time.Duration
	cancel  context.CancelCauseFunc
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.silence.Reset(b.timeout)
	defer b.silence.Stop()
	return b.ReadCloser.Read(p)
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

// rootCause drops the layers of a dial error that only repeat the address.
func rootCause(err error) error {
	if dial, ok := err.(*net.OpError); ok && dial.Op == "dial" { //nolint:errorlint // An outer layer, such as a proxy's, must stay.
		err = dial.Err
		if call, ok := errors.AsType[*os.SyscallError](err); ok {
			return call.Err
		}
	}
	return err
}
