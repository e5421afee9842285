// Package records is the one record path. A [Reader] goes from a frame to its
// schema, message and rules, and a [Writer] from a topic to the schema, frame and
// rules that its records get. The serde, the console tools, the REST Proxy, the
// pages, the broker's validation and topic scans are all built on these two.
//
// The package knows no format and no transport. Its callers bring a [Registry] and
// a function that plans for one schema, and get that plan back for each record.
// Everything here is safe for concurrent use.
package records

import (
	"context"
	"fmt"
	"time"

	"github.com/kanon/kanon/internal/format/references"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
)

// Latest stands for a subject's newest version.
const Latest = -1

// Registry is a schema registry, over HTTP or in this process. Its errors match
// this package's: [ErrNotFound] for what is absent, [ErrUnavailable] for no answer.
type Registry interface {
	Config() Config

	// SchemaOf returns the schema that a record names. The hint is "", a whole
	// context such as ":.eu:", or a plain subject that probably holds the schema.
	SchemaOf(ctx context.Context, name Name, hint string) (*Schema, error)
	// Latest returns a subject's newest live version that has all the properties
	// in its metadata. It never answers from a cache.
	Latest(ctx context.Context, subject string, properties map[string]string) (*Schema, error)
	// Version returns one version of a subject, even a soft-deleted one.
	Version(ctx context.Context, subject string, version int) (*Schema, error)
	// Versions lists a subject's version numbers in rising order.
	Versions(ctx context.Context, subject string, deleted bool) ([]int, error)
	// VersionOf returns the number under which a subject holds a schema.
	VersionOf(ctx context.Context, subject string, name Name, deleted bool) (int, error)
	// Reference is a [references.Fetch].
	Reference(ctx context.Context, subject string, version int) (references.Schema, error)
	// IDOf returns the ID that a GUID has in a context, or 0 if it has none.
	IDOf(ctx context.Context, guid, context string) (int, error)
	// Associated returns the subject that is tied to a topic's keys or values, or
	// "". The cluster "-" stands for any.
	Associated(ctx context.Context, cluster, topic string, key bool) (string, error)

	// Submit registers or looks up a schema. It returns the schema as the registry
	// holds it, with the references, metadata and rules that it has there.
	Submit(ctx context.Context, submission Submission) (*Schema, error)
}

// Config says how the answers of a [Registry] are kept and used.
type Config struct {
	// Context is the context of the subjects that name none, or "" for the default.
	Context string
	// CacheSize bounds each cache. It is at least 1.
	CacheSize int
	// LatestTTL is how long a latest version is used before asking again; 0 is for ever.
	LatestTTL time.Duration
	// NotFoundTTL is how long a refusal is remembered.
	NotFoundTTL time.Duration
	Limits      schemas.Limits
	// Stale, if not nil, is called when a topic goes on with an expired latest
	// version because the registry failed.
	Stale func(topic string, err error)
}

// Submission is a schema to register or look up, in the JSON form of the REST API.
type Submission struct {
	Subject   string `json:"-"`
	Register  bool   `json:"-"`
	Normalize bool   `json:"-"`

	Schema     string               `json:"schema"`
	SchemaType schemas.Type         `json:"schemaType"`
	References []contract.Reference `json:"references,omitempty"`
	Metadata   *contract.Metadata   `json:"metadata,omitempty"`
	RuleSet    *contract.RuleSet    `json:"ruleSet,omitempty"`
}

// Name identifies a schema by its ID, its GUID or both. A frame gives only one.
type Name struct {
	ID   int
	GUID string
}

func (n Name) String() string {
	if n.ID == 0 && n.GUID != "" {
		return "schema " + n.GUID
	}
	return fmt.Sprintf("schema %d", n.ID)
}

// Schema is a schema as a registry holds it. It is shared and must not be changed.
type Schema struct {
	Name
	// Subject and Version are set if the registry named a version that holds it.
	Subject string
	Version int
	Type    schemas.Type
	// Metadata and RuleSet may be nil.
	Metadata *contract.Metadata
	RuleSet  *contract.RuleSet
	// Reached lists the qualified subjects that the references lead to, directly or not.
	// Only a registry over HTTP sets it.
	Reached []string
	// Parse reads the text with all its references. The format is that of Type.
	Parse func(schemas.Format) (schemas.Schema, error)
}

func (s *Schema) String() string {
	if s.Version > 0 {
		return fmt.Sprintf("%s (version %d of subject %q)", s.Name, s.Version, s.Subject)
	}
	return s.Name.String()
}

// CheckType returns an error that matches [ErrIncompatible] if the schema has
// another type.
func (s *Schema) CheckType(wanted schemas.Type) error {
	if s.Type != wanted {
		return Markf(ErrIncompatible, "%s has the type %s, not %s", s, s.Type, wanted)
	}
	return nil
}

// ParseAs is Parse for a format that may not be the schema's.
func (s *Schema) ParseAs(format schemas.Format) (schemas.Schema, error) {
	if err := s.CheckType(format.Type()); err != nil {
		return nil, err
	}
	return s.Parse(format)
}

// as returns the schema as one version of a subject.
func (s Schema) as(subject string, version int) *Schema {
	s.Subject, s.Version = subject, version
	return &s
}
