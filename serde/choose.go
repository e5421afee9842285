package serde

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/schemas"
)

// choice is the schema that a serializer writes a topic with.
type choice struct {
	registered    *Registered
	local, target schemas.Schema
}

// head names the schema by GUID in a header, or where its ID is unknown.
func (c choice) head(inHeader bool) ([]byte, error) {
	if inHeader || c.registered.ID == 0 && c.registered.GUID != "" {
		return headOfGUID(c.registered.GUID)
	}
	return headOfID(c.registered.ID), nil
}

func (l *local) choose(ctx context.Context, topic string, checker compat.Checker) (choice, error) {
	schema, name, err := l.load(ctx)
	if err != nil {
		return choice{}, err
	}
	own := l.settings.Choice == binding.Register || l.settings.Choice == binding.Lookup
	subject, err := l.client.subject(ctx, &l.settings, topic, name)
	// A fixed schema can do without a subject.
	if err != nil && (own || l.follows() || passing(err)) {
		return choice{}, err
	}
	registered, err := l.find(ctx, subject, schema)
	if err != nil {
		return choice{}, err
	}
	target, err := l.use(registered)
	if err != nil {
		return choice{}, err
	}
	if schema != nil && target.Identity() == schema.Identity() {
		target = schema
	} else if schema != nil && !own && !l.settings.SkipCheck {
		err = checkReads(checker, registered, target, schema)
	}
	return choice{registered, schema, target}, err
}

func checkReads(checker compat.Checker, registered *Registered, reader, writer schemas.Schema) error {
	findings, err := checker.Compare(compat.Comparison{Reader: reader, Writer: writer, Direction: compat.NewReadsOld})
	if err != nil {
		return fmt.Errorf("comparing the local schema with %s: %w", registered, err)
	}
	if len(findings) > 0 {
		return markf(ErrIncompatible, "%s cannot read what the local schema writes: %s (%s)", registered, findings[0].Message, findings[0].Rule)
	}
	return nil
}

func (l *local) find(ctx context.Context, subject string, schema schemas.Schema) (*Registered, error) {
	switch l.settings.Choice {
	case binding.ByID:
		return l.client.SchemaOf(ctx, Frame{ID: l.settings.ID}, l.client.hint(subject))
	case binding.ByGUID:
		return l.byGUID(ctx, subject)
	case binding.Latest, binding.ByMetadata:
		return l.client.latestWith(ctx, subject, l.settings.WithMetadata)
	default:
		return l.publish(ctx, subject, schema.Source())
	}
}

// byGUID also finds the schema's ID, which a prefix needs for older readers.
func (l *local) byGUID(ctx context.Context, subject string) (*Registered, error) {
	if _, err := headOfGUID(l.settings.GUID); err != nil {
		return nil, err
	}
	registered, err := l.client.SchemaOf(ctx, Frame{GUID: l.settings.GUID}, "")
	if err != nil || registered.ID != 0 || l.settings.IDInHeader {
		return registered, err
	}
	var ids []struct {
		Context string
		ID      int
	}
	path := "/schemas/guids/" + l.settings.GUID + "/ids"
	if err := l.client.call(ctx, "reading the IDs of "+registered.String(), http.MethodGet, path, nil, nil, &ids); err != nil {
		return nil, err
	}
	own := subjectname.Context(subjectname.In("."+strings.TrimPrefix(l.client.context, "."), subject))
	for _, id := range ids {
		if id.Context == own {
			return l.client.SchemaOf(ctx, Frame{ID: id.ID}, subjectname.Join(own, ""))
		}
	}
	return registered, nil
}

// submission is the body that registers or looks up a schema.
type submission struct {
	Schema     string          `json:"schema"`
	SchemaType schemas.Type    `json:"schemaType"`
	References []Reference     `json:"references,omitempty"`
	Metadata   json.RawMessage `json:"metadata,omitempty"`
	RuleSet    json.RawMessage `json:"ruleSet,omitempty"`
}

// publisher registers or looks up one schema, after those that it refers to.
type publisher struct {
	*local
	// versions holds the references that are done, by qualified subject.
	versions map[string]int
}

func (l *local) publish(ctx context.Context, subject string, source schemas.Source) (*Registered, error) {
	p := publisher{l, map[string]int{}}
	body, err := p.submission(ctx, subject, source)
	if err != nil {
		return nil, err
	}
	body.Metadata, body.RuleSet = l.settings.Metadata, l.settings.RuleSet
	found, err := p.submit(ctx, subject, body, l.settings.Choice == binding.Register)
	if err != nil {
		return nil, err
	}
	if l.settings.IDInHeader && found.GUID == "" {
		return l.client.SchemaOf(ctx, Frame{ID: found.ID}, subject)
	}
	// The registry's own text decides Protobuf's message indexes.
	registered := l.client.registered(found)
	registered.Type = body.SchemaType
	registered.Source = schemas.Source{Text: cmp.Or(found.Schema, source.Text), References: source.References}
	return registered, nil
}

func (p publisher) submission(ctx context.Context, subject string, source schemas.Source) (submission, error) {
	body := submission{Schema: strings.TrimPrefix(source.Text, "\ufeff"), SchemaType: p.format.Type()}
	if p.settings.Render != "" {
		schema, err := p.parse(source)
		if err != nil {
			return body, err
		}
		text, err := schema.Render(p.settings.Render)
		if err != nil {
			return body, err
		}
		body.Schema = cmp.Or(text, body.Schema)
	}
	for _, r := range source.References {
		reference := Reference{r.Name, cmp.Or(r.Subject, r.Name), r.Version}
		if reference.Version == 0 {
			var err error
			if reference.Version, err = p.version(ctx, subjectname.In(subjectname.Context(subject), reference.Subject), *r.Source); err != nil {
				return body, err
			}
		}
		body.References = append(body.References, reference)
	}
	return body, nil
}

// version returns the version under which a referenced schema is registered.
func (p publisher) version(ctx context.Context, subject string, source schemas.Source) (int, error) {
	if version, done := p.versions[subject]; done {
		return version, nil
	}
	body, err := p.submission(ctx, subject, source)
	if err != nil {
		return 0, err
	}
	found, err := p.submit(ctx, subject, body, p.settings.Choice == binding.Register && !p.settings.LookupReferences)
	if err == nil && found.Version <= 0 {
		found, err = p.submit(ctx, subject, body, false)
	}
	if err != nil {
		return 0, err
	}
	p.versions[subject] = found.Version
	return found.Version, nil
}

func (p publisher) submit(ctx context.Context, subject string, body submission, register bool) (*answer, error) {
	action, path := "looking up", subjectname.Path(subject)
	if register {
		action, path = "registering", path+"/versions"
	}
	var query url.Values
	if p.settings.Normalize {
		query = url.Values{"normalize": {"true"}}
	}
	action = fmt.Sprintf("%s the schema under subject %q", action, subject)
	found := &answer{Subject: subject, ID: -1}
	// The rules that are sent count even if the answer does not repeat them.
	if len(body.RuleSet) > 0 {
		if err := json.Unmarshal(body.RuleSet, &found.RuleSet); err != nil {
			return nil, fmt.Errorf("invalid rule set: %w", err)
		}
	}
	if err := p.client.call(ctx, action, http.MethodPost, path, query, body, found); err != nil {
		return nil, err
	}
	if found.ID < 0 {
		return nil, markf(ErrUnavailable, "%s: the answer holds no ID", action)
	}
	return found, nil
}
