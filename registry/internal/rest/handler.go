// Package rest serves Confluent's REST API, and Kanon's own routes under /kanon/v1.
package rest

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gorilla/mux"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/auth"
	"github.com/kanon/kanon/registry/internal/metrics"
	"github.com/kanon/kanon/registry/internal/store"
)

// Cluster is the node's view of the schemas topic.
type Cluster interface {
	CatchUp(context.Context) error
	Status() store.Status
}

// Config is what the API serves, and how.
type Config struct {
	Registry *registry.Registry
	Cluster  Cluster
	// Auth is nil while access control is off.
	Auth *auth.Authority
	// Peers carries writes to the leader.
	Peers  http.RoundTripper
	Logger *slog.Logger
	// Group is reported as the registry cluster's name.
	Group        string
	MaxBodyBytes int64
	// IncompatibleCode is the error_code of an incompatible schema.
	IncompatibleCode int
	// LegacyAnswers leaves out the fields that Confluent added in 8.0.
	LegacyAnswers bool
}

// Handler is the API.
type Handler struct {
	config   Config
	metrics  *metrics.Metrics
	router   *mux.Router
	draining atomic.Bool
}

// New returns the API for a registry that has been replayed and started.
func New(config Config) *Handler {
	h := &Handler{config: config, metrics: metrics.New(config.Registry.Stats, config.Cluster.Status), router: mux.NewRouter()}
	for _, r := range routes() {
		h.router.MatcherFunc(r.matcher()).Name(r.String()).Handler(&endpoint{h, r, h.metrics.Route(r.String())})
	}
	h.router.NotFoundHandler = &endpoint{h, route{handle: unrouted}, h.metrics.Route("none")}
	return h
}

// Drain makes the node report that it is not ready. It goes on answering.
func (h *Handler) Drain() { h.draining.Store(true) }

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var match mux.RouteMatch
	h.router.Match(r, &match)
	match.Handler.ServeHTTP(w, r)
}

// routePath returns a request's path as routes spell it, still percent-encoded,
// and the context that a /contexts/{context} prefix put it in.
func routePath(u *url.URL) (path, context string) {
	if path = u.RawPath; path == "" {
		// Without a RawPath, only a percent sign needs its escape back.
		path = strings.ReplaceAll(u.Path, "%", "%25")
	}
	if len(path) > 1 {
		path = strings.TrimSuffix(path, "/")
	}
	if rest, ok := strings.CutPrefix(path, "/contexts/"); ok {
		if end := strings.IndexByte(rest, '/'); end > 0 {
			return rest[end:], rest[:end]
		}
	}
	return path, ""
}

// unrouted answers a request that no route takes.
func unrouted(c *call) (any, error) {
	path, _ := routePath(c.r.URL)
	var allowed []string
	for _, r := range routes() {
		if matchPath(r.path, path, nil) {
			allowed = append(allowed, r.method)
		}
	}
	if len(allowed) == 0 {
		return nil, httpError(http.StatusNotFound, "There is no such route.")
	}
	slices.Sort(allowed)
	c.w.Header().Set("Allow", strings.Join(allowed, ", "))
	return nil, httpError(http.StatusMethodNotAllowed, "This route takes %s.", strings.Join(allowed, ", "))
}

// endpoint is a route of one Handler.
type endpoint struct {
	handler *Handler
	route   route
	observe func(status int, took time.Duration)
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	c := &call{Handler: e.handler, w: w, r: r, mediaType: mediaTypes[0]}
	c.identifyRequest()
	answer, err := c.run(&e.route)
	status := c.respond(answer, err)
	e.observe(status, time.Since(start))
}

// run checks what all routes have in common, and then handles the request here
// or on the leader.
func (c *call) run(r *route) (answer any, err error) {
	if !r.public {
		if err := c.authenticate(); err != nil {
			return nil, err
		}
	}
	c.registry = c.config.Registry.For(c)
	if err := c.readPath(r); err != nil {
		return nil, err
	}
	if err := c.negotiate(r); err != nil {
		return nil, err
	}
	if r.body != "" {
		buffer := takeBuffer()
		defer buffer.release()
		if err := c.readBody(buffer); err != nil {
			return nil, err
		}
	}
	answer, err = r.handle(c)
	if elsewhere, ok := errors.AsType[*registry.NotLeaderError](err); ok {
		return c.forward(r, elsewhere.URL)
	}
	return answer, err
}

func (c *call) authenticate() (err error) {
	c.principal, err = c.config.Auth.Identify(c.r)
	switch {
	case errors.Is(err, auth.ErrUnavailable):
		return httpError(http.StatusServiceUnavailable, "Try again: %v.", err)
	case err != nil:
		return &registry.Error{Code: codeUnauthorized, Message: "Unauthorized: " + err.Error() + "."}
	case !c.principal.HasRights():
		return &registry.Error{Code: registry.CodeForbidden, Message: "Nothing is granted to " + c.principal.Name + "."}
	}
	return nil
}

func (c *call) readPath(r *route) error {
	path, prefix := routePath(c.r.URL)
	matchPath(r.path, path, &c.variables)
	if prefix == "" {
		return nil
	}
	var err error
	c.context, err = contextName(unescape(prefix))
	return err
}

// contextName accepts a context with or without its dot and its colons.
func contextName(name string) (string, error) {
	name = strings.TrimSuffix(strings.TrimPrefix(name, ":"), ":")
	if strings.Contains(name, ":") {
		return "", httpError(http.StatusBadRequest, "The context name %q contains a colon.", name)
	}
	return subjectname.DefaultContext + strings.TrimPrefix(name, "."), nil
}
