// Package httpd is the one HTTP layer under the API, the key registry, the REST
// Proxy and the web pages. Each of those is a [Family] of routes that is mounted
// on a [Handler].
//
// The layer does what all routes have in common, in this order: it finds the
// route, applies the host and origin rules, identifies the principal, settles
// the media types, reads the body within its limits, and calls the route's
// handler. It then forwards a write that belongs to the leader, turns an error
// or a panic into a refusal, and records the audit line and the metrics.
package httpd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/auth"
	"github.com/kanon/kanon/registry/internal/metrics"
)

// Config holds the rules of one listener. The listeners of one process share
// Auth, Metrics and Bodies.
type Config struct {
	// Auth is nil while access control is off.
	Auth    *auth.Authority
	Metrics *metrics.Metrics
	Bodies  *Bodies
	Logger  *slog.Logger
	// StoreAuthors has the registry keep the principal with each record that it writes.
	StoreAuthors bool

	// LoopbackHostsOnly refuses Host names other than loopback ones and
	// AllowedHosts, where "*" allows all.
	LoopbackHostsOnly bool
	AllowedHosts      []string
	// AllowedOrigins are the origins whose scripts may call the routes. See [CheckOrigin].
	AllowedOrigins []string
	// TrustedProxies are the peers whose X-Forwarded-For header is believed.
	TrustedProxies []netip.Prefix
	// PathPrefix, such as "/registry", is where a reverse proxy shows this
	// listener. Requests may come with it or without.
	PathPrefix string

	// Leader returns the URL of the node that takes writes, or "", and Peers
	// carries requests there. Only families that forward need them.
	Leader func() string
	Peers  http.RoundTripper
}

// Handler serves the families that are mounted on it.
type Handler struct {
	config          Config
	families        []*Family[*Call]
	router          router
	observeUnrouted func(status int, took time.Duration)
	sameOrigin      *http.CrossOriginProtection

	draining atomic.Bool
	// running ends when the server stops, and streams end with it.
	running context.Context
	stop    context.CancelFunc
}

// New returns a handler on which at least one family must then be mounted.
func New(config Config) *Handler {
	h := &Handler{
		config: config, router: newRouter(), observeUnrouted: config.Metrics.Route("none"), sameOrigin: http.NewCrossOriginProtection(),
	}
	h.running, h.stop = context.WithCancel(context.Background())
	return h
}

// Drain makes [Call.Draining] true. The handler goes on answering.
func (h *Handler) Drain() { h.draining.Store(true) }

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	c := &Call{Request: r, handler: h, w: w}
	c.identifyRequest()
	c.route()
	status := c.serve()
	c.endpoint.observe(status, time.Since(start))
}

// route sets the call's endpoint. Without a match that is one which refuses.
func (c *Call) route() {
	h, whole := c.handler, encodedPath(c.Request.URL)
	// The prefix may also be how a route starts, as "/kanon" is.
	path, prefixed := cutPathPrefix(whole, h.config.PathPrefix)
	if c.match(path) || prefixed && c.match(whole) {
		return
	}
	family := h.families[0]
	for _, other := range h.families {
		_, below := cutPathPrefix(path, other.Prefix)
		if below && len(other.Prefix) > len(family.Prefix) {
			family = other
		}
	}
	if family.InContexts {
		path, _ = cutContext(path)
	}
	c.pathContext = ""
	c.endpoint = &endpoint{family: family, observe: h.observeUnrouted, Route: Route[*Call]{
		Produces: family.Produces,
		Handle:   func(c *Call) (any, error) { return nil, c.unrouted(path) },
	}}
}

func (c *Call) match(path string) bool {
	c.path = path
	path, c.pathContext = cutContext(path)
	c.endpoint, c.variables = c.handler.router.find(c.Request.Method, path, c.fewVariables[:0])
	return c.endpoint != nil && (c.pathContext == "" || c.endpoint.family.InContexts)
}

// cutPathPrefix removes whole segments from the front of a path.
func cutPathPrefix(path, prefix string) (rest string, found bool) {
	rest, found = strings.CutPrefix(path, prefix)
	if prefix == "" || !found || rest != "" && rest[0] != '/' {
		return path, false
	}
	return cmp.Or(rest, "/"), true
}

func (c *Call) unrouted(path string) error {
	allowed := strings.Join(c.handler.router.methods(path), ", ")
	if allowed == "" || strings.Contains(allowed, c.Request.Method) {
		return Errorf(http.StatusNotFound, "There is no such route.")
	}
	c.w.Header().Set("Allow", allowed)
	return Errorf(http.StatusMethodNotAllowed, "This route takes %s.", allowed)
}

// serve answers the request, and returns the status.
func (c *Call) serve() (status int) {
	defer func() {
		if cause := recover(); cause != nil {
			status = c.recovered(cause)
		}
	}()
	if len(c.endpoint.Produces) > 0 {
		c.mediaType = c.endpoint.Produces[:1:1]
	}
	return c.respond(c.run())
}

// recovered logs a panic. An answer that has begun is cut off, so that the
// client does not take it for a whole one.
func (c *Call) recovered(cause any) (status int) {
	c.handler.config.Logger.Error("a request panicked", "request", c.line(), "request_id", c.RequestID(), "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
	if c.answering {
		c.endpoint.observe(http.StatusInternalServerError, 0)
		panic(http.ErrAbortHandler)
	}
	return c.respond(nil, Errorf(http.StatusInternalServerError, "The server failed; its log has the cause under the request ID %s.", c.RequestID()))
}

// run admits the request, and then handles it here or on the leader.
func (c *Call) run() (answer any, err error) {
	if err := c.checkHost(); err != nil {
		return nil, err
	}
	preflight, err := c.applyOriginRules()
	if preflight || err != nil {
		return nil, err
	}
	if !c.endpoint.Public {
		if err := c.Authenticate(); err != nil {
			return nil, err
		}
	}
	if c.pathContext != "" {
		if c.pathContext, err = ContextName(c.pathContext); err != nil {
			return nil, err
		}
	}
	if err := c.negotiate(); err != nil {
		return nil, err
	}
	if c.endpoint.Body != "" && !c.endpoint.Duplex {
		body := c.handler.config.Bodies.take()
		defer body.release()
		if c.Body, err = body.read(c.w, c.Request); err != nil {
			return nil, err
		}
	}
	answer, err = c.endpoint.Handle(c)
	if elsewhere, ok := errors.AsType[*registry.NotLeaderError](err); ok && c.endpoint.family.CatchUp != nil {
		return c.forward(elsewhere.URL)
	}
	return answer, err
}

// ServeMetrics is the handler of a route that Prometheus scrapes.
func ServeMetrics(c *Call) (any, error) { return c.handler.config.Metrics, nil }
