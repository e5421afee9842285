package registry

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
)

// Request is a schema sent for registration, lookup or a check.
type Request struct {
	Subject string
	Definition
	// Normalize stores and compares the normalized text.
	Normalize bool
	// Spelling is set only by Kanon's own HTTP API. It lets Recall answer when the same
	// request body comes again, so that body must hold nothing but the Definition.
	Spelling Spelling
}

// proposal is a Request at work. It remembers its parses and its verdict, so that
// deciding again on a later state repeats neither unless their inputs changed.
type proposal struct {
	*operation
	Request
	drafts     []*draft
	propagated propagation
	verdict    *Verdict
}

// draft is a proposed text that has been parsed and printed again.
type draft struct {
	*parsable
	input draftInput

	// text is what would be stored, and references what it would refer to.
	text       string
	references []Reference
	// invalid says why the schema may be looked up but not registered.
	invalid error
	// identity is set once the draft has been compared with a stored version.
	identity *identity
	// sameAs holds the comparisons with stored versions that needed a parse.
	sameAs map[GUID]bool
}

// draftInput is what a draft depends on beside its references.
type draftInput struct {
	schemaType    schemas.Type
	text, context string
	normalize     bool
	options       schemas.ParseOptions
}

func (op *operation) propose(request Request) (*proposal, error) {
	options := &op.registry.options
	if err := options.requireSize(len(request.Text)); err != nil {
		return nil, err
	}
	if len(request.References) > options.Limits.References {
		return nil, fail(CodeInvalidSchema, "Invalid schema: it has %d references, and the limit is %d (max-references).", len(request.References), options.Limits.References)
	}
	if err := validateRules(request.RuleSet); err != nil {
		return nil, err
	}
	request.Type = cmp.Or(request.Type, schemas.Avro)
	request.Metadata, request.RuleSet = contract.MergeMetadata(request.Metadata), contract.MergeRuleSets(request.RuleSet)
	request.RuleSet = keyset.WithDefaults(request.RuleSet)
	return &proposal{operation: op, Request: request}, nil
}

