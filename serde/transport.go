package serde

import (
	"cmp"
	"context"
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

	"github.com/kanon/kanon/internal/base/oauthtoken"
	"github.com/kanon/kanon/internal/client/records"
)

// endpoint is one address of the registry.
type endpoint struct {
	// base has neither credentials nor a final slash.
	base     string
	user     *url.Userinfo
	throttle throttle
}

func parseEndpoints(list, defaultScheme string) ([]*endpoint, error) {
	var endpoints []*endpoint
	for text := range strings.SplitSeq(list, ",") {
		text = strings.TrimSpace(text)
		if text == "" {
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
		endpoints = append(endpoints, &endpoint{base: base, user: address.User})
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
	endpoints []*endpoint
	// current indexes the endpoint that answered last.
	current atomic.Int64
	// tokens is nil unless the client gets its tokens by OAuth.
	tokens *oauthtoken.Cache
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
		ctx := context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Transport: t.base, Timeout: t.timeout})
		t.tokens = oauthtoken.NewCache(func() (*oauth2.Token, error) { return t.oauth.Token(ctx) })
		t.token = t.oauthToken
	}
	return t, nil
}

func (t *transport) oauthToken(context.Context) (string, error) {
	token, err := t.tokens.Token()
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && !retriable(refusal.Response.StatusCode) {
		return "", records.Markf(ErrUnauthorized, "the token endpoint refused client %q: %s", t.oauth.ClientID, cmp.Or(refusal.ErrorCode, refusal.Response.Status))
	}
	if err != nil {
		return "", err
	}
	return token.AccessToken, nil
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
	response, err := t.sendWithFailover(request, path)
	if err != nil || response.StatusCode != http.StatusUnauthorized || t.tokens == nil {
		return response, err
	}
	// The token may have been revoked, or have expired without saying when.
	response.Body.Close()
	t.tokens.Discard(strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "))
	if err := t.authorize(request); err != nil {
		return nil, err
	}
	return t.sendWithFailover(request, path)
}

func (t *transport) sendWithFailover(request *http.Request, path string) (*http.Response, error) {
	var tried []string
	for index := int(t.current.Load()); ; index = (index + 1) % len(t.endpoints) {
		tried = append(tried, t.endpoints[index].base)
		response, err := t.sendWithRetries(request, t.endpoints[index], path)
		final := len(tried) == len(t.endpoints) || !mayRepeat(request, response, err)
		switch {
		case err == nil && !retriable(response.StatusCode):
			t.current.Store(int64(index))
			return response, nil
		case err == nil && final:
			return response, nil
		case err == nil:
			response.Body.Close()
		case request.Context().Err() != nil:
			return nil, request.Context().Err()
		case final:
			return nil, &UnreachableError{URL: strings.Join(tried, ", "), Err: rootCause(err)}
		}
		t.observers.failover(t.endpoints[index].base, t.endpoints[(index+1)%len(t.endpoints)].base)
	}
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
	return request, t.authorize(request)
}

// authorize gives a request the bearer token, if the client uses one.
func (t *transport) authorize(request *http.Request) error {
	if t.token == nil {
		return nil
	}
	token, err := t.token(request.Context())
	if errors.Is(err, ErrUnauthorized) {
		return records.Mark(ErrUnauthorized, err)
	}
	if err != nil {
		return records.Markf(ErrUnavailable, "getting a token for the schema registry: %w", err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	return nil
}

func (t *transport) sendTo(original *http.Request, to *endpoint, path string) (*http.Response, error) {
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
