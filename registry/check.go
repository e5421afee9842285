package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/registry/internal/throttle"
)

// Verdict is the outcome of a compatibility check, with what it rests on.
type Verdict struct {
	compat.Report
	Subject string
	// Earlier holds the versions that the schema was judged against, oldest first.
	Earlier        []*Version
	Level          compat.Level
	ValidateFields bool

	gate     throttle.Gate
	draft    *draft
	format   formats.Format
	parsed   []compat.Version
	options  compat.Options
	reserved []compat.Finding
}

// The rules of validateFields, which hold at every level.
const (
	ruleReservedRemoved  = "RESERVED_PROPERTY_REMOVED"
	ruleReservedConflict = "RESERVED_PROPERTY_CONFLICTS_WITH_PROPERTY"
)

// Check gives the verdict that registering would meet, or with a version number
// other than 0 the verdict against that version alone.
func (c Caller) Check(ctx context.Context, request Request, number int) (*Verdict, error) {
	p, err := c.propose(request)
	if err != nil {
		return nil, err
	}
	s := c.freshest(ctx)
	subject, err := c.resolve(s, Read, request.Subject)
	if err != nil {
		return nil, err
	}
	var only *Version
	if number != 0 {
		if only = s.version(subject, number); number != Latest && (only == nil || only.Deleted) {
			return nil, versionNotFound(number)
		}
	}
	config, _ := c.registry.effectiveConfig(s, subject)
	draft, err := p.parse(s, subjectname.Context(subject), &p.Definition, &config, config.normalizes(p.Normalize, ReadWrite))
	if err != nil {
		return nil, err
	}
	if draft.invalid != nil {
		return nil, draft.invalid
	}
	metadata, _, _ := p.inherited(s.version(subject, Latest), &config)
	return p.judge(s, subject, draft, metadata, &config, only)
}

// judge checks a draft against the versions that count, or against only one.
func (p *proposal) judge(s *state, subject string, draft *draft, metadata *Metadata, config *Config, only *Version) (*Verdict, error) {
	v := &Verdict{
		Subject: subject, Level: config.Level, ValidateFields: enabled(config.ValidateFields, false),
		Earlier: s.comparedWith(subject, metadata, config, only),
		gate:    p.caller.registry.explaining,
		draft:   draft,
		options: compat.Options{Level: config.Level, Policy: config.Policy, Strict: s.isStrict(subject)},
	}
	if v.ValidateFields {
		v.reserved = reservedFindings(draft, metadata, v.Earlier)
	}
	if known := p.verdict; known != nil && known.draft == draft && known.options == v.options && known.Subject == subject &&
		slices.Equal(known.reserved, v.reserved) && sameVersions(known.Earlier, v.Earlier) {
		return known, nil
	}
	var err error
	if v.format, err = formatOf(draft.input.schemaType); err != nil {
		return nil, err
	}
	if v.Level != compat.None {
		for _, earlier := range v.Earlier {
			schema, err := p.caller.parse(s, earlier)
			if err != nil {
				return nil, err
			}
			v.parsed = append(v.parsed, compat.Version{Number: earlier.Number, Schema: schema})
		}
	}
	report, err := compat.Check(v.format, draft.schema, v.parsed, v.options)
	if err != nil {
		return nil, fail(CodeInvalidSchema, "The schema cannot be checked: %v.", err)
	}
	v.setReport(report)
	p.verdict = v
	return v, nil
}

func (v *Verdict) setReport(report compat.Report) {
	if len(v.reserved) > 0 {
		report = compat.Report{Findings: slices.Concat(v.reserved, report.Findings)}
	}
	v.Report = report
}

// Explain adds warnings, counterexamples, fixes and a repaired schema to the
// report. It costs far more than the check, so only a few run at once; one that
// gets no turn fails with CodeOverloaded and leaves the report as it is.
func (v *Verdict) Explain(ctx context.Context) error {
	ran := v.gate.Run(ctx, func() {
		if report, err := compat.Explain(v.format, v.draft.schema, v.parsed, v.options); err == nil {
			v.setReport(report)
		}
	})
	if !ran {
		return fail(CodeOverloaded, "Too many changes are being explained at once; try again shortly.")
	}
	return nil
}

// Verbose words one of the findings as Confluent's verbose messages do.
func (v *Verdict) Verbose(finding compat.Finding) string {
	if slices.Contains([]string{compat.RuleSchemaTypeChanged, ruleReservedRemoved, ruleReservedConflict}, finding.Rule) {
		return finding.Message
	}
	return v.format.Verbose(finding)
}

// refusalPatience is how long a refusal waits for its turn to be explained.
const refusalPatience = time.Second

// explained completes a refusal's verdict, away from the sequencer.
func explained(ctx context.Context, err error) error {
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Verdict != nil {
		ctx, cancel := context.WithTimeout(ctx, refusalPatience)
		defer cancel()
		_ = refusal.Verdict.Explain(ctx) // The refusal stands without its example.
	}
	return err
}

// comparedWith returns the live versions of the schema's compatibility group that
// the level looks at, oldest first.
func (s *state) comparedWith(subject string, metadata *Metadata, config *Config, only *Version) []*Version {
	group, grouped := metadata.Property(config.Group)
	counts := func(v *Version) bool {
		value, has := v.Metadata.Property(config.Group)
		return !v.Deleted && (config.Group == "" || value == group && has == grouped)
	}
	switch {
	case only == nil && config.Level.Transitive():
		return s.versions(subject, counts)
	case only == nil:
		only = first(s.newestFirst(subject), counts)
	}
	if only == nil || !counts(only) {
		return nil
	}
	return []*Version{only}
}

// reservedFindings enforces the metadata property that reserves field names.
func reservedFindings(draft *draft, metadata *Metadata, earlier []*Version) (findings []compat.Finding) {
	add := func(rule, name string, version int, format string) {
		findings = append(findings, compat.Finding{
			Rule: rule, Severity: compat.Error, Direction: compat.NewReadsOld, Version: version,
			Path: name, Message: fmt.Sprintf(format, name), NoExample: "None exists: this rule concerns names, not records.",
		})
	}
	reserved := reservedNames(metadata)
	if len(earlier) > 0 {
		latest := earlier[len(earlier)-1]
		for _, name := range reservedNames(latest.Metadata) {
			if _, kept := slices.BinarySearch(reserved, name); !kept {
				add(ruleReservedRemoved, name, latest.Number, "The new schema has reserved field %s removed from its metadata which is present in the old schema's metadata.")
			}
		}
	}
	for _, field := range draft.schema.Fields() {
		if _, conflicts := slices.BinarySearch(reserved, field.Name); conflicts && field.Depth == 0 {
			add(ruleReservedConflict, field.Name, 0, "The new schema has a field that conflicts with the reserved field %s.")
		}
	}
	return findings
}

func reservedNames(metadata *Metadata) (names []string) {
	list, _ := metadata.Property(reservedProperty)
	for name := range strings.SplitSeq(list, ",") {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
