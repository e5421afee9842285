// Package rest serves Confluent's REST API, and Kanon's own routes under /kanon/v1.
package rest

import (
	"context"
	_ "embed"
	"errors"

	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
	"github.com/kanon/kanon/registry/internal/store"
	"github.com/kanon/kanon/registry/internal/usage"
)

const (
	plainJSON = "application/json"
	jsonLines = "application/jsonl"
)

// MediaTypes returns the types in which a registry answers, the preferred first.
func MediaTypes() []string {
	return []string{"application/vnd.schemaregistry.v1+json", "application/vnd.schemaregistry+json", plainJSON}
}

// BodyTypes returns the types in which a registry takes request bodies.
func BodyTypes() []string { return append(MediaTypes(), "application/octet-stream") }

// components describes the parameters and bodies that routes name.
//
//go:embed components.yaml
var components []byte

// Cluster is the node's view of the schemas topic.
type Cluster interface {
	CatchUp(context.Context) error
	Status() store.Status
}

// Config is what the API serves, and how.
type Config struct {
	Registry *registry.Registry
	Cluster  Cluster
	// Usage is told who fetches and registers each version.
	Usage *usage.Service
	// Group is reported as the registry cluster's name.
	Group string
	// Pages is the path to which a browser is sent from the root.
	Pages string
	// IncompatibleCode is the error_code of an incompatible schema.
	IncompatibleCode int
	// LegacyAnswers leaves out the fields that Confluent added in 8.0.
	LegacyAnswers bool
}

// Mount adds the API of a registry that has been replayed and started.
func Mount(h *httpd.Handler, config Config) {
	httpd.Mount(h, httpd.Family[*call]{
		Routes: routes(), Components: components, Consumes: BodyTypes(), Produces: MediaTypes(), InContexts: true,
		Begin:  func(c *httpd.Call) (*call, error) { return &call{c, &config, config.Registry.For(c)}, nil },
		Refuse: config.refuse, CatchUp: config.Cluster.CatchUp,
	})
}

// refuse words the refusal of an incompatible schema as Confluent does.
func (config *Config) refuse(_ *httpd.Call, refusal httpd.Refusal) any {
	if cause, ok := errors.AsType[*registry.Error](refusal.Cause); ok && cause.Verdict != nil {
		refusal.Code, refusal.Message = config.IncompatibleCode, incompatibleMessage(cause.Verdict)
	}
	return refusal
}

func notSupported(what string) error {
	return httpd.Errorf(registry.CodeNotPermitted, "%s is not supported.", what)
}

func describe(c *call) (any, error) {
	return httpd.Describe(c.Call, "Kanon",
		"Confluent Schema Registry's API, and Kanon's own routes under /kanon/v1. A path can also follow /contexts/{context}.")
}
