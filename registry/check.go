package registry

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/client/judge"
	"github.com/kanon/kanon/internal/client/readercheck"
	"github.com/kanon/kanon/internal/format/hazard"
	"github.com/kanon/kanon/schemas"
)

// Verdict is the outcome of a compatibility check, with what it rests on.
type Verdict struct {
	compat.Report
	Subject string
	// Earlier holds the versions that the schema was judged against, oldest first.
	Earlier []*Version
	// Level is the subject's own, or else the least level that refused the schema.
	Level          compat.Level
	ValidateFields bool

	caller Caller
	state  *state
	check  *check
}

// check holds everything that a verdict depends on.
type check struct {
	draft *draft
	// change lacks the parsed schemas, which are held only while they are in use.
	change hazard.Change
	// previous is the subject's latest live version, or nil.
	previous       *Version
	validateFields bool
	// requirements starts with the subject's own level, and goes on with least levels.
	requirements []requirement
}

// requirement is a level that the schema must meet against some versions.
type requirement struct {
	options compat.Options
	earlier []*Version
	// note is added to the fix of each error, to say where the level comes from.
	note string
}

func (c *check) equal(other *check) bool {
	return c.draft == other.draft && c.validateFields == other.validateFields && sameVersion(c.previous, other.previous) &&
		reflect.DeepEqual(&c.change, &other.change) &&
		slices.EqualFunc(c.requirements, other.requirements, func(a, b requirement) bool {
			return a.options == b.options && sameVersions(a.earlier, b.earlier)
		})
}

// Check gives the verdict that a new version would meet, or with a version number
// other than 0 the verdict against that version alone. To learn all that a
// registration would do, use DryRun.
func (c Caller) Check(ctx context.Context, request Request, number int) (*Verdict, error) {
	p, err := c.begin(ctx).propose(request)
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
		only = s.version(subject, number)
	}
	if number != 0 && number != Latest && (only == nil || only.Deleted) {
		return nil, versionNotFound(number)
	}
	config, _ := c.registry.effectiveConfig(s, subject)
	draft, err := p.draft(s, subject, &p.Definition, &config, config.normalizes(p.Normalize, ReadWrite))
	if err != nil {
		return nil, err
	}
	if draft.invalid != nil {
		return nil, draft.invalid
	}
	metadata, rules, _ := p.inherited(s.version(subject, Latest), &config)
	check := p.newCheck(s, subject, draft, metadata, rules, &config)
	if only != nil {
		check.requirements[0].earlier = s.comparedWith(subject, metadata, &config, only)
	}
	if number > 0 {
		check.requirements = check.requirements[:1]
	}
	return p.judge(s, check)
}

// newCheck says what a new version of a subject must meet.
func (p *proposal) newCheck(s *state, subject string, draft *draft, metadata *Metadata, rules *RuleSet, config *Config) *check {
	options := p.dryRun.assume(compat.Options{
		Level: config.Level, Policy: config.Policy, Strict: strictSubjects.has(s, subject), Normalize: draft.input.normalize,
	})
	assumed := *config
	assumed.Level = options.Level
	own := requirement{options: options, earlier: s.comparedWith(subject, metadata, &assumed, nil)}
	previous := s.version(subject, Latest)
	return &check{
		draft: draft, previous: previous, validateFields: enabled(config.ValidateFields, false),
		change: hazard.Change{
			Subject: subject, New: hazard.Version{Metadata: metadata, RuleSet: rules}, Options: options,
			InheritsRules: p.RuleSet == nil && previous != nil && previous.RuleSet != nil,
		},
		requirements: append([]requirement{own}, s.leastRequirements(subject, own)...),
	}
}

// judge runs a check, unless it has just run the same one.
func (p *proposal) judge(s *state, check *check) (*Verdict, error) {
	if p.verdict != nil && p.verdict.check.equal(check) {
		return p.verdict, nil
	}
	v := &Verdict{Subject: check.change.Subject, ValidateFields: check.validateFields, caller: p.Caller, state: s, check: check}
	if err := v.run(p.operation, false); err != nil {
		return nil, err
	}
	p.verdict = v
	return v, nil
}

// run fills in the verdict, and leaves it as it was if it fails. The report is that
// of the first requirement that the schema misses, or else of the subject's own.
func (v *Verdict) run(op *operation, explain bool) error {
	var (
		shown  requirement
		report compat.Report
	)
	for i, required := range v.check.requirements {
		outcome, err := v.compare(op, required, explain)
		if err != nil {
			return err
		}
		if i == 0 || !outcome.Compatible {
			shown, report = required, outcome
		}
		if !outcome.Compatible {
			break
		}
	}
	for i := range report.Findings {
		report.Findings[i].Fix = strings.TrimSpace(report.Findings[i].Fix + " " + shown.note)
	}
	reserved, err := v.reservedFindings(op)
	if err != nil {
		return err
	}
	hazards, err := v.hazards(op, explain)
	if err != nil {
		return err
	}
	report.Findings = append(reserved, report.Findings...)
	if len(reserved) > 0 {
		report.Compatible, report.Repaired = false, ""
	}
	v.Report, v.Level, v.Earlier = judge.Join(report, hazards...), shown.options.Level, shown.earlier
	return nil
}

