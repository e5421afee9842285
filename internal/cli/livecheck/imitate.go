package livecheck

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/client/judge"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/format/hazard"
	"github.com/kanon/kanon/schemas/contract"
	"github.com/twmb/franz-go/pkg/sr"
)

// imitate predicts the decision of a registry that has no dry run, by Confluent's
// rules. It cannot tell whether the caller has the right to register.
func (s *Subject) imitate(ctx context.Context, q Question, twins []remote.Version) (outcome kanonapi.Outcome, err error) {
	var defaults inheritance
	if err := json.Unmarshal(jsontree.AppendAny(nil, s.config), &defaults); err != nil {
		return outcome, fmt.Errorf("in the config of %q: %w", s.Name, err)
	}
	sent, latest := q.metadata(), s.Latest()
	outcome.Metadata = contract.MergeMetadata(defaults.DefaultMetadata, cmp.Or(sent, latest.Metadata), defaults.OverrideMetadata)
	outcome.RuleSet = contract.MergeRuleSets(defaults.DefaultRuleSet, cmp.Or(q.RuleSet, latest.RuleSet), defaults.OverrideRuleSet)
	holds := func(v remote.Version) bool {
		asSent := defaults == inheritance{} && sameContract(v, sent, contract.MergeRuleSets(q.RuleSet))
		return !q.Assume.AsNew && (asSent || sameContract(v, outcome.Metadata, outcome.RuleSet))
	}
	if outcome.Version, err = s.holder(ctx, q, twins, holds); err != nil {
		return outcome, err
	}
	outcome.Held = outcome.Version != 0
	if !outcome.Held {
		err = s.judgeNew(ctx, q, &outcome)
	}
	if err != nil || outcome.Held && !q.Settings.HasSettings() {
		return outcome, err
	}
	outcome.Refusals = append(outcome.Refusals, s.modeRefusals(ctx, !outcome.Held)...)
	return outcome, nil
}

// modeRefusals returns the refusal of a mode that takes no write, or no new version.
func (s *Subject) modeRefusals(ctx context.Context, newVersion bool) []kanonapi.Refusal {
	// A registry that does not tell its mode is taken to be writable.
	mode, _ := s.client.EffectiveMode(ctx, s.Name)
	if strings.HasPrefix(mode, "READONLY") || mode == remote.ModeImport && newVersion {
		message := fmt.Sprintf("Subject %s is in %s mode.", s.Name, mode)
		return []kanonapi.Refusal{{Code: sr.ErrOperationNotPermitted.Code, Message: message}}
	}
	return nil
}

// inheritance is the part of a config that adds to each new version.
type inheritance struct {
	DefaultMetadata, OverrideMetadata *contract.Metadata
	DefaultRuleSet, OverrideRuleSet   *contract.RuleSet
}

// sameContract compares metadata and rules, apart from the number that a registry
// puts into the metadata.
func sameContract(v remote.Version, metadata *contract.Metadata, rules *contract.RuleSet) bool {
	anyNumber := remote.Metadata(map[string]string{"confluent:version": ""})
	return reflect.DeepEqual(contract.MergeMetadata(v.Metadata, anyNumber), contract.MergeMetadata(metadata, anyNumber)) &&
		reflect.DeepEqual(contract.MergeRuleSets(v.RuleSet), rules)
}

// holder returns the number of the version that a registration would answer with, or 0.
func (s *Subject) holder(ctx context.Context, q Question, twins []remote.Version, holds func(remote.Version) bool) (int, error) {
	if i := slices.IndexFunc(twins, holds); i >= 0 {
		return twins[i].Version, nil
	}
	// A registry may take more for equal: Karapace ignores the order of JSON keys.
	request, registrable := s.Request(q)
	if !registrable || len(s.Versions) == 0 {
		return 0, nil
	}
	found, err := s.client.Lookup(ctx, request)
	if remote.Status(err)/100 == 4 || err == nil && (found.Subject != s.Name || !holds(found)) {
		return 0, nil
	}
	return found.Version, err
}

// judgeNew fills in the verdict on a new version with the outcome's metadata and rules.
func (s *Subject) judgeNew(ctx context.Context, q Question, outcome *kanonapi.Outcome) error {
	proposed, err := s.parseNew(q)
	if err != nil {
		return err
	}
	options := s.Options
	options.Normalize = q.Normalize || s.config.Enabled("normalize")
	options = q.Assume.Over(options)
	var earlier []compat.Version
	for _, v := range s.comparedWith(options.Level, outcome.Metadata) {
		schema, err := s.Parse(ctx, v)
		if err != nil {
			return err
		}
		earlier, outcome.Compared = append(earlier, compat.Version{Number: v.Version, Schema: schema}), append(outcome.Compared, v.Version)
	}
	latest := s.Latest()
	change := hazard.Change{
		Subject: s.Name, Options: options, InheritsRules: q.RuleSet == nil && latest.RuleSet != nil,
		New: hazard.Version{Schema: proposed, Metadata: outcome.Metadata, RuleSet: outcome.RuleSet},
	}
	if previous, err := s.Parse(ctx, latest); err == nil && latest.Version != 0 {
		change.Previous = &hazard.Version{Number: latest.Version, Schema: previous, Metadata: latest.Metadata, RuleSet: latest.RuleSet}
	}
	report, err := judge.Explain(change, earlier)
	outcome.Report, outcome.Level = &report, options.Level
	// The registry's own check would go by the settings that it has now.
	if err != nil || !report.Compatible || q.Assume.AsNew || q.Settings.HasSettings() || options.Level != s.Options.Level {
		return err
	}
	return s.confirm(ctx, q, outcome)
}

// comparedWith returns the versions that a level looks at, within the compatibility
// group of a new version that has this metadata.
func (s *Subject) comparedWith(level compat.Level, metadata *contract.Metadata) []remote.Version {
	key := s.config.Text("compatibilityGroup")
	group, grouped := metadata.Property(key)
	versions := slices.DeleteFunc(slices.Clone(s.Versions), func(v remote.Version) bool {
		value, has := v.Metadata.Property(key)
		return level == compat.None || key != "" && (has != grouped || value != group)
	})
	if level.Transitive() {
		return versions
	}
	return versions[max(len(versions)-1, 0):]
}

// confirm asks the registry about a schema that passed, since a registry may have
// rules of its own. It does nothing for a schema with a reference that is not
// registered yet, or if the registry gives no verdict.
func (s *Subject) confirm(ctx context.Context, q Question, outcome *kanonapi.Outcome) error {
	request, registrable := s.Request(q)
	if !registrable || len(s.Versions) == 0 {
		return nil
	}
	verdict, err := s.client.Check(ctx, request)
	if remote.Status(err)/100 == 4 {
		return nil
	}
	if err == nil && !verdict.Compatible {
		message := "The registry refuses it by a rule of its own: " + strings.Join(verdict.Messages, ", ")
		outcome.Refusals = append(outcome.Refusals, kanonapi.Refusal{Code: http.StatusConflict, Message: message})
	}
	return err
}
