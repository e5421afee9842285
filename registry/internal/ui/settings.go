package ui

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/registry"
)

const (
	// inherit, as a level or mode, removes the scope's own.
	inherit = "inherit"
	// maxDependants bounds the lines of a confirmation.
	maxDependants = 30
)

var modes = []registry.Mode{registry.ReadWrite, registry.ReadOnly, registry.Import}

// settingsPage is that of a subject, or without a name of the top level.
func settingsPage(v *visit) (p page, err error) {
	data := struct {
		Subject  *subject
		Scope    string
		Settings settings
		Modes    []registry.Mode
		// These say why the registry would refuse each change.
		NoLevel, NoMode, NoVersionDelete, NoSubjectDelete error
	}{Modes: modes}
	if v.field("name") == "" {
		data.Settings, err = v.settings("")
		data.NoLevel, data.NoMode = v.registry.CheckConfig("", nil), v.checkMode("")
		return page{template: "settings", Title: "Settings", Section: "settings", Data: data}, err
	}
	if data.Subject, err = v.subject("settings"); err != nil {
		return page{}, err
	}
	s := data.Subject
	data.Scope, data.Settings = s.Name, s.Settings
	data.NoLevel, data.NoMode = v.registry.CheckConfig(s.Name, nil), v.checkMode(s.Name)
	data.NoVersionDelete = v.registry.CheckDelete(s.Name, s.Shown.Number, s.Shown.Deleted)
	data.NoSubjectDelete = v.registry.CheckDelete(s.Name, 0, s.Deleted())
	return s.page("settings", data), nil
}

func (v *visit) checkMode(scope string) error {
	scope = cmp.Or(scope, subjectname.AllContexts)
	if !v.Allows(registry.Admin, scope) {
		return refusal(http.StatusForbidden, "This needs the admin right on %q.", scope)
	}
	return v.registry.RequirePrimary()
}

// change is a request to the API that a person has yet to confirm.
type change struct {
	Question, Effect, Button string
	Destructive              bool
	// Dependants says what the change touches, and Gaps what was not looked at, a line each.
	Dependants, Gaps []dependant
	// Action is where the confirmation posts to, and Back where it came from.
	Action, Back string
	// Refusal says why the registry would not make the change.
	Refusal error

	method, path string
	body         any
	// next is the page to show once the change is made.
	next string
	// versions are those that the change touches. It is nil at the top level.
	versions []*registry.Version
}

type dependant struct{ Text, Link string }

func confirmPage(v *visit) (page, error) {
	c, err := v.change()
	if err != nil {
		return page{}, err
	}
	if v.field("name") == "" {
		c.Dependants = v.heirs(strings.HasPrefix(c.path, "/config/"))
	} else if err := v.findDependants(c); err != nil {
		return page{}, err
	}
	c.Dependants, c.Gaps = abridged(c.Dependants), abridged(c.Gaps)
	return page{template: "confirm", Title: "Confirm", Data: c}, nil
}

func abridged(lines []dependant) []dependant {
	if len(lines) <= maxDependants {
		return lines
	}
	return append(lines[:maxDependants], dependant{Text: fmt.Sprintf("And %d more.", len(lines)-maxDependants)})
}

// makeChange counts a removal as done if the thing is gone, as after a double click.
func makeChange(v *visit) (page, error) {
	c, err := v.change()
	if statusOf(err) == http.StatusNotFound && v.field("delete") != "" {
		return page{redirect: Home}, nil
	} else if err != nil {
		return page{}, err
	}
	err = v.Invoke(c.method, c.path, c.body)
	if statusOf(err) == http.StatusNotFound && c.method == http.MethodDelete {
		err = nil
	}
	return page{redirect: c.next}, err
}

func (v *visit) change() (c *change, err error) {
	var s *subject
	scope, shown := "", "the whole registry"
	if v.field("name") != "" {
		if s, err = v.subject(""); err != nil {
			return nil, err
		}
		scope, shown = s.Name, visible(s.Name)
	}
	back := link("settings", "name", scope, "version", cmp.Or(v.field("version"), v.field("opened")))
	c = &change{Action: v.r.URL.RequestURI(), Back: back, next: back, method: http.MethodPut}
	switch level, mode := v.field("level"), v.field("mode"); {
	case level == inherit || levelEffects[compat.Level(level)] != "":
		v.describeLevel(c, scope, shown, compat.Level(level))
	case mode == inherit || modeEffects[registry.Mode(mode)] != "":
		c.Question, c.Button, c.Effect = fmt.Sprintf("Change the mode of %s to %s?", shown, mode), "Change the mode", modeEffects[registry.Mode(mode)]
		c.path, c.body = "/mode/"+url.PathEscape(scope)+"?force=true", map[string]string{"mode": mode}
		c.Refusal = v.checkMode(scope)
		if mode == inherit {
			c.Question, c.Effect, c.method = fmt.Sprintf("Remove the mode of %s?", shown), "The inherited mode applies again.", http.MethodDelete
		}
	case s != nil && slices.Contains([]string{"soft", "permanent"}, v.field("delete")):
		v.describeDelete(c, s)
		return c, nil
	default:
		return nil, refusal(http.StatusBadRequest, "The address names no change.")
	}
	if s != nil {
		c.versions = s.live()
	}
	return c, nil
}

