package registry

import (
	"context"
	"hash/maphash"
	"sync"
)

// Every producer registers or looks up its schema at start, in the same bytes as
// the last one did. Those repeats are answered without decoding or parsing them.

// Spelling is a digest of the request body in which a Definition was sent. Its seeds
// are secret, so a client cannot make two collide. It is exported only for Kanon's
// own packages, as is SpellingOf.
type Spelling [2]uint64

var bodySeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// SpellingOf returns the digest of a request's body.
func SpellingOf(body []byte) Spelling {
	return Spelling{maphash.Bytes(bodySeeds[0], body), maphash.Bytes(bodySeeds[1], body)}
}

// under gives a body one digest for when it is normalized, and another for when it is not.
func (s Spelling) under(normalize bool) Spelling {
	if normalize {
		s[0] = ^s[0]
	}
	return s
}

// Recall returns the live version that Lookup, or with the right Write that
// Register, would return for a request whose body they have met before. It
// returns nil wherever only they can tell. It is exported only for Kanon's own packages.
func (c Caller) Recall(ctx context.Context, right Right, name string, body Spelling, normalize bool) *Version {
	if right == Write {
		right = Register
	}
	s := c.state()
	subject, err := c.resolve(s, right, name)
	if err != nil {
		return nil
	}
	config, _ := c.registry.effectiveConfig(s, subject)
	mode, _ := s.effectiveMode(subject)
	if right == Register && (config.addsToSchemas() || validateSubject(subject) != nil) {
		return nil
	}
	mark, known := c.registry.recalled.get(body.under(config.normalizes(normalize, mode)), s)
	if !known {
		return nil
	}
	v := first(s.byGUID.ofSubject(mark.key, subject, maxNumber), func(v *Version) bool { return !v.Deleted && markOf(v.Content) == mark })
	// Another node may have deleted the version since.
	if v != nil && right == Register && c.freshest(ctx) != s {
		return nil
	}
	return v
}

// remember notes what a request's body came to, unless that may differ next time.
func (p *proposal) remember(s *state, content *Content, normalize bool) {
	for _, reference := range p.References {
		if reference.Version == Latest || normalize {
			return
		}
	}
	if p.Spelling != (Spelling{}) {
		p.registry.recalled.put(p.Spelling.under(normalize), markOf(content), s)
		p.Spelling = Spelling{} // Deciding again need not do this again.
	}
}

// contentMark stands for a Content without keeping it in memory. Beside the GUID's
// key in the index, it has a digest of what GUIDs ignore or run together.
type contentMark struct{ key, digest uint64 }

func markOf(content *Content) contentMark {
	digest := maphash.Bytes(bodySeeds[0], content.GUID[:]) ^ maphash.String(bodySeeds[1], string(content.Type))
	return contentMark{guidKey(content.GUID), digest ^ maphash.Bytes(bodySeeds[1], content.AppendExtras(nil))}
}

// recallCache holds the content that each of the latest request bodies came to.
type recallCache struct {
	mu sync.RWMutex
	// When recent is full it replaces older, which bounds the memory.
	recent, older map[Spelling]contentMark
}

// bodiesPerGeneration leaves room for two spellings of each version, and for a good many in a small registry.
func bodiesPerGeneration(s *state) int { return max(1<<17, 2*s.bySubject.size) }

func (m *recallCache) get(body Spelling, s *state) (contentMark, bool) {
	m.mu.RLock()
	mark, recent := m.recent[body]
	older := false
	if !recent {
		mark, older = m.older[body]
	}
	m.mu.RUnlock()
	if older {
		m.put(body, mark, s)
	}
	return mark, recent || older
}

func (m *recallCache) put(body Spelling, mark contentMark, s *state) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.recent == nil || len(m.recent) >= bodiesPerGeneration(s) {
		m.recent, m.older = map[Spelling]contentMark{}, m.recent
	}
	m.recent[body] = mark
}
