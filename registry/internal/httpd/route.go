package httpd

import (
	"context"
	"net/http"
	"time"
)

// Route is one operation: how requests reach it, and what its OpenAPI
// description says. C is the type in which its family hands a request to handlers.
type Route[C any] struct {
	// Method and Path select the route. Path is a gorilla/mux template such as
	// "/subjects/{subject}". A GET route also takes HEAD.
	Method, Path string
	// Handle returns the answer or a refusal. See [Response] for the kinds of
	// answer. After a [registry.NotLeaderError] the request goes to the leader,
	// and Handle runs again if the leadership moves meanwhile.
	Handle func(C) (any, error)

	// Summary describes the route. A route without one is left out of the description.
	Summary string
	// Query names the parameters, with spaces between them.
	Query string
	// Body and Answer name schemas of the description, and "[X]" is a list of X.
	// Only a route with a Body has its request body read.
	Body, Answer string

	// Consumes and Produces replace the family's media types.
	Consumes, Produces []string
	// MediaType is the answer's type whatever the Accept header says.
	MediaType string

	// Public routes need no credentials, and have no principal.
	Public bool
	// Duplex leaves the body unread and unlimited, for a [Streamed] answer that
	// reads it while it writes. The handler must bound what it holds in memory.
	Duplex bool
	// Hot routes are found before the router, which tries one regular expression
	// after another. Each variable of a hot route must be a whole segment.
	Hot bool
}

// Family is a table of routes, with what they have in common.
type Family[C any] struct {
	// Routes are tried in order.
	Routes []Route[C]
	// Begin wraps a request that has been admitted.
	Begin func(*Call) (C, error)

	// Consumes lists the media types of request bodies, and Produces those of
	// answers, the preferred first. An empty list is not enforced.
	Consumes, Produces []string
	// Components is the "components" object of the OpenAPI description, in YAML.
	// The families of one handler share their names.
	Components []byte

	// Prefix is where the family's paths start. A request below it that no route
	// takes is refused in this family's form.
	Prefix string
	// InContexts lets the paths also follow /contexts/{context}. See [Call.Qualify].
	InContexts bool
	// Refuse makes the answer to an error, which is sent under refusal.Status.
	// Without it, the answer is the refusal as JSON.
	Refuse func(c *Call, refusal Refusal) any
	// CatchUp makes this node apply a write that the leader has made for it, so
	// that the client can read its own write. Only a family that has it forwards.
	CatchUp func(context.Context) error
}

// Plain is the Begin of a family whose handlers take the Call itself.
func Plain(c *Call) (*Call, error) { return c, nil }

// endpoint is a mounted route, with the family's own type hidden in Handle.
type endpoint struct {
	Route[*Call]
	family *Family[*Call]
	// variables names the variables of Path, in order.
	variables []string
	observe   func(status int, took time.Duration)
}

// Mount adds a family's routes after those that the handler has. It must come
// before the first request, and panics on a malformed template.
func Mount[C any](h *Handler, f Family[C]) {
	family := &Family[*Call]{
		Produces: f.Produces, Components: f.Components, Prefix: f.Prefix, InContexts: f.InContexts, Refuse: f.Refuse, CatchUp: f.CatchUp,
	}
	h.families = append(h.families, family)
	for _, r := range f.Routes {
		handle := func(c *Call) (any, error) {
			own, err := f.Begin(c)
			if err != nil {
				return nil, err
			}
			return r.Handle(own)
		}
		if r.Consumes == nil {
			r.Consumes = f.Consumes
		}
		if r.Produces == nil {
			r.Produces = f.Produces
		}
		if r.MediaType != "" {
			r.Produces = []string{r.MediaType}
		}
		h.router.add(&endpoint{
			Route: Route[*Call]{
				Method: r.Method, Path: r.Path, Handle: handle, Summary: r.Summary, Query: r.Query, Body: r.Body, Answer: r.Answer,
				Consumes: r.Consumes, Produces: r.Produces, MediaType: r.MediaType, Public: r.Public, Duplex: r.Duplex, Hot: r.Hot,
			},
			family: family, observe: h.config.Metrics.Route(r.Method + " " + r.Path),
		})
	}
}

// Short names for route tables.
const (
	Get    = http.MethodGet
	Post   = http.MethodPost
	Put    = http.MethodPut
	Patch  = http.MethodPatch
	Delete = http.MethodDelete
)
