package ui

import (
	"net/http"
	"slices"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/schemas"
)

const (
	// timelineReach is how many versions are listed on each side of the one shown.
	timelineReach = 25
	maxFieldRows  = 2000
)

// subject is what heads each page of one subject.
type subject struct {
	Name, Tab string
	// Versions is oldest first; Shown is the one that the address names, or the latest.
	Versions []*registry.Version
	Shown    *registry.Version
	Settings settings
}

func (v *visit) subject(tab string) (*subject, error) {
	versions, err := v.registry.Versions(v.r.Context(), v.field("name"), true)
	if err != nil {
		return nil, err
	}
	s := &subject{Name: versions[0].Subject, Tab: tab, Versions: versions, Shown: versions[len(versions)-1]}
	if live := s.live(); len(live) > 0 {
		s.Shown = live[len(live)-1]
	}
	if s.Shown, err = s.numbered(v.number("version", s.Shown.Number)); err != nil {
		return nil, err
	}
	s.Settings, err = v.settings(s.Name)
	return s, err
}

// latest returns a subject's latest live version, or nil. It answers from memory, which
// spares each name without a subject a catch-up with the log.
func (v *visit) latest(subject string) *registry.Version {
	for version := range v.registry.Schemas(subject, false, true) {
		if version.Subject == subject {
			return version
		}
	}
	return nil
}

func (s *subject) live() []*registry.Version {
	return slices.DeleteFunc(slices.Clone(s.Versions), func(v *registry.Version) bool { return v.Deleted })
}

func (s *subject) numbered(number int) (*registry.Version, error) {
	if i := slices.IndexFunc(s.Versions, func(v *registry.Version) bool { return v.Number == number }); i >= 0 {
		return s.Versions[i], nil
	}
	return nil, refusal(http.StatusNotFound, "The subject has no version %d.", number)
}

// Timeline lists the versions around the one shown, newest first.
func (s *subject) Timeline() []*registry.Version {
	at := slices.Index(s.Versions, s.Shown)
	versions := slices.Clone(s.Versions[max(0, at-timelineReach):min(len(s.Versions), at+timelineReach+1)])
	slices.Reverse(versions)
	return versions
}

func (s *subject) page(template string, data any) page {
	return page{template: template, Title: visible(s.Name), Section: "subjects", Data: data}
}

// settings are a scope's level and mode, with where they come from.
type settings struct {
	Level                   compat.Level
	Policy                  compat.Policy
	Mode                    registry.Mode
	LevelOrigin, ModeOrigin origin
}

type origin struct {
	Own   bool
	Words string
}

func (v *visit) settings(scope string) (settings, error) {
	describe := func(from registry.Origin) origin {
		switch {
		case !from.Stored:
			return origin{false, "the server's default"}
		case from.Scope == scope:
			return origin{true, "set here"}
		case from.Scope == "":
			return origin{false, "inherited from the top level"}
		}
		return origin{false, "inherited from " + from.Scope}
	}
	config, levelFrom, err := v.registry.EffectiveConfig(scope)
	if err != nil {
		return settings{}, err
	}
	mode, modeFrom, err := v.registry.EffectiveMode(scope)
	return settings{config.Level, config.Policy, mode, describe(levelFrom), describe(modeFrom)}, err
}

func schemaPage(v *visit) (page, error) {
	s, err := v.subject("schema")
	if err != nil {
		return page{}, err
	}
	data := struct {
		*subject
		Lines      []line
		Fields     []schemas.Field
		MoreFields int
		HasDocs    bool
		Problem    error
		Snippets   []snippet
		Tags       []schemas.EntityTags
		// Topic is the one that the subject is named after, if the visitor may read it.
		Topic string
	}{subject: s, Lines: highlight(readable(s.Shown.Text))}
	var schema schemas.Schema
	schema, data.Problem = v.registry.Parse(s.Shown)
	if data.Problem == nil {
		fields := schema.Fields()
		data.Fields, data.MoreFields = fields[:min(len(fields), maxFieldRows)], max(0, len(fields)-maxFieldRows)
		data.HasDocs = slices.ContainsFunc(data.Fields, func(f schemas.Field) bool { return f.Doc != "" })
		data.Snippets = v.snippets(s.Shown, schema.Name())
		data.Tags, data.Problem = v.registry.FindTags(v.Context(), s.Shown, []string{"*"})
	}
	if topic, _ := topicOf(s.Name); v.requireTopic(registry.Read, topic) == nil {
		data.Topic = topic
	}
	return s.page("schema", data), nil
}

// Deleted reports whether no version is live.
func (s *subject) Deleted() bool { return len(s.live()) == 0 }
