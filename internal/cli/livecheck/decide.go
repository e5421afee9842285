package livecheck

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/cli/schemafile"
	"github.com/kanon/kanon/internal/client/judge"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
	"github.com/twmb/franz-go/pkg/sr"
)

// ruleRegistryRefuses marks a refusal that is not about compatibility.
const ruleRegistryRefuses = "REGISTRY_REFUSES"

// Question asks what registering a file in a subject would come to.
type Question struct {
	File *schemafile.File
	// Source is the file's text with what it refers to. A reference without a Subject
	// is another file, and one to the latest version is made by a change in Given.
	Source     schemas.Source
	Properties map[string]string
	// Metadata and RuleSet, if not nil, replace what the version would inherit.
	// Properties are laid over the Metadata.
	Metadata  *contract.Metadata
	RuleSet   *contract.RuleSet
	Normalize bool
	// Settings has a level, a config or a strictness that the subject gets first.
	Settings kanonapi.Change
	// Given are the changes that come before this one in a plan.
	Given  []kanonapi.Change
	Assume kanonapi.Assumptions
	// ForOthers says that someone else may register the file, so that the caller's own
	// lack of the right to do so is only a warning.
	ForOthers bool
}

func (q Question) metadata() *contract.Metadata {
	return contract.MergeMetadata(q.Metadata, remote.Metadata(q.Properties))
}

// Decision answers a Question.
type Decision struct {
	// Change is what to send to make it so.
	Change kanonapi.Change
	// Held is the version that has the schema already, or 0.
	Held int
	// Schema is the parsed file. It is nil if the schema is held.
	Schema schemas.Schema
	// Metadata and RuleSet are the version's, with all that it inherits.
	Metadata *contract.Metadata
	RuleSet  *contract.RuleSet
	// Report also has a finding for each refusal that is not about compatibility.
	Report compat.Report
	// Level is the one that the report rests on, and Compared the versions.
	Level    compat.Level
	Compared []int
	// Basis is nil unless the registry itself decided.
	Basis kanonapi.Basis
}

// Decide asks a Kanon server for its own decision, and imitates that of any other
// registry. A fault in the file is a *schemafile.Error.
func (s *Subject) Decide(ctx context.Context, q Question) (*Decision, error) {
	twins, err := s.Twins(ctx, q)
	if err != nil {
		return nil, err
	}
	request, _ := s.Request(q)
	d := &Decision{Change: kanonapi.Change{
		Subject: s.Name, Level: q.Settings.Level, Config: q.Settings.Config, Strict: q.Settings.Strict,
		SchemaType: string(q.File.Type), Schema: q.Source.Text,
		References: request.References, Metadata: request.Metadata, RuleSet: q.RuleSet, Normalize: q.Normalize,
	}}
	var outcome kanonapi.Outcome
	if s.Basis != nil {
		outcome, err = s.ask(ctx, q, twins, d)
	} else {
		outcome, err = s.after(q.Settings).imitate(ctx, q, twins)
	}
	if err != nil {
		return nil, err
	}
	d.Level, d.Compared, d.Report = cmp.Or(outcome.Level, s.Options.Level), outcome.Compared, compat.Report{Compatible: true}
	d.Metadata, d.RuleSet = outcome.Metadata, outcome.RuleSet
	if outcome.Report != nil {
		d.Report = *outcome.Report
	}
	if outcome.Held {
		d.Held = outcome.Version
	} else if d.Schema, err = s.after(q.Settings).parseNew(q); err != nil {
		return nil, err
	}
	d.Report = judge.Join(d.Report, refusalFindings(q, outcome)...)
	return d, nil
}

// parseNew places a fault in the file, which a registry's refusal cannot do.
func (s *Subject) parseNew(q Question) (schemas.Schema, error) {
	schema, err := formats.Parse(q.File.Type, q.Source, s.ParseOptions())
	if err != nil {
		return nil, q.File.Locate(err)
	}
	return schema, nil
}

func refusalFindings(q Question, outcome kanonapi.Outcome) (findings []compat.Finding) {
	if outcome.Held && !q.Settings.HasSettings() {
		return nil // Nothing needs to be written.
	}
	for _, refusal := range outcome.Refusals {
		forbidden := refusal.Code/100 == http.StatusForbidden
		if q.Assume.AsNew && (forbidden || refusal.Code == sr.ErrOperationNotPermitted.Code) {
			continue // The question is about the schemas, and not whether it may be written.
		}
		finding := compat.Finding{Rule: ruleRegistryRefuses, Severity: compat.Error, Direction: compat.NewReadsOld, Message: refusal.Message}
		if forbidden && q.ForOthers {
			finding.Severity, finding.Message = compat.Warning, "You could not register it yourself. "+refusal.Message
		}
		findings = append(findings, finding)
	}
	return findings
}

// OnlyRefused reports whether a change fails although no incompatibility was found.
func OnlyRefused(report compat.Report) bool {
	return !report.Compatible && !slices.ContainsFunc(report.Findings, func(f compat.Finding) bool {
		return f.Severity == compat.Error && f.Rule != ruleRegistryRefuses
	})
}

// ask puts the question to a Kanon server, and completes d's Change and Basis.
func (s *Subject) ask(ctx context.Context, q Question, twins []remote.Version, d *Decision) (kanonapi.Outcome, error) {
	request := kanonapi.DryRunRequest{Given: q.Given, Assume: q.Assume}
	if len(twins) > 0 {
		// The file means what a version does, so it is asked about with that version's
		// references, whose order and indirect entries a file does not state.
		d.Change.References = twins[0].References
	} else {
		d.Change.References = listReferences(&q.Source, &request, map[*schemas.Source]int{})
	}
	request.Changes = []kanonapi.Change{d.Change}
	answer, err := s.dryRun(ctx, request)
	if err != nil {
		return kanonapi.Outcome{}, err
	}
	d.Basis = answer.Basis
	return answer.Outcomes[0], nil
}

// dryRun asks a registry that is known to have the route.
func (s *Subject) dryRun(ctx context.Context, request kanonapi.DryRunRequest) (*kanonapi.DryRunResponse, error) {
	answer, err := s.client.DryRun(ctx, request)
	if err == nil && answer == nil {
		err = fmt.Errorf("the registry at %s no longer answers a dry run of %q", s.client, s.Name)
	}
	return answer, err
}

// listReferences returns a source's references as a dry run takes them. It adds each
// that is only a file to the request, and notes its number there in listed.
func listReferences(source *schemas.Source, request *kanonapi.DryRunRequest, listed map[*schemas.Source]int) (list []kanonapi.Reference) {
	for _, r := range source.References {
		if r.Subject == "" {
			if listed[r.Source] == 0 {
				file := kanonapi.Change{Schema: r.Source.Text, References: listReferences(r.Source, request, listed)}
				request.Unregistered = append(request.Unregistered, file)
				listed[r.Source] = len(request.Unregistered)
			}
			r.Version = listed[r.Source]
		}
		list = append(list, kanonapi.Reference{Name: r.Name, Subject: r.Subject, Version: r.Version})
	}
	return list
}
