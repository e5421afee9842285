// Package readercheck finds the declared readers that a new version would break.
package readercheck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/internal/format/hazard"
	"github.com/kanon/kanon/schemas"
)

// The rules of the findings.
const (
	// RuleBreaks comes with a record that was seen to break the reader.
	RuleBreaks = "READER_BREAKS"
	// RuleUnproven is for a reader of which that could be neither shown nor ruled out.
	RuleUnproven = "READER_MAY_BREAK"
)

// Find is a hazard.Finder. It gives at most one finding for each reader.
func Find(change hazard.Change) (findings []compat.Finding) {
	for _, reader := range change.Readers {
		finding, found := examine(reader, change.New.Schema, change.Options.Policy)
		if !found {
			continue
		}
		who := fmt.Sprintf("%q", reader.Name)
		if reader.Owner != "" {
			who += " (" + reader.Owner + ")"
		}
		verb := "breaks"
		if finding.Rule == RuleUnproven {
			verb = "may break"
		}
		finding.Message = fmt.Sprintf("This version %s the declared reader %s: %s", verb, who, finding.Message)
		// A format's own advice, such as another level or a change in two steps, cannot help a reader that stays as it is.
		finding.Fix = "Leave this change out, or upgrade " + reader.Name + " first and declare its new schema."
		finding.Reader, finding.Direction = reader.Name, compat.OldReadsNew
		findings = append(findings, finding)
	}
	return findings
}

// examine returns the best evidence that a reader fails on the writer's records.
func examine(declared hazard.Reader, writer schemas.Schema, policy compat.Policy) (compat.Finding, bool) {
	if written := writer.Format().Type(); declared.Type != written {
		message := fmt.Sprintf("It reads %s, and can take no record in %s.", declared.Type, written)
		return compat.Finding{Rule: RuleBreaks, Message: message}, true
	}
	reader, err := formats.Parse(declared.Type, declared.Source, schemas.ParseOptions{Lenient: true})
	var refusals, hazards []compat.Finding
	if err == nil {
		refusals, hazards, err = compare(compat.Comparison{Reader: reader, Writer: writer, Direction: compat.OldReadsNew, Policy: policy})
	}
	if err != nil {
		return compat.Finding{Rule: RuleUnproven, Message: fmt.Sprintf("The two could not be compared: %v.", err)}, true
	}
	for _, finding := range slices.Concat(refusals, hazards) {
		if finding.Example != nil && reaches(finding.Example, reader, writer) {
			finding.Rule = RuleBreaks
			return finding, true
		}
	}
	// The compatibility rules also refuse changes that no record can show, such as a
	// new name for a Protobuf message. Those break no reader.
	for _, finding := range refusals {
		if finding.Example == nil && !strings.HasPrefix(finding.NoExample, "None exists") {
			finding.Rule = RuleUnproven
			return finding, true
		}
	}
	return compat.Finding{}, false
}

// compare returns what the format's rules refuse and what they warn of, explained.
func compare(comparison compat.Comparison) (refusals, hazards []compat.Finding, err error) {
	format, err := formats.For(comparison.Writer.Format().Type())
	if err != nil {
		return nil, nil, err
	}
	refusals, err = format.Compare(comparison)
	if err != nil {
		return nil, nil, err
	}
	hazards, err = format.Hazards(comparison)
	all := slices.Concat(refusals, hazards)
	if len(all) > 0 {
		format.Explain(comparison, all)
	}
	return all[:len(refusals)], all[len(refusals):], err
}

// reaches reports whether a reader can meet a record like the example. A Protobuf
// message that the reader does not know is written on its own only if it is the first.
func reaches(example *compat.Example, reader, writer schemas.Schema) bool {
	_, unknown := reader.Codec(example.Message)
	return example.Message == "" || example.Message == writer.Name() || unknown == nil
}
