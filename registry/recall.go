package registry

import (
	"context"
	"hash/maphash"
	"sync"
)

// Every producer registers or looks up its schema at start, in the same bytes as
// the last one did. Those repeats are answered without decoding or parsing them.

// Spelling is a digest of the bytes in which a Definition was sent. Its seeds are
// secret, so a client cannot make two collide.
type Spelling [2]uint64

var spellingSeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// SpellingOf returns the digest of a request's body.
func SpellingOf(body []byte) Spelling {
	return Spelling{maphash.Bytes(spellingSeeds[0], body), maphash.Bytes(spellingSeeds[1], body)}
}

// under tells a spelling's two meanings apart: with normalizing and without.
func (s Spelling) under(normalize bool) Spelling {
	if normalize {
		s[0] = ^s[0]
	}
	return s
}

// Recall returns the live version that Lookup, or with the right Write that
// Register, would return for a request whose Spelling they have met before. It
// returns nil wherever only they can tell.
func (c Caller) Recall(ctx context.Context, right Right, name string, spelling Spelling, normalize bool) *Version {
	s := c.state()
	subject, err := c.resolve(s, right, name)
	if err != nil {
		return nil
	}
	config, _ := c.registry.effectiveConfig(s, subject)
	mode, _ := s.effectiveMode(subject)
	if right == Write && (config.addsToSchemas() || validateSubject(subject) != nil) {
		return nil
	}
	mark, known := c.registry.met.get(spelling.under(config.normalizes(normalize, mode)))
	if !known {
		return nil
	}
	v := first(s.byGUID.ofSubject(mark.key, subject, maxNumber), func(v *Version) bool { return !v.Deleted && markOf(v.Content) == mark })
	// Another node may have deleted the version since.
	if v != nil && right == Write && c.freshest(ctx) != s {
		return nil
	}
	return v
}

// remember notes what a request's spelling came to, unless that may differ next time.
func (p *proposal) remember(content *Content, normalize bool) {
	for _, reference := range p.References {
		if reference.Version == Latest || normalize {
			return
		}
	}
	if p.Spelling != (Spelling{}) {
		p.caller.registry.met.put(p.Spelling.under(normalize), markOf(content))
		p.Spelling = Spelling{} // Deciding again need not do this again.
	}
}

// contentMark stands for a Content without keeping it in memory. Beside the GUID's
// key in the index, it has a digest of what GUIDs ignore or run together.
type contentMark struct{ key, digest uint64 }

func markOf(content *Content) contentMark {
	digest := maphash.Bytes(spellingSeeds[0], content.GUID[:]) ^ maphash.String(spellingSeeds[1], string(content.Type))
	return contentMark{guidKey(content.GUID), digest ^ maphash.Bytes(spellingSeeds[1], content.AppendExtras(nil))}
}

// spellingsMet holds what the latest spellings came to.
type spellingsMet struct {
	mu sync.RWMutex
	// When recent is full it replaces older, which bounds the memory.
	recent, older map[Spelling]contentMark
}

const spellingsPerGeneration = 1 << 17

func (m *spellingsMet) get(spelling Spelling) (contentMark, bool) {
	m.mu.RLock()
	mark, recent := m.recent[spelling]
	older := false
	if !recent {
		mark, older = m.older[spelling]
	}
	m.mu.RUnlock()
	if older {
		m.put(spelling, mark)
	}
	return mark, recent || older
}

func (m *spellingsMet) put(spelling Spelling, mark contentMark) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.recent == nil || len(m.recent) == spellingsPerGeneration {
		m.recent, m.older = map[Spelling]contentMark{}, m.recent
	}
	m.recent[spelling] = mark
}
