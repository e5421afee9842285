package serde

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/format/references"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
)

// Registered is a schema as a registry holds it. It is shared: do not change it.
type Registered struct {
	// ID is 0 for a schema that was read by GUID, and GUID is empty if the
	// registry gives none.
	ID   int
	GUID string
	// Subject and Version are set for a schema that was read from a subject, or found in one.
	Subject string
	Version int
	Type    schemas.Type
	// Source includes every schema that this one refers to.
	Source schemas.Source
	// Metadata and RuleSet are nil if the schema has none.
	Metadata *contract.Metadata
	RuleSet  *contract.RuleSet
	// Rules names the enabled rules.
	Rules []string

	reached  []string
	limits   schemas.Limits
	parse    sync.Once
	parsed   schemas.Schema
	parseErr error
}

// Parse reads the schema, once, with the format of its Type.
func (r *Registered) Parse(format schemas.Format) (schemas.Schema, error) {
	if err := r.forPath().CheckType(format.Type()); err != nil {
		return nil, err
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
func (r *Registered) String() string { return r.forPath().String() }

// forPath returns a new view of the schema for the record path.
func (r *Registered) forPath() *records.Schema {
	return &records.Schema{
		Name: records.Name{ID: r.ID, GUID: r.GUID}, Subject: r.Subject, Version: r.Version,
		Type: r.Type, Metadata: r.Metadata, RuleSet: r.RuleSet, Reached: r.reached, Parse: r.Parse,
	}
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
	Metadata   *contract.Metadata
	RuleSet    *contract.RuleSet
}

func (c *Client) get(ctx context.Context, r request) (*answer, error) {
	found := &answer{ID: r.id, GUID: r.guid, Subject: r.subject}
	if err := c.call(ctx, r.action, http.MethodGet, r.path, r.query, nil, found); err != nil {
		return nil, err
	}
	c.keepContext(found, r.subject)
	// Only a Protobuf schema, which states its type, can have an empty text.
	if found.Schema == "" && found.SchemaType != schemas.Protobuf {
		return nil, records.Markf(ErrUnavailable, "%s: the answer holds no schema", r.action)
	}
	return found, nil
}

// keepContext spells out the default context, which a registry never names, in an
// answer about a subject outside the client's own.
func (c *Client) keepContext(found *answer, asked string) {
	if c.path.Leaves(asked) {
		found.Subject = c.path.Spell(subjectname.Clean(found.Subject))
	}
}

func (a *answer) unresolved() references.Schema {
	return references.Schema{Subject: a.Subject, Version: a.Version, Text: a.Schema, References: a.References}
}

// resolve fetches all that an answer refers to.
func (c *Client) resolve(ctx context.Context, found *answer) (*Registered, error) {
	source, reached, err := records.Resolve(ctx, registry{c}, found.unresolved())
	if err != nil {
		return nil, err
	}
	r := &Registered{
		ID: found.ID, GUID: found.GUID, Type: cmp.Or(found.SchemaType, schemas.Avro), Source: source,
		Metadata: found.Metadata, RuleSet: found.RuleSet, reached: reached, limits: c.config.limits,
	}
	if found.Version > 0 {
		r.Subject, r.Version = found.Subject, found.Version
	}
	if set := found.RuleSet; set != nil {
		for _, rule := range slices.Concat(set.DomainRules, set.EncodingRules, set.MigrationRules) {
			if !rule.Disabled {
				r.Rules = append(r.Rules, rule.Name)
			}
		}
	}
	return r, nil
}