func (o *Options) requireSize(textBytes int) error {
	if textBytes > o.MaxSchemaBytes {
		return fail(CodeTooLarge, "The schema has %d bytes, and the limit is %d (max-schema-bytes).", textBytes, o.MaxSchemaBytes)
	}
	return nil
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// draft reads d as it would be read in a subject under a config.
func (p *proposal) draft(s *state, subject string, d *Definition, config *Config, normalize bool) (*draft, error) {
	context := subjectname.Context(subject)
	text, err := p.resolveReferences(s, context, d)
	if err != nil {
		return nil, err
	}
	if isBlank(d.Text) {
		return nil, fail(CodeInvalidSchema, "Invalid schema: it is empty.")
	}
	text.options.Lenient = !enabled(config.ValidateNewSchemas, true)
	text.options.ValidateFields = enabled(config.ValidateFields, false)
	draft := &draft{
		parsable:   text,
		input:      draftInput{d.Type, d.Text, context, normalize, text.options},
		references: pinned(d.References, text.source, normalize),
	}
	for _, known := range p.drafts {
		if known.input == draft.input && slices.Equal(known.references, draft.references) && sameVersions(known.reached, draft.reached) {
			return known, nil
		}
	}
	if err := p.withMemory(draft.print, text); err != nil {
		return nil, err
	}
	if draft.invalid == nil && !draft.input.options.Lenient {
		draft.invalid = s.requireLiveTargets(context, draft.references)
	}
	p.drafts = append(p.drafts, draft)
	return draft, nil
}

// print parses the draft and sets its text. A schema that only a lenient parse
// accepts is marked invalid, since it may still be one that is stored.
func (d *draft) print() error {
	schema, err := d.parse()
	if err != nil {
		d.invalid = err
		d.options = schemas.ParseOptions{Lenient: true, Limits: d.options.Limits}
		schema, err = d.parse()
	}
	if err != nil {
		return d.invalid
	}
	d.text = schema.Canonical()
	if d.input.normalize {
		d.text = schema.Normalized()
	}
	// Comments alone print as nothing, and a record without a text cannot be read back.
	if isBlank(d.text) {
		return fail(CodeInvalidSchema, "Invalid schema: it declares nothing.")
	}
	return nil
}

// requireLiveTargets refuses references, made in a context, to soft-deleted versions.
func (s *state) requireLiveTargets(context string, references []Reference) error {
	for _, reference := range references {
		target := s.version(subjectname.In(context, reference.Subject), reference.Version)
		if target != nil && target.Deleted {
			return fail(CodeInvalidSchema, "Invalid schema: the reference %q names version %d of subject %q, which is deleted.", reference.Name, target.Number, target.Subject)
		}
	}
	return nil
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

func sameVersions(a, b []*Version) bool { return slices.EqualFunc(a, b, sameVersion) }

// sameVersion compares by value, as pending and applied states hold separate copies.
// It ignores IDs: any other write moves the ID that a pending version would get.
func sameVersion(a, b *Version) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Subject == b.Subject && a.Number == b.Number && a.Type == b.Type && a.GUID == b.GUID && a.Deleted == b.Deleted
}

// content returns what would be stored with this metadata and these rules.
func (d *draft) content(metadata *Metadata, rules *RuleSet) *Content {
	return newContent(Definition{d.input.schemaType, d.text, d.references, metadata, rules})
}

// sameSchema reports whether a stored version of the draft's type has the same
// schema once both are parsed. One that cannot be parsed equals nothing.
func (op *operation) sameSchema(s *state, v *Version, d *draft) (bool, error) {
	if d.identity == nil {
		err := op.withParsed(d.identify, d.parsable)
		if err != nil {
			return false, err
		}
	}
	if known := v.parsed.Load(); known != nil && !v.sortedKeys {
		return known.identity == *d.identity, nil
	}
	if same, compared := d.sameAs[v.GUID]; compared {
		return same, nil
	}
	same, err := op.compareParsed(s, v, d)
	if interrupted(err) {
		return false, err
	}
	if d.sameAs == nil {
		d.sameAs = map[GUID]bool{}
	}
	d.sameAs[v.GUID] = same
	return same, nil
}

func (op *operation) compareParsed(s *state, v *Version, d *draft) (same bool, err error) {
	stored, err := op.resolveStored(s, v)
	if err != nil {
		return false, err
	}
	err = op.withParsed(func(parsed []schemas.Schema) error {
		same = v.parsed.Load().identity == *d.identity || v.sortedKeys && parsed[0].Normalized() == parsed[1].Normalized()
		return nil
	}, d.parsable, stored)
	return same, err
}

// identify sets the identity that the draft would have once stored, which differs
// from the parsed schema's own if the text is normalized.
func (d *draft) identify(parsed []schemas.Schema) error {
	schema := parsed[0]
	if d.text != schema.Canonical() {
		source := schemas.Source{Text: d.text, References: d.source.References}
		normalized, err := d.format.Parse(source, schemas.ParseOptions{Lenient: true, Limits: d.options.Limits})
		if err == nil {
			schema = normalized
		}
	}
	d.identity = new(identityOf(schema))
	return nil
}

// inherited returns the metadata and rules that a new version would get. An
// inherited confluent:version is left out, and reported as numbered.
func (p *proposal) inherited(latest *Version, config *Config) (metadata *Metadata, rules *RuleSet, numbered bool) {
	metadata, rules = p.Metadata, p.RuleSet
	if latest != nil {
		metadata, rules = cmp.Or(metadata, latest.Metadata), cmp.Or(rules, latest.RuleSet)
	}
	_, numbered = metadata.Property(versionProperty)
	if numbered && p.Metadata == nil {
		metadata = withoutVersion(metadata)
	}
	return contract.MergeMetadata(config.DefaultMetadata, metadata, config.OverrideMetadata),
		contract.MergeRuleSets(config.DefaultRuleSet, rules, config.OverrideRuleSet), numbered
}
