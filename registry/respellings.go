package registry

import (
	"hash/maphash"
	"sync"
)

// respellings remembers which GUID a client's text came to once printed again,
// so that the repeats that every producer sends at start need no parse.
type respellings struct {
	mu sync.RWMutex
	// When recent is full it replaces older, which bounds the memory.
	recent, older map[spellingDigest]GUID
}

const respellingsPerGeneration = 1 << 17

// spellingDigest is keyed with secret seeds, so a client cannot make two collide.
type spellingDigest [2]uint64

var spellingSeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// digestOf reports false for a request whose GUID depends on more than is hashed.
func digestOf(d *Definition, normalize bool) (digest spellingDigest, ok bool) {
	if d.Metadata != nil || d.RuleSet != nil || normalize && len(d.References) > 0 {
		return digest, false
	}
	for i, seed := range spellingSeeds {
		type step struct {
			sofar     uint64
			normalize bool
			reference Reference
		}
		digest[i] = maphash.Comparable(seed, step{maphash.String(seed, d.Text), normalize, Reference{Name: string(d.Type)}})
		for _, reference := range d.References {
			if reference.Version == Latest {
				return digest, false
			}
			digest[i] = maphash.Comparable(seed, step{sofar: digest[i], reference: reference})
		}
	}
	return digest, true
}

func (r *respellings) get(digest spellingDigest) (GUID, bool) {
	r.mu.RLock()
	guid, recent := r.recent[digest]
	older := false
	if !recent {
		guid, older = r.older[digest]
	}
	r.mu.RUnlock()
	if older {
		r.put(digest, guid)
	}
	return guid, recent || older
}

func (r *respellings) put(digest spellingDigest, guid GUID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.recent == nil || len(r.recent) == respellingsPerGeneration {
		r.recent, r.older = map[spellingDigest]GUID{}, r.recent
	}
	r.recent[digest] = guid
}
