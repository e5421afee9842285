package registry

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
)

// Request is a schema sent for registration, lookup or a check.
type Request struct {
	Subject string
	Definition
	// Normalize stores and compares the normalized text.
	Normalize bool
	// Spelling, if set, lets Recall answer when the same bytes come again. They must
	// hold nothing but the Definition.
	Spelling Spelling
}

// proposal is a Request at work. It remembers its parse and its verdict, so that
// deciding again on a later state repeats neither unless their inputs changed.
type proposal struct {
	caller Caller
	Request
	draft   *draft
	verdict *Verdict
}

// draft is a proposed text that has been parsed and printed again.
type draft struct {
	input   draftInput
	reached []*Version

	// text is what would be stored, and references what it would refer to.
	text       string
	references []Reference
	schema     schemas.Schema
	// invalid says why the schema may be looked up but not registered.
	invalid  error
	identity *identity
}

type draftInput struct {
	schemaType    schemas.Type
	text, context string
	normalize     bool
	options       schemas.ParseOptions
}

func (c Caller) propose(request Request) (*proposal, error) {
	if limit := c.registry.options.MaxSchemaBytes; len(request.Text) > limit {
		return nil, fail(CodeTooLarge, "The schema has %d bytes, and the limit is %d (max-schema-bytes).", len(request.Text), limit)
	}
	if limit := c.registry.options.Limits.References; len(request.References) > limit {
		return nil, fail(CodeInvalidSchema, "Invalid schema: it has %d references, and the limit is %d (max-references).", len(request.References), limit)
	}
	if err := validateRules(request.RuleSet); err != nil {
		return nil, err
	}
	request.Type = cmp.Or(request.Type, schemas.Avro)
	request.Metadata, request.RuleSet = contract.MergeMetadata(request.Metadata), contract.MergeRuleSets(request.RuleSet)
	return &proposal{caller: c, Request: request}, nil
}

func (p *proposal) blank() bool { return strings.TrimSpace(p.Text) == "" }

// parse reads d as it would be read in a context under a config.
func (p *proposal) parse(s *state, context string, d *Definition, config *Config, normalize bool) (*draft, error) {
	format, err := formatOf(d.Type)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(d.Text) == "" {
		return nil, fail(CodeInvalidSchema, "Invalid schema: it is empty.")
	}
	source, reached, err := p.caller.source(s, context, d)
	if err != nil {
		return nil, err
	}
	input := draftInput{d.Type, d.Text, context, normalize, schemas.ParseOptions{
		Lenient:        !enabled(config.ValidateNewSchemas, true),
		ValidateFields: enabled(config.ValidateFields, false),
		Limits:         p.caller.registry.options.Limits,
	}}
	references := pinned(d.References, source, normalize)
	if known := p.draft; known != nil && known.input == input && slices.Equal(known.references, references) && sameVersions(known.reached, reached) {
		return known, nil
	}

	draft := &draft{input: input, reached: reached, references: references}
	if draft.schema, err = format.Parse(source, input.options); err != nil {
		draft.invalid = fail(CodeInvalidSchema, "Invalid schema: %v", err)
		if draft.schema, err = format.Parse(source, schemas.ParseOptions{Lenient: true, Limits: input.options.Limits}); err != nil {
			return nil, draft.invalid
		}
	}
	if draft.text = draft.schema.Canonical(); normalize {
		draft.text = draft.schema.Normalized()
	}
	// Comments alone print as nothing, and a record without a text cannot be read back.
	if strings.TrimSpace(draft.text) == "" {
		return nil, fail(CodeInvalidSchema, "Invalid schema: it declares nothing.")
	}
	for _, reference := range source.References {
		if draft.invalid == nil && !input.options.Lenient && s.version(subjectname.In(context, reference.Subject), reference.Version).Deleted {
			draft.invalid = fail(CodeInvalidSchema, "Invalid schema: the reference %q names version %d of subject %q, which is deleted.", reference.Name, reference.Version, reference.Subject)
		}
	}
	p.draft = draft
	return draft, nil
}

// pinned replaces "latest" in references by the numbers that it resolved to.
func pinned(references []Reference, source schemas.Source, normalize bool) []Reference {
	var result []Reference
	for i, reference := range references {
		reference.Version = source.References[i].Version
		result = append(result, reference)
	}
	if normalize {
		slices.SortFunc(result, func(a, b Reference) int {
			return cmp.Or(contract.Compare(a.Subject, b.Subject), cmp.Compare(a.Version, b.Version), contract.Compare(a.Name, b.Name))
		})
		result = slices.Compact(result)
	}
	return result
}

// sameVersions compares by value, as pending and applied states hold separate copies.
func sameVersions(a, b []*Version) bool {
	return slices.EqualFunc(a, b, func(x, y *Version) bool {
		return x.Subject == y.Subject && x.Number == y.Number && x.ID == y.ID && x.GUID == y.GUID && x.Deleted == y.Deleted
	})
}

// content returns what would be stored with this metadata and these rules.
func (d *draft) content(metadata *Metadata, rules *RuleSet) *Content {
	return newContent(Definition{d.input.schemaType, d.text, d.references, metadata, rules})
}

// storedIdentity returns the identity that the draft would have once stored.
func (d *draft) storedIdentity() identity {
	if d.identity == nil {
		schema := d.schema
		if d.text != schema.Canonical() {
			source := schemas.Source{Text: d.text, References: schema.Source().References}
			if normalized, err := schema.Format().Parse(source, schemas.ParseOptions{Lenient: true, Limits: d.input.options.Limits}); err == nil {
				schema = normalized
			}
		}
		d.identity = new(identityOf(schema))
	}
	return *d.identity
}

// inherited returns the metadata and rules that a new version would get. An
// inherited confluent:version is left out, and reported as numbered.
func (p *proposal) inherited(latest *Version, config *Config) (metadata *Metadata, rules *RuleSet, numbered bool) {
	metadata, rules = p.Metadata, p.RuleSet
	if _, numbered = metadata.Property(versionProperty); latest != nil && metadata == nil {
		metadata = latest.Metadata
		if _, numbered = metadata.Property(versionProperty); numbered {
			metadata = withoutVersion(metadata)
		}
	}
	if latest != nil && rules == nil {
		rules = latest.RuleSet
	}
	return contract.MergeMetadata(config.DefaultMetadata, metadata, config.OverrideMetadata),
		contract.MergeRuleSets(config.DefaultRuleSet, rules, config.OverrideRuleSet), numbered
}
