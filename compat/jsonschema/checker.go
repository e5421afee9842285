// Package jsonschema holds the compatibility rules of JSON Schema: Confluent's
// verdict under the STRICT and LENIENT policies, the hazards that it lets
// through, and records that show what breaks.
package jsonschema

import (
	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
	"github.com/kanon/kanon/schemas"
)

// Checker is the compat.Checker of schemas parsed by schemas/jsonschema.
type Checker struct{}

// change is a comparison with the root nodes of its schemas.
type change struct {
	compat.Comparison
	writer, reader *jsonmodel.Node
}

func newChange(c compat.Comparison) (change, error) {
	writer, err := jsonmodel.Of(c.Writer)
	if err != nil {
		return change{}, err
	}
	reader, err := jsonmodel.Of(c.Reader)
	return change{c, writer, reader}, err
}

// differences lists what Confluent refuses under a policy.
func (c change) differences(policy compat.Policy) ([]located, error) {
	differences, err := compare(c.writer, c.reader, policy)
	return flatten(differences, nil, nil), err
}

func (c change) finding(d located) compat.Finding {
	path := d.path()
	return compat.Finding{Rule: d.rule, Path: path, Message: say(rules[d.rule].message, c.Comparison, path)}
}

// Compare gives Confluent's verdict, with at most 200 findings.
func (Checker) Compare(comparison compat.Comparison) ([]compat.Finding, error) {
	c, err := newChange(comparison)
	if err != nil {
		return nil, err
	}
	differences, err := c.differences(c.Policy)
	var findings []compat.Finding
	for _, d := range differences {
		findings = append(findings, c.finding(d))
	}
	return findings, err
}

// Verbose words a finding as Confluent does, mismatched quotes included.
func (Checker) Verbose(f compat.Finding) string {
	return `{errorType:"` + f.Rule + `", description:"` + f.Message + `'}`
}

// Probe validates records against the reader.
func (Checker) Probe(reader, _ schemas.Schema) (compat.Probe, error) {
	codec, err := reader.Codec("")
	if err != nil {
		return nil, err
	}
	return func(_, body []byte) error { return codec.Validate(body) }, nil
}