// compare checks one requirement. A history that is too long to hold in memory is
// taken in groups, newest first, until one of them refuses the schema.
func (v *Verdict) compare(op *operation, required requirement, explain bool) (compat.Report, error) {
	report := compat.Report{Compatible: true}
	if required.options.Level == compat.None {
		return report, nil
	}
	remaining := required.earlier
	for len(remaining) > 0 && report.Compatible {
		group, err := v.newestGroup(op, remaining)
		if err != nil {
			return report, err
		}
		remaining = remaining[:len(remaining)-len(group)]
		warnings := report.Findings
		report, err = v.compareGroup(op, required.options, group, explain)
		if err != nil {
			return report, err
		}
		report = judge.Join(report, warnings...)
		if len(group) < len(required.earlier) {
			report.Repaired = "" // It has not been tried on the other groups.
		}
	}
	return report, nil
}

// newestGroup returns as many of the newest versions as can be parsed beside the
// draft, oldest first, and at least one.
func (v *Verdict) newestGroup(op *operation, versions []*Version) (group []*parsable, err error) {
	room := op.registry.parseMemory.large.texts - v.check.draft.size
	for _, version := range slices.Backward(versions) {
		text, err := op.resolveStored(v.state, version)
		if err != nil {
			return nil, err
		}
		room -= text.size
		if room < 0 && len(group) > 0 {
			break
		}
		group = append(group, text)
	}
	slices.Reverse(group)
	return group, nil
}

func (v *Verdict) compareGroup(op *operation, options compat.Options, group []*parsable, explain bool) (report compat.Report, err error) {
	err = op.withParsed(func(parsed []schemas.Schema) (err error) {
		earlier := make([]compat.Version, len(group))
		for i, text := range group {
			earlier[i] = compat.Version{Number: text.stored.Number, Schema: parsed[i+1]}
		}
		report, err = judge.Compare(parsed[0], earlier, options, explain)
		if err != nil {
			return fail(CodeInvalidSchema, "The schema cannot be checked: %v.", err)
		}
		// Warnings about the schema alone, which have no direction, come once with the hazards.
		report.Findings = slices.DeleteFunc(report.Findings, func(f compat.Finding) bool { return f.Direction == "" })
		return nil
	}, append([]*parsable{v.check.draft.parsable}, group...)...)
	return report, err
}

// hazards looks for those that lie beyond the texts. Unless the subject is strict
// they are only warnings, so they wait until the verdict is explained.
func (v *Verdict) hazards(op *operation, explain bool) (findings []compat.Finding, err error) {
	change, previous := v.check.change, v.check.previous
	if !explain && !change.Options.Strict {
		return nil, nil
	}
	readers, room, unread := op.declaredReaders(change.Subject)
	if unread != nil && (change.Options.Strict || interrupted(unread)) {
		return nil, unread
	}
	change.Readers = readers
	texts := []*parsable{v.check.draft.parsable}
	if previous != nil {
		text, err := op.resolveStored(v.state, previous)
		if err == nil {
			texts = append(texts, text)
		} else if change.Options.Strict && statusOf(err) == http.StatusForbidden {
			return nil, err
		}
	}
	err = op.withMemory(func() (err error) {
		change.New.Schema, err = texts[0].parse()
		if err != nil {
			return err
		}
		for _, text := range texts[1:] {
			schema, err := text.parse()
			if err == nil {
				change.Previous = &hazard.Version{Number: previous.Number, Schema: schema, Metadata: previous.Metadata, RuleSet: previous.RuleSet}
			}
		}
		findings = judge.Hazards(change)
		if explain {
			findings = append(findings, compat.SchemaWarnings(change.New.Schema, change.Options.Normalize)...)
		}
		return nil
	}, append(texts, room)...)
	if unread != nil {
		message := "The subject's declared readers were not looked at. " + unread.Error()
		findings = append(findings, compat.Finding{Rule: readercheck.RuleUnproven, Severity: compat.Warning, Message: message})
	}
	return findings, err
}

// Explain adds warnings, counterexamples, fixes and a repaired schema to the
// report. It costs far more than the check, so only a few run at once; one that
// gets no turn fails with CodeOverloaded and leaves the report as it is.
func (v *Verdict) Explain(ctx context.Context) error {
	var err error
	ran := v.caller.registry.explaining.Run(ctx, func() { err = v.run(v.caller.begin(ctx), true) })
	if !ran {
		return fail(CodeOverloaded, "Too many changes are being explained at once; try again shortly.")
	}
	if interrupted(err) {
		return err
	}
	return nil // Any other failure leaves the verdict standing without its examples.
}

// Verbose words one of the findings as Confluent's verbose messages do.
func (v *Verdict) Verbose(finding compat.Finding) string {
	if finding.Reader != "" || slices.Contains([]string{compat.RuleSchemaTypeChanged, ruleReservedRemoved, ruleReservedConflict}, finding.Rule) {
		return finding.Message
	}
	return v.check.draft.format.Verbose(finding)
}

// refusalPatience is how long a refusal waits for its turn to be explained.
const refusalPatience = time.Second

// explained completes the verdict in a refusal, if err has one.
func explained(ctx context.Context, err error) error {
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Verdict != nil {
		ctx, cancel := context.WithTimeout(ctx, refusalPatience)
		defer cancel()
		_ = refusal.Verdict.Explain(ctx) // The refusal stands without its example.
	}
	return err
}

// comparedWith returns the live versions of the schema's compatibility group that
// the level looks at, oldest first. If only is given, no other version counts.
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
