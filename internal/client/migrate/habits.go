package migrate

import (
	"context"
	"fmt"

	"github.com/kanon/kanon/internal/client/remote"
)

// unusedSubject shows what a registry answers for a subject without settings.
const unusedSubject = "kanon-migrate-no-such-subject"

const levelNone = "NONE"

// habits say whether a registry admits that a subject has no setting of its own.
// Apicurio answers NONE or its default for a subject without a level. It and
// Karapace answer with the top level's mode for a subject without a mode.
type habits struct {
	admitsNoLevel, admitsNoMode bool
	// probed is true once the registry has been asked about unusedSubject.
	probed bool
}

func isBareLevel(config remote.Config) bool {
	return len(config) == 1 && config.Text(remote.LevelKey) != ""
}

// learnHabits takes one subject that lacks a setting as proof that the registry
// admits it. Where every subject has a level, it asks about one that does not exist.
func (r *Reader) learnHabits(ctx context.Context) error {
	h, subjects := &r.habits, 0
	for _, answers := range r.scopes {
		if answers.isLive() {
			subjects++
			h.admitsNoLevel = h.admitsNoLevel || r.isKanon || len(answers.Config) == 0 || answers.inherits
			h.admitsNoMode = h.admitsNoMode || r.isKanon || answers.Mode == ""
		}
	}
	if h.admitsNoLevel || h.probed || subjects == 0 {
		return nil
	}
	config, err := r.client.Config(ctx, unusedSubject)
	if err == nil && len(config) == 0 {
		// Apicurio too may deny a subject that does not exist, but it has no such list.
		h.admitsNoLevel, err = r.client.ListsVersions(ctx)
	}
	h.probed = err == nil || remote.Status(err) != 0
	if h.probed {
		return nil
	}
	return err
}

// fillSettings leaves out the answers that only echo what a scope inherits.
func (r *Reader) fillSettings(s *Snapshot) {
	s.Settings = make(map[string]Settings, len(r.scopes))
	var top Settings
	if answers := r.scopes[""]; answers != nil {
		top = answers.Settings
	}
	topLevel, doubtful := top.Config.Text(remote.LevelKey), 0
	for scope, answers := range r.scopes {
		own, level := answers.Settings, answers.Config.Text(remote.LevelKey)
		mayEcho := !r.isKanon && remote.IsSubject(scope)
		switch {
		case answers.inherits:
			own.Config = nil
		case mayEcho && !r.habits.admitsNoLevel && isBareLevel(own.Config) && (level == levelNone || level == topLevel):
			own.Config = nil
			if level != topLevel {
				doubtful++
			}
		}
		if mayEcho && !r.habits.admitsNoMode && own.Mode == top.Mode {
			own.Mode = ""
		}
		s.Settings[scope] = own
	}
	if doubtful > 0 {
		s.Unchecked = append(s.Unchecked, fmt.Sprintf("whether the level NONE is set on any of the %d subjects that report it: "+
			"this registry says the same of a subject without a level, so they inherit %s", doubtful, topLevel))
	}
}
