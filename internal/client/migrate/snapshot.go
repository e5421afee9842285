package migrate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/client/sidestate"
)

// Snapshot is all that a registry's API has told of its state.
type Snapshot struct {
	Versions remote.Catalog
	// Settings has an entry for every scope that was read.
	Settings     map[string]Settings
	Associations []remote.Association
	Highest      kanonapi.HighestIDs

	// Gaps are things that the registry was seen to hold, but that could not be read.
	Gaps []string
	// Incomplete holds the subjects that the gaps concern.
	Incomplete map[string]bool
	// Unchecked names what could not be looked for.
	Unchecked []string

	isKanon bool
	// orphans are IDs that the registry serves although no version has them.
	orphans []remote.ContextID
	// own holds Kanon's registry-wide settings, such as its least levels, by name.
	own map[string]ownRecord
	// side holds the state of each of sidestate.Kinds, by name.
	side map[string]sidestate.State
}

// Settings are what is stored for one subject or context, or for the top level.
type Settings struct {
	Config remote.Config
	Mode   string
	strict bool
}

func (s *Snapshot) scopes() []string { return slices.Sorted(maps.Keys(s.Settings)) }

func (s *Snapshot) addGap(subject, format string, args ...any) {
	s.Gaps, s.Incomplete[subject] = append(s.Gaps, fmt.Sprintf(format, args...)), true
}

// moved returns the snapshot of one context as that of another.
func (s *Snapshot) moved(from, to string) (*Snapshot, error) {
	rename := func(subject string) (string, bool) {
		context, name := subjectname.Split(subject)
		return subjectname.Join(to, name), context == from
	}
	// A reference or an alias that names the old context must follow it.
	relink := func(target string) string {
		if context, name := subjectname.Split(target); context == from {
			return name
		}
		return target
	}
	moved := *s
	moved.Versions, moved.Settings, moved.Associations = remote.Catalog{}, map[string]Settings{}, nil
	moved.Highest, moved.side = kanonapi.HighestIDs{to: s.Highest[from]}, map[string]sidestate.State{}
	for _, key := range s.Versions.Keys() {
		v := s.Versions[key]
		subject, inside := rename(v.Subject)
		if !inside {
			return nil, fmt.Errorf("the target's URL names one context, and the source has several, as %q shows; "+
				"copy one at a time, by ending the source's URL with /contexts/NAME, or with /contexts/:.: for the default one", key.Subject)
		}
		v.Subject, v.References = subject, slices.Clone(v.References)
		for i := range v.References {
			v.References[i].Subject = relink(v.References[i].Subject)
		}
		moved.Versions[v.Key()] = v
	}
	for scope, own := range s.Settings {
		if alias := own.Config.Text("alias"); alias != "" {
			own.Config = maps.Clone(own.Config)
			own.Config["alias"] = relink(alias)
		}
		if scope, inside := rename(scope); inside {
			moved.Settings[scope] = own
		}
	}
	for _, association := range s.Associations {
		association.Subject, _ = rename(association.Subject)
		moved.Associations = append(moved.Associations, association)
	}
	for name, state := range s.side {
		moved.side[name] = state.Select(rename)
	}
	return &moved, nil
}

func describe(scope string) string {
	if scope == "" {
		return "the top level"
	}
	return fmt.Sprintf("%q", scope)
}
