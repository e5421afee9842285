package ui

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/schemas"
)

// maxSuggestions bounds the subjects that the editor lists. Any other can be typed.
const maxSuggestions = 1000

// trial is the editor's form, and what the registry makes of it.
type trial struct {
	Name, Text, Metadata, Rules string
	Type                        schemas.Type
	References                  []registry.Reference
	// Base is the GUID of the subject's latest version when the editing began, or "".
	Base string
	// anyBase is set for a script that sends no base, and so registers over any version.
	anyBase bool
	// Untouched says that nobody has typed into the text, so that it may be replaced.
	Untouched bool

	Formats  []schemas.Type
	Subjects []string

	Problem error
	registry.Outcome
	// Overtaken is the subject's latest version if that is not the base, and Loss
	// compares it with the form.
	Overtaken *registry.Version
	Loss      []changedPart
	// Repair compares the text with the repaired schema.
	Repair []diffRow

	// apply registers the form, provided that the subject is still as it was judged.
	apply kanonapi.ApplyRequest
}

// Acceptable reports whether the registry would take the form as a new version.
func (t *trial) Acceptable() bool {
	return t.Problem == nil && len(t.Refusals) == 0 && t.Verdict != nil && t.Verdict.Compatible
}

// tryPage starts from the subject's version, or from a format's sample if there is
// no such subject or the address asks for that.
func tryPage(v *visit) (page, error) {
	t := &trial{Name: v.field("name"), Type: schemas.Type(cmp.Or(v.field("type"), string(schemas.Avro))), Untouched: true}
	t.Text = presentationOf(t.Type).sample
	if s, err := v.subject(""); err == nil {
		t.Name, t.Base = s.Name, guidOf(v.latest(s.Name))
		if v.field("sample") == "" {
			t.load(s.Shown)
		}
	}
	v.judge(t)
	return v.editor(t), nil
}

func (t *trial) load(version *registry.Version) {
	t.Type, t.Text, t.References = version.Type, readable(version.Text), version.References
	t.Metadata, t.Rules = jsonText(unnumbered(version.Metadata)), jsonText(version.RuleSet)
}

// unnumbered drops the property that ties metadata to one version's number.
func unnumbered(metadata *registry.Metadata) *registry.Metadata {
	if metadata == nil {
		return nil
	}
	copied := *metadata
	copied.Properties = maps.Clone(metadata.Properties)
	delete(copied.Properties, "confluent:version")
	return &copied
}

func guidOf(version *registry.Version) string {
	if version == nil {
		return ""
	}
	return version.GUID.String()
}

// tryChange judges the form, and then does what the pressed button says.
func tryChange(v *visit) (page, error) {
	t := &trial{
		Name: v.field("name"), Type: schemas.Type(v.field("type")), Text: v.text("schema"), Metadata: v.text("metadata"), Rules: v.text("rules"),
		Base: cmp.Or(v.field("overwrite"), v.field("base")), anyBase: !v.r.Form.Has("base"),
	}
	t.References, t.Problem = v.chosenReferences(t.Name)
	v.judge(t)
	switch intent := v.field("intent"); {
	case intent == "verdict":
		return page{template: "try", fragment: "verdict", Data: t}, nil
	case intent == "repair" && t.Verdict != nil && t.Verdict.Repaired != "":
		// The repair is made afresh, as the text may have been edited since it was offered.
		t.Text = t.Verdict.Repaired
		v.judge(t)
	case intent == "register" || v.field("overwrite") != "":
		return v.register(t), nil
	}
	return v.editor(t), nil
}

func (v *visit) register(t *trial) page {
	if t.Acceptable() && t.Overtaken == nil {
		refused := v.Invoke(http.MethodPost, "/kanon/v1/apply", t.apply)
		// This finds the new version, or what another request has done meanwhile.
		v.judge(t)
		if !t.Held && t.Overtaken == nil {
			t.Problem = cmp.Or(refused, t.Problem)
		}
		if refused == nil && !t.Held {
			return page{redirect: link("subject", "name", t.Name)}
		}
	}
	if t.Held {
		return page{redirect: link("subject", "name", t.Version.Subject, "version", t.Version.Number)}
	}
	p := v.editor(t)
	switch {
	case t.Problem != nil:
		p.status = statusOf(t.Problem)
	case len(t.Refusals) > 0:
		p.status = statusOf(t.Refusals[0])
	default:
		p.status = http.StatusConflict
	}
	return p
}

