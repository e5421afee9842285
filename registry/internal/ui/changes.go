package ui

import (
	"cmp"
	"slices"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/client/judge"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/schemas"
)

const maxFindings = 50

// findingList is as many findings as a page shows, and the number of the rest.
type findingList struct {
	Shown []compat.Finding
	More  int
}

func someFindings(all []compat.Finding) findingList {
	return findingList{all[:min(len(all), maxFindings)], max(0, len(all)-maxFindings)}
}

// changesView compares an older version with a newer one.
type changesView struct {
	*subject
	Old, New *registry.Version
	Parts    []changedPart
	// Findings starts with Worst, which has the gravest finding of each direction.
	Findings, Worst []compat.Finding
	Problem         error
}

func diffPage(v *visit) (page, error) {
	s, err := v.subject("diff")
	if err != nil {
		return page{}, err
	}
	previous := s.Versions[max(0, slices.Index(s.Versions, s.Shown)-1)]
	view := changesView{subject: s, New: s.Shown}
	if view.Old, err = s.numbered(v.number("from", previous.Number)); err != nil {
		return page{}, err
	}
	if view.Old.Number > view.New.Number {
		view.Old, view.New = view.New, view.Old
	}
	view.Parts = changedParts(view.Old.Definition, view.New.Definition)
	report, err := v.compare(view.New, view.Old, compat.Options{Level: compat.Full, Policy: s.Settings.Policy}, true)
	view.Problem = err
	view.rank(report.Findings)
	relocate := jsontree.Relocator(view.New.Text, readable(view.New.Text))
	shown := someFindings(view.Findings).Shown
	for i := range shown {
		shown[i].Position = relocate(shown[i].Position)
	}
	return s.page("diff", view), nil
}

// gravity puts a refusal above a hazard, and one that a record shows above one without.
func gravity(finding compat.Finding) (weight int) {
	if finding.Severity == compat.Error {
		weight += 2
	}
	if finding.Example != nil {
		weight++
	}
	return weight
}

func (view *changesView) rank(findings []compat.Finding) {
	slices.SortStableFunc(findings, func(a, b compat.Finding) int { return cmp.Compare(gravity(b), gravity(a)) })
	var others []compat.Finding
	for _, finding := range findings {
		known := slices.ContainsFunc(view.Worst, func(worst compat.Finding) bool { return worst.Direction == finding.Direction })
		if known || finding.Direction == "" {
			others = append(others, finding)
		} else {
			view.Worst = append(view.Worst, finding)
		}
	}
	view.Findings = slices.Concat(view.Worst, others)
}

// compare judges one stored version as the successor of another.
func (v *visit) compare(proposed, earlier *registry.Version, options compat.Options, explain bool) (compat.Report, error) {
	var parsed [2]schemas.Schema
	for i, version := range []*registry.Version{proposed, earlier} {
		var err error
		if parsed[i], err = v.registry.Parse(version); err != nil {
			return compat.Report{}, err
		}
	}
	return judge.Compare(parsed[0], []compat.Version{{Number: earlier.Number, Schema: parsed[1]}}, options, explain)
}
