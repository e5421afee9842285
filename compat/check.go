package compat

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kanon/kanon/schemas"
)

// RuleSchemaTypeChanged is the rule of a change from one format to another.
const RuleSchemaTypeChanged = "SCHEMA_TYPE_CHANGED"

// repairRounds bounds how often a repaired schema is repaired again, as each
// round repairs one direction against one version.
const repairRounds = 8

// Version is an earlier schema. Number may be 0 if it is not registered.
type Version struct {
	Number int
	Schema schemas.Schema
}

// Options say what Check and Explain ask of a change.
type Options struct {
	// Level is Backward if it is empty.
	Level  Level
	Policy Policy
	// Strict makes hazards errors.
	Strict bool
	// Normalize says that the schema will be stored in its normalized form.
	// It bears only on warnings.
	Normalize bool
}

// Check gives the verdict on proposed, which has the checker's format, given
// the earlier versions from oldest to newest. In each direction it reports the
// newest version that fails. It looks for hazards only if they are errors.
func Check(checker Checker, proposed schemas.Schema, earlier []Version, options Options) (Report, error) {
	return check{checker: checker, earlier: earlier, options: options}.run(proposed)
}

// Explain gives the verdict of Check, and adds warnings, counterexamples, fixes
// and a repaired schema. Warnings about the proposed schema itself come last.
// They have no Direction or Version, and stay warnings under Strict.
func Explain(checker Checker, proposed schemas.Schema, earlier []Version, options Options) (Report, error) {
	c := check{checker: checker, earlier: earlier, options: options, explain: true}
	report, err := c.run(proposed)
	if err == nil && !report.Compatible {
		c.explain = false
		report.Repaired = c.repair(proposed)
	}
	if err == nil {
		report.Findings = append(report.Findings, SchemaWarnings(proposed, options.Normalize)...)
	}
	return report, err
}

// SchemaWarnings returns the warnings of a [schemas.Warner] as findings.
func SchemaWarnings(schema schemas.Schema, normalize bool) []Finding {
	warner, ok := schema.(schemas.Warner)
	if !ok {
		return nil
	}
	var findings []Finding
	for _, w := range warner.Warnings(normalize) {
		findings = append(findings, Finding{Rule: w.Rule, Severity: Warning, Position: w.Position, Message: w.Message, Fix: w.Fix})
	}
	return findings
}

type check struct {
	checker Checker
	earlier []Version
	options Options
	explain bool
}

// failure is what one comparison found.
type failure struct {
	comparison Comparison
	findings   []Finding
}

func (c check) run(proposed schemas.Schema) (Report, error) {
	failures, err := c.failures(proposed)
	if err != nil {
		return Report{}, err
	}
	errs, warnings := []Finding{}, []Finding(nil)
	for _, f := range failures {
		if c.explain && sameFormat(f.comparison) {
			c.checker.Explain(f.comparison, f.findings)
		}
		for _, finding := range f.findings {
			if finding.Severity == Error {
				errs = append(errs, finding)
			} else {
				warnings = append(warnings, finding)
			}
		}
	}
	return Report{Compatible: len(errs) == 0, Findings: append(errs, warnings...)}, nil
}

func (c check) failures(proposed schemas.Schema) ([]failure, error) {
	level, err := ParseLevel(string(cmp.Or(c.options.Level, Backward)))
	if err != nil {
		return nil, err
	}
	versions := c.earlier
	if !level.Transitive() {
		versions = versions[max(len(versions)-1, 0):]
	}
	var failures []failure
	for _, direction := range level.directions() {
		for _, old := range slices.Backward(versions) {
			comparison := Comparison{Reader: proposed, Writer: old.Schema, Direction: direction, Policy: c.options.Policy}
			if direction == OldReadsNew {
				comparison.Reader, comparison.Writer = old.Schema, proposed
			}
			findings, err := c.compare(comparison, old.Number)
			if err != nil {
				return nil, err
			}
			if len(findings) > 0 {
				failures = append(failures, failure{comparison, findings})
			}
			if refuses(findings) {
				break
			}
		}
	}
	return failures, nil
}

// compare returns one comparison's findings, errors first.
func (c check) compare(comparison Comparison, version int) ([]Finding, error) {
	stamp := func(findings []Finding, severity Severity) []Finding {
		for i := range findings {
			findings[i].Severity, findings[i].Direction, findings[i].Version = severity, comparison.Direction, version
		}
		return findings
	}
	if !sameFormat(comparison) {
		return stamp([]Finding{{
			Rule:      RuleSchemaTypeChanged,
			Message:   "Incompatible because of different schema type",
			Fix:       "Keep the subject's format, or register the schema under a new subject.",
			NoExample: fmt.Sprintf("None was sought: a reader of %s does not take %s records.", comparison.Reader.Format().Type(), comparison.Writer.Format().Type()),
		}}, Error), nil
	}
	findings, err := c.checker.Compare(comparison)
	if err != nil || !c.explain && !c.options.Strict {
		return stamp(findings, Error), err
	}
	hazards, err := c.checker.Hazards(comparison)
	if c.options.Strict {
		return stamp(append(findings, hazards...), Error), err
	}
	// Warnings are a courtesy: failing to find them must not change the verdict.
	return append(stamp(findings, Error), stamp(hazards, Warning)...), nil
}

// repair returns a text derived from proposed that passes the check, or "".
func (c check) repair(proposed schemas.Schema) string {
	source := proposed.Source()
	for range repairRounds {
		failures, err := c.failures(proposed)
		if err != nil {
			return ""
		}
		if len(failures) == 0 {
			return source.Text
		}
		if !sameFormat(failures[0].comparison) {
			return ""
		}
		source.Text = c.checker.Repair(failures[0].comparison)
		if source.Text == "" {
			return ""
		}
		proposed, err = proposed.Format().Parse(source, schemas.ParseOptions{})
		if err != nil {
			return ""
		}
	}
	return ""
}

func refuses(findings []Finding) bool { return len(findings) > 0 && findings[0].Severity == Error }

func sameFormat(c Comparison) bool { return c.Reader.Format().Type() == c.Writer.Format().Type() }