func (v *visit) editor(t *trial) page {
	t.Formats = formats.Types()
	for name, live := range v.registry.Subjects(subjectname.AllContexts) {
		if len(t.Subjects) == maxSuggestions {
			break
		}
		if live {
			t.Subjects = append(t.Subjects, name)
		}
	}
	return page{template: "try", Title: "Try a change", Section: "try", Data: t}
}

// chosenReferences reads the form's rows. A row without a version takes the latest, and
// one without a name the name by which that format refers to the schema. A script may
// also send a JSON list in the field "references".
func (v *visit) chosenReferences(referrer string) (references []registry.Reference, err error) {
	err = decodeField("references", v.field("references"), &references)
	names, numbers := v.r.Form["ref_name"], v.r.Form["ref_version"]
	for i, subject := range v.r.Form["ref_subject"] {
		if subject == "" || i >= min(len(names), len(numbers)) {
			continue
		}
		reference := registry.Reference{Name: names[i], Subject: subject, Version: registry.Latest}
		if number, err := strconv.Atoi(numbers[i]); err == nil {
			reference.Version = number
		}
		if target, err := v.registry.Version(v.Context(), subjectname.Beside(referrer, subject), reference.Version, false); err == nil {
			reference.Version, reference.Name = target.Number, cmp.Or(reference.Name, v.referenceName(target))
		}
		references = append(references, reference)
	}
	return references, err
}

// referenceName returns the name that other schemas give a version, else its own, else its subject's.
func (v *visit) referenceName(target *registry.Version) string {
	for _, referrer := range v.registry.Referrers(target, true) {
		if i := slices.Index(v.targets(referrer), target); i >= 0 {
			return referrer.References[i].Name
		}
	}
	_, name := subjectname.Split(target.Subject)
	if schema, err := v.registry.Parse(target); err == nil && presentationOf(target.Type).referredToByName {
		return cmp.Or(schema.Name(), name)
	}
	return name
}

func decodeField(name, text string, into any) error {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	// Unmarshal refuses text after the value, and the decoder a misspelt member.
	err := json.Unmarshal([]byte(text), into)
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err = cmp.Or(err, decoder.Decode(into)); err != nil {
		return refusal(http.StatusBadRequest, "The %s cannot be read: %v.", name, err)
	}
	return nil
}

// judge asks the registry what registering the form would come to.
func (v *visit) judge(t *trial) {
	t.Outcome, t.Overtaken, t.Loss, t.Repair = registry.Outcome{}, nil, nil, nil
	draft := registry.Definition{Type: t.Type, Text: t.Text, References: t.References}
	t.Problem = cmp.Or(t.Problem, decodeField("metadata", t.Metadata, &draft.Metadata), decodeField("rules", t.Rules, &draft.RuleSet))
	if t.Name == "" {
		t.Problem = refusal(http.StatusBadRequest, "Name a subject, new or existing, to check the schema against.")
	} else if strings.TrimSpace(t.Text) == "" {
		t.Problem = refusal(http.StatusBadRequest, "The schema is empty.")
	}
	if t.Problem != nil {
		return
	}
	prediction, err := v.registry.DryRun(v.Context(), []registry.Change{{Request: registry.Request{Subject: t.Name, Definition: draft}}}, registry.Assumptions{})
	if err == nil && prediction.Outcomes[0].Verdict != nil {
		err = prediction.Outcomes[0].Verdict.Explain(v.Context())
	}
	t.Problem = err
	if err != nil {
		return
	}
	t.Outcome = prediction.Outcomes[0]
	if prediction.Refusal != nil {
		t.Refusals = append(t.Refusals, prediction.Refusal)
	}
	t.apply = kanonapi.ApplyRequest{Basis: kanonapi.Basis(prediction.Basis), Changes: []kanonapi.Change{{
		Subject: t.Name, SchemaType: string(t.Type), Schema: t.Text, References: t.References, Metadata: draft.Metadata, RuleSet: draft.RuleSet,
	}}}
	if t.Verdict == nil {
		return
	}
	if t.Verdict.Repaired != "" {
		t.Repair = folded(sideBySide(t.Text+"\n", t.Verdict.Repaired+"\n"), 0)
	}
	// A version that comes after this look changes the basis, and so stops the registration.
	if latest := v.latest(t.Subject); latest != nil && !t.anyBase && guidOf(latest) != t.Base {
		if t.Version != nil {
			draft = t.Version.Definition
		}
		t.Overtaken, t.Loss = latest, changedParts(latest.Definition, draft)
	}
}
