// Package avro holds the compatibility rules of Avro. Verdicts are those of
// Apache Avro's Java library, which Confluent's registry calls; hazards and
// counterexamples come from resolving real records.
package avro

import (
	"fmt"
	"slices"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
)

// Checker is the compat.Checker of Avro. It takes only *avro.Schema values.
type Checker struct{}

func roots(c compat.Comparison) (reader, writer *avro.Node) {
	return c.Reader.(*avro.Schema).Root(), c.Writer.(*avro.Schema).Root()
}

func findings(faults []fault) []compat.Finding {
	var all []compat.Finding
	for _, f := range faults {
		all = append(all, f.Finding)
	}
	return all
}

// Compare gives Apache Avro's verdict, with at most 200 findings.
func (Checker) Compare(c compat.Comparison) ([]compat.Finding, error) {
	r, err := refuse(c, false)
	if err != nil {
		return nil, err
	}
	return findings(r.faults), nil
}

// Verbose words a finding as Confluent's verbose messages do.
func (Checker) Verbose(f compat.Finding) string {
	if f.Rule == ruleAmbiguousAlias {
		return "Unexpected exception during compatibility check: " + f.Message
	}
	return fmt.Sprintf("{errorType:'%s', description:'%s', additionalInfo:'%s'}", f.Rule, f.Message, f.Detail)
}

// Hazards lists the places where Apache Avro's reader fails or changes a value
// although its compatibility check finds no fault there.
func (Checker) Hazards(c compat.Comparison) ([]compat.Finding, error) {
	e, err := newExplainer(c)
	if err != nil {
		return nil, err
	}
	hazards := e.hazards()
	if e.steps >= maxSteps {
		return nil, errTooManyPairs
	}
	return findings(hazards), nil
}

// Explain adds a fix, a position and a counterexample to each finding.
func (Checker) Explain(c compat.Comparison, found []compat.Finding) {
	e, err := newExplainer(c)
	if err != nil {
		for i := range found {
			found[i].NoExample = "None was found: " + err.Error() + "."
		}
		return
	}
	faults := slices.Concat(e.refusals, e.hazards())
	for i := range found {
		same := func(f fault) bool {
			return f.Rule == found[i].Rule && f.Path == found[i].Path && f.Message == found[i].Message
		}
		if j := slices.IndexFunc(faults, same); j >= 0 {
			e.explain(faults[j], &found[i])
		}
	}
}

// Repair adds defaults, aliases, symbols, branches and fields to the new
// schema's text, and leaves the rest of it as it was written.
func (Checker) Repair(c compat.Comparison) string {
	r, err := refuse(c, true)
	if err != nil {
		return ""
	}
	return repair(c, r.faults)
}

// Probe resolves each record as Apache Avro's reader would.
func (Checker) Probe(reader, writer schemas.Schema) (compat.Probe, error) {
	resolver, err := avro.NewResolver(reader.(*avro.Schema), writer.(*avro.Schema))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", compat.ErrTooComplex, err)
	}
	return func(_, body []byte) error { return resolver.Check(body) }, nil
}
