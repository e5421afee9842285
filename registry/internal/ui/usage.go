package ui

import (
	"context"
	"slices"

	"github.com/kanon/kanon/internal/client/dependants"
	"github.com/kanon/kanon/internal/client/readerset"
)

// usageView tells who writes and who reads a subject.
type usageView struct {
	*subject
	Usage   *dependants.Usage
	Readers []readerset.Reader
	// Writers are those who last registered a version, as a producer does when it starts,
	// and Fetchers those who last fetched one.
	Writers, Fetchers, Topics []string
	Groups                    []groupRow
	// Gaps says what was not looked at, a line each.
	Gaps []dependant
}

func usagePage(v *visit) (page, error) {
	s, err := v.subject("usage")
	if err != nil {
		return page{}, err
	}
	view := usageView{subject: s}
	newestFirst := slices.Clone(s.Versions)
	slices.Reverse(newestFirst)
	if view.Usage, err = v.Usage.Report(v.Call, newestFirst, pageBudget); err != nil {
		return page{}, err
	}
	for _, gap := range view.Usage.Gaps {
		view.Gaps = append(view.Gaps, dependant{Text: gap.Text})
	}
	view.Gaps = abridged(view.Gaps)
	if view.Readers, err = v.registry.Readers(v.Context(), s.Name); err != nil {
		view.Gaps = append(view.Gaps, dependant{Text: "declared readers: " + err.Error()})
	}
	view.gatherNames()
	if len(view.Topics) > 0 {
		ctx, cancel := context.WithTimeout(v.Context(), kafkaTimeout)
		defer cancel()
		rows, partial, err := v.groups(ctx, func(topic string) bool { return slices.Contains(view.Topics, topic) })
		view.Groups = rows
		if partial || err != nil {
			view.Gaps = append(view.Gaps, dependant{Text: "some consumer groups: Kafka gave no answer"})
		}
	}
	return s.page("usage", view), nil
}

func (view *usageView) gatherNames() {
	for _, version := range view.Usage.Versions {
		if access := version.LastRegistered; access != nil {
			view.Writers = append(view.Writers, access.By)
		}
		if access := version.LastFetched; access != nil {
			view.Fetchers = append(view.Fetchers, access.By)
		}
		for _, topic := range version.Topics {
			view.Topics = append(view.Topics, topic.Name)
		}
	}
	for _, names := range []*[]string{&view.Writers, &view.Fetchers, &view.Topics} {
		slices.Sort(*names)
		*names = slices.Compact(*names)
	}
}
