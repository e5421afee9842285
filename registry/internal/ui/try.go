package ui

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/schemas"
)

const firstSchema = `{
  "type": "record",
  "name": "Greeting",
  "fields": [
    {"name": "text", "type": "string"}
  ]
}
`

// trial is the editor's form, and what the registry makes of it.
type trial struct {
	Name, Text, References string
	Type                   schemas.Type
	Formats                []schemas.Type

	// Problem is set, or Held, or Verdict.
	Problem error
	Held    *registry.Version
	Verdict *registry.Verdict
	// Repair holds the rows that the repaired schema changes.
	Repair []diffRow
}

func tryPage(v *visit) (page, error) {
	t := &trial{Name: v.field("name"), Type: schemas.Avro, Text: firstSchema}
	if s, err := v.subject(""); err == nil {
		t.Name, t.Type, t.Text = s.Name, s.Shown.Type, readable(s.Shown.Text)
		if len(s.Shown.References) > 0 {
			t.References = readable(string(jsontree.AppendAny(nil, s.Shown.References)))
		}
	}
	return v.judge(t), nil
}

// tryChange checks the form, after taking the repaired text if that button was
// pressed, or registers it.
func tryChange(v *visit) (page, error) {
	t := &trial{
		Name: v.field("name"), Type: schemas.Type(v.field("type")), References: v.field("references"),
		Text: strings.ReplaceAll(cmp.Or(v.field("repaired"), v.field("schema")), "\r\n", "\n"),
	}
	p := v.judge(t)
	switch v.field("intent") {
	case "verdict":
		p.fragment = "verdict"
	case "register":
		if t.Problem != nil || t.Verdict != nil && !t.Verdict.Compatible {
			break
		}
		body := map[string]any{"schemaType": t.Type, "schema": t.Text, "references": json.RawMessage(cmp.Or(strings.TrimSpace(t.References), "[]"))}
		if t.Problem = v.Invoke(http.MethodPost, subjectname.Path(t.Name)+"/versions", body); t.Problem == nil {
			return page{redirect: link("subject", "name", t.Name)}, nil
		}
		p.status = statusOf(t.Problem)
	}
	return p, nil
}

func (v *visit) judge(t *trial) page {
	t.Formats = formats.Types()
	p := page{template: "try", Title: "Try a change", Section: "try", Data: t}
	request := registry.Request{Subject: t.Name, Definition: registry.Definition{Type: t.Type, Text: t.Text}}
	if err := json.Unmarshal([]byte(cmp.Or(strings.TrimSpace(t.References), "[]")), &request.References); err != nil {
		t.Problem = refusal(http.StatusBadRequest, "The references are not a JSON list of name, subject and version: %v.", err)
		return p
	}
	if t.Name == "" {
		t.Problem = refusal(http.StatusBadRequest, "Name a subject, new or existing, to check the schema against.")
		return p
	}
	if t.Verdict, t.Problem = v.registry.Check(v.r.Context(), request, 0); t.Problem != nil {
		return p
	}
	if held, err := v.registry.Lookup(v.r.Context(), request, false); err == nil && held.Subject == t.Verdict.Subject {
		t.Held, t.Verdict = held, nil
		return p
	}
	if t.Problem = t.Verdict.Explain(v.r.Context()); t.Problem != nil {
		t.Verdict = nil
	} else if t.Verdict.Repaired != "" {
		for _, row := range sideBySide(t.Text+"\n", t.Verdict.Repaired+"\n") {
			if row.Changed {
				t.Repair = append(t.Repair, row)
			}
		}
	}
	return p
}