func (v *visit) describeLevel(c *change, scope, shown string, level compat.Level) {
	c.Button, c.path = "Change the level", "/config/"+url.PathEscape(scope)
	if level == inherit {
		parent := subjectname.Join(subjectname.Context(scope), "")
		if parent == scope {
			parent = subjectname.Whole(subjectname.GlobalContext)
		}
		inherited, _, _ := v.registry.EffectiveConfig(parent) // Everyone may read the settings of a context.
		level = inherited.Level
		if own, _ := v.registry.Config(scope); own == (registry.Config{Level: own.Level}) {
			c.Question, c.Effect = fmt.Sprintf("Let %s inherit its level, which is now %s?", shown, level), levelEffects[level]
			c.method, c.Refusal = http.MethodDelete, v.registry.CheckConfig(scope, nil)
			return
		}
		c.Effect = " Its other settings are kept. A config of its own inherits no level, so this copies the one that it would inherit today."
	}
	c.Question, c.Effect = fmt.Sprintf("Change the level of %s to %s?", shown, level), levelEffects[level]+c.Effect
	c.body = map[string]compat.Level{"compatibility": level}
	c.Refusal = v.registry.CheckConfig(scope, map[string]json.RawMessage{"compatibilityLevel": jsontree.AppendAny(nil, level)})
}

var levelEffects = map[compat.Level]string{
	compat.None:               "New versions will not be checked at all, so any of them can break readers.",
	compat.Backward:           "A new version must read the records of the latest one. Upgrade consumers first.",
	compat.BackwardTransitive: "A new version must read the records of every earlier one. Upgrade consumers first.",
	compat.Forward:            "The latest version must read the records of a new one. Upgrade producers first.",
	compat.ForwardTransitive:  "Every earlier version must read the records of a new one. Upgrade producers first.",
	compat.Full:               "A new version and the latest one must read each other's records.",
	compat.FullTransitive:     "A new version and every earlier one must read each other's records.",
}

var modeEffects = map[registry.Mode]string{
	registry.ReadWrite: "New versions, deletes and config changes are accepted.",
	registry.ReadOnly:  "New versions, deletes and config changes are refused. Producers with a known schema go on working.",
	registry.Import:    "New versions must bring their own ID and are not checked. Producers that register a new schema will fail.",
}

func (v *visit) describeDelete(c *change, s *subject) {
	versions, number, what := s.Versions, 0, visible(s.Name)
	c.method, c.path, c.next, c.Destructive = http.MethodDelete, subjectname.Path(s.Name), Home, true
	if v.field("version") != "" {
		versions, number, what = []*registry.Version{s.Shown}, s.Shown.Number, fmt.Sprintf("version %d of %s", s.Shown.Number, what)
		c.path += fmt.Sprint("/versions/", s.Shown.Number)
		if len(s.Versions) > 1 {
			c.next = link("subject", "name", s.Name)
		}
	}
	c.Question, c.Button = "Delete "+what+"?", "Delete"
	c.Effect = "It is hidden and no longer takes part in checks. Its IDs are still served, so records written with it stay readable."
	if v.field("delete") == "permanent" {
		c.Question, c.Button, c.path = "Delete "+what+" for good?", "Delete for good", c.path+"?permanent=true"
		c.Effect = "This cannot be undone. Records written with it become unreadable, unless another subject holds the same ID."
	}
	c.versions, c.Refusal = versions, v.registry.CheckDelete(s.Name, number, v.field("delete") == "permanent")
}

// heirs counts the subjects that take their level, or their mode, from the top level.
func (v *visit) heirs(ofLevel bool) []dependant {
	count := 0
	for name, live := range v.registry.Subjects(subjectname.Whole(subjectname.DefaultContext)) {
		if own, err := v.settings(name); live && err == nil && (ofLevel && !own.LevelOrigin.Own || !ofLevel && !own.ModeOrigin.Own) {
			count++
		}
	}
	return []dependant{{"The setting is inherited by " + terminal.Count(count, "subject") + ".", Home}}
}
