package serde

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/schemas"
)

// Registered is a schema as a registry holds it. It is shared: do not change it.
type Registered struct {
	// ID is 0 for a schema that was read by GUID, and GUID is empty if the
	// registry gives none.
	ID   int
	GUID string
	// Subject and Version are set for a schema that was read from a subject.
	Subject string
	Version int
	Type    schemas.Type
	// Source includes every schema that this one refers to.
	Source schemas.Source
	// Rules names the enabled rules.
	Rules []string

	limits   schemas.Limits
	parse    sync.Once
	parsed   schemas.Schema
	parseErr error
}

// Parse reads the schema, once, with the format of its Type.
func (r *Registered) Parse(format schemas.Format) (schemas.Schema, error) {
	if format.Type() != r.Type {
		return nil, markf(ErrIncompatible, "%s has the type %s, not %s", r, r.Type, format.Type())
	}
	r.parse.Do(func() {
		r.parsed, r.parseErr = format.Parse(r.Source, schemas.ParseOptions{Lenient: true, Limits: r.limits})
		if r.parseErr != nil {
			r.parseErr = fmt.Errorf("%s cannot be read: %w", r, r.parseErr)
		}
	})
	return r.parsed, r.parseErr
}

// String names the schema for a message.
func (r *Registered) String() string {
	switch {
	case r.Version > 0:
		return fmt.Sprintf("schema %d (version %d of subject %q)", r.ID, r.Version, r.Subject)
	case r.ID == 0 && r.GUID != "":
		return "schema " + r.GUID
	default:
		return fmt.Sprintf("schema %d", r.ID)
	}
}

func (r *Registered) refuseRules(ignore bool) error {
	if ignore || len(r.Rules) == 0 {
		return nil
	}
	return markf(ErrUnsupportedRule, "%s has the enabled rule %q, and Kanon runs no rules; it can be told to ignore them", r, r.Rules[0])
}

// answer is a schema in a registry's response.
type answer struct {
	Subject    string
	Version    int
	ID         int
	GUID       string
	SchemaType schemas.Type
	Schema     string
	References []Reference
	RuleSet    struct{ MigrationRules, DomainRules, EncodingRules []rule }
}

type rule struct {
	Name     string
	Disabled bool
}

func (c *Client) get(ctx context.Context, r request) (*answer, error) {
	found := &answer{ID: r.id, GUID: r.guid, Subject: r.subject}
	if err := c.call(ctx, r.action, http.MethodGet, r.path, r.query, nil, found); err != nil {
		return nil, err
	}
	// Only a Protobuf schema, which states its type, can have an empty text.
	if found.Schema == "" && found.SchemaType != schemas.Protobuf {
		return nil, markf(ErrUnavailable, "%s: the answer holds no schema", r.action)
	}
	return found, nil
}

// resolve fetches all that an answer refers to.
func (c *Client) resolve(ctx context.Context, found *answer) (*Registered, error) {
	registered := c.registered(found)
	var err error
	registered.Source, err = newResolver(c).source(ctx, found)
	if err != nil {
		return nil, err
	}
	return registered, nil
}

// registered converts all of an answer but its text and references.
func (c *Client) registered(found *answer) *Registered {
	r := &Registered{ID: found.ID, GUID: found.GUID, Type: cmp.Or(found.SchemaType, schemas.Avro), limits: c.config.limits}
	if found.Version > 0 {
		r.Subject, r.Version = found.Subject, found.Version
	}
	for _, rules := range [][]rule{found.RuleSet.DomainRules, found.RuleSet.EncodingRules, found.RuleSet.MigrationRules} {
		for _, rule := range rules {
			if !rule.Disabled {
				r.Rules = append(r.Rules, rule.Name)
			}
		}
	}
	return r
}

// resolver fetches the references of one schema, each once. It takes none from
// the cache, where a version that was since deleted and replaced could linger.
type resolver struct {
	client *Client
	// seen holds a reference without a Source while its own are being fetched.
	seen map[Reference]schemas.Reference
}

func newResolver(client *Client) *resolver {
	return &resolver{client, map[Reference]schemas.Reference{}}
}

func (r *resolver) source(ctx context.Context, found *answer) (schemas.Source, error) {
	source := schemas.Source{Text: found.Schema}
	for _, reference := range found.References {
		resolved, err := r.reference(ctx, found.Subject, reference)
		if err != nil {
			return source, err
		}
		source.References = append(source.References, resolved)
	}
	return source, nil
}

// reference resolves one reference of a schema under the subject from.
func (r *resolver) reference(ctx context.Context, from string, reference Reference) (schemas.Reference, error) {
	key := Reference{Subject: subjectname.In(subjectname.Context(from), reference.Subject), Version: reference.Version}
	resolved, seen := r.seen[key]
	if seen && resolved.Source == nil {
		return resolved, fmt.Errorf("version %d of subject %q refers to itself", key.Version, key.Subject)
	}
	if !seen {
		var err error
		if resolved, err = r.fetch(ctx, key); err != nil {
			return resolved, err
		}
	}
	resolved.Name, resolved.Subject = reference.Name, reference.Subject
	return resolved, nil
}

func (r *resolver) fetch(ctx context.Context, key Reference) (schemas.Reference, error) {
	if limit := r.client.config.limits.References; len(r.seen) >= limit {
		return schemas.Reference{}, fmt.Errorf("the schema reaches more than the limit of %d references", limit)
	}
	r.seen[key] = schemas.Reference{}
	request := versionRequest(key.Subject, key.Version)
	if key.Version != Latest {
		// Old records must stay readable after a soft delete.
		request.query = url.Values{"deleted": {"true"}}
	}
	found, err := r.client.get(ctx, request)
	if errors.Is(err, ErrNotFound) {
		err = fmt.Errorf("a reference is missing: %w", err)
	}
	if err != nil {
		return schemas.Reference{}, err
	}
	source, err := r.source(ctx, found)
	r.seen[key] = schemas.Reference{Version: found.Version, Source: &source}
	return r.seen[key], err
}
