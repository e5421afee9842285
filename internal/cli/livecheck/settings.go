package livecheck

import (
	"cmp"
	"context"
	"maps"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/client/judge"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
)

// Config returns the config that applies to the subject. The caller must not change it.
func (s *Subject) Config() remote.Config { return s.config }

// after returns the subject as it will be once a change's settings are made.
func (s *Subject) after(change kanonapi.Change) *Subject {
	changed := *s
	changed.config = remote.Config{}
	maps.Copy(changed.config, s.config)
	maps.Copy(changed.config, change.Config)
	changed.Options.Level = cmp.Or(compat.Level(change.Level), s.Options.Level)
	changed.Options.Policy = compat.Policy(changed.config.Text("compatibilityPolicy"))
	if change.Strict != nil {
		changed.Options.Strict = *change.Strict
	}
	return &changed
}

// DecideSettings is Decide for a change that has no schema.
func (s *Subject) DecideSettings(ctx context.Context, change kanonapi.Change) (*Decision, error) {
	d := &Decision{Change: change, Report: compat.Report{Compatible: true}}
	if !change.HasSettings() {
		return d, nil
	}
	var outcome kanonapi.Outcome
	if s.Basis == nil {
		outcome.Refusals = s.modeRefusals(ctx, false)
	} else {
		answer, err := s.dryRun(ctx, kanonapi.DryRunRequest{Changes: []kanonapi.Change{change}})
		if err != nil {
			return nil, err
		}
		outcome, d.Basis = answer.Outcomes[0], answer.Basis
	}
	d.Report = judge.Join(d.Report, refusalFindings(Question{Settings: change}, outcome)...)
	return d, nil
}
