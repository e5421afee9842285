package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
)

// setting is one of the three things that a scope can have set, or one of Kanon's
// registry-wide settings, which belong to the top level.
type setting struct{ scope, name string }

const (
	configSetting = "config"
	modeSetting   = "mode"
	strictSetting = "strict setting"

	// unset is the value of a setting that a scope inherits.
	unset = "not set"
	// defaultConfig is what a new registry reports for its top level.
	defaultConfig = "BACKWARD"
)

func (s setting) String() string { return "the " + s.name + " of " + describe(s.scope) }

func (s setting) isOwn() bool {
	return s.name != configSetting && s.name != modeSetting && s.name != strictSetting
}

// value returns a setting as a text that is equal for equal settings.
func (s *Snapshot) value(of setting) string {
	own := s.Settings[of.scope]
	switch {
	case of.isOwn():
		return cmp.Or(s.own[of.name].member, unset)
	case of.name == modeSetting && subjectname.ShowsDefaults(of.scope):
		return cmp.Or(own.Mode, remote.ModeReadWrite)
	case of.name == modeSetting:
		return cmp.Or(own.Mode, unset)
	case of.name == strictSetting && own.strict:
		return "on"
	case of.name == strictSetting || len(own.Config) == 0:
		return unset
	case isBareLevel(own.Config):
		return own.Config.Text(remote.LevelKey)
	}
	text, _ := json.Marshal(own.Config) // It was decoded from JSON.
	return string(text)
}

// settings lists the settings of all the source's scopes.
func (c comparison) settings() (all []setting) {
	for _, scope := range c.source.scopes() {
		all = append(all, setting{scope, configSetting}, setting{scope, strictSetting}, setting{scope, modeSetting})
	}
	if c.target.own != nil {
		for _, name := range slices.Sorted(maps.Keys(c.source.own)) {
			all = append(all, setting{"", name})
		}
	}
	return all
}

func (c comparison) differs(s setting) bool {
	switch s.name {
	case configSetting:
		return c.configDiffers(s.scope)
	case strictSetting:
		return c.source.isKanon && c.target.isKanon && c.source.value(s) != c.target.value(s)
	default:
		return c.source.value(s) != c.target.value(s)
	}
}

func (c comparison) configDiffers(scope string) bool {
	want, have := c.source.Settings[scope].Config, maps.Clone(c.target.Settings[scope].Config)
	if len(want) == 0 {
		return !subjectname.ShowsDefaults(scope) && len(have) > 0
	}
	// A registry may report defaults for what was not set.
	maps.DeleteFunc(have, func(key string, value any) bool {
		return want[key] == nil && (value == false || key == remote.LevelKey)
	})
	return !reflect.DeepEqual(want, have)
}

// settingsPlan sorts the settings that differ into those to copy and those that
// the target has chosen for itself.
type settingsPlan struct{ change, keep map[setting]bool }

func (c comparison) planSettings(earlier memory, stored *backupIndex, force bool) settingsPlan {
	plan := settingsPlan{map[setting]bool{}, map[setting]bool{}}
	populated, inUse := map[string]bool{}, c.targetIsInUse()
	for key := range c.target.Versions {
		populated[key.Subject], populated[subjectname.Join(subjectname.Context(key.Subject), "")] = true, true
		populated[subjectname.Whole(subjectname.GlobalContext)] = true
	}
	isTargetsOwn := func(s setting) bool {
		have, importing := c.target.value(s), c.target.Settings[s.scope].Mode == remote.ModeImport
		switch {
		case importing && s.name == modeSetting:
			// A run that broke off left it so, or the operator has prepared the target.
			return false
		case inUse && s.name == modeSetting && populated[s.scope]:
			// A source is made READONLY for the cut-over, which must not reach a live target.
			return true
		case earlier != nil:
			return !earlier.holds(s, have)
		default:
			return !isUntouched(s, have, stored) || populated[s.scope] && !importing
		}
	}
	for _, s := range c.settings() {
		switch {
		case !c.differs(s):
		case !force && isTargetsOwn(s):
			plan.keep[s] = true
		default:
			plan.change[s] = true
		}
	}
	return plan
}

// isUntouched reports whether a setting is as it is in a new registry.
func isUntouched(s setting, value string, stored *backupIndex) bool {
	if !subjectname.ShowsDefaults(s.scope) {
		return value == unset
	}
	if s.name == configSetting && stored != nil {
		return !stored.stored[kanonapi.RecordKey{Type: kanonapi.ConfigRecord, Subject: s.scope}]
	}
	return value == unset || value == defaultConfig || value == remote.ModeReadWrite
}

// targetIsInUse reports whether the target has given out IDs of its own.
func (c comparison) targetIsInUse() bool {
	for _, v := range c.target.Versions {
		highest, shared := c.source.Highest[v.ContextID().Context]
		if shared && v.ID > highest {
			return true
		}
	}
	return false
}

// copySettings gives a scope the settings that it is to have in the end, the
// mode last. A scope that was put into IMPORT mode has also lost its alias.
func (m *migration) copySettings(ctx context.Context, scope string, importing bool) error {
	want, have := m.source.Settings[scope], m.target.Settings[scope]
	var err error
	switch changes := m.plan.change[setting{scope, configSetting}]; {
	case changes && len(want.Config) == 0:
		err = m.To.DeleteConfig(ctx, scope)
	case changes:
		patch := maps.Clone(want.Config)
		for key := range have.Config {
			patch[key] = want.Config[key] // What the source lacks is cleared.
		}
		err = m.To.SetConfig(ctx, scope, patch)
	case importing && have.Config.Text("alias") != "":
		err = m.To.SetConfig(ctx, scope, remote.Config{"alias": have.Config["alias"]})
	}
	if err == nil && m.plan.change[setting{scope, strictSetting}] {
		err = m.To.SetStrict(ctx, scope, want.strict)
	}
	if err := m.tolerate(err, "copying the config of %s", describe(scope)); err != nil {
		return err
	}
	mode := setting{scope, modeSetting}
	final := m.target.value(mode)
	if m.plan.change[mode] {
		final = m.source.value(mode)
	} else if !importing {
		return nil
	}
	if final == unset {
		err = m.To.DeleteMode(ctx, scope)
	} else {
		err = m.To.SetMode(ctx, scope, final, true)
	}
	return m.tolerate(err, "copying the mode of %s", describe(scope))
}

// copyOwn writes Kanon's registry-wide settings as the records that they are.
func (m *migration) copyOwn(ctx context.Context) error {
	for name, record := range m.source.own {
		if !m.plan.change[setting{"", name}] {
			continue
		}
		revision, err := m.To.Revision(ctx)
		if err == nil {
			_, err = m.To.Restore(ctx, kanonapi.RestoreRequest{Revision: revision, Records: []kanonapi.Record{{Key: &record.key, Value: &record.value}}})
		}
		if err := m.tolerate(err, "copying the %s", name); err != nil {
			return err
		}
	}
	return nil
}

func (c comparison) describeDifference(s setting) string {
	return fmt.Sprintf("%v is %s in the source and %s in the target", s, c.source.value(s), c.target.value(s))
}
