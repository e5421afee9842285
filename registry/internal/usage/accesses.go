package usage

import (
	"sync"
	"time"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/dependants"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
)

const (
	shardCount = 64
	// maxPerShard bounds the memory of a node that cannot save what it has noted.
	maxPerShard = 4096
	// resaveAfter is the least time between two records of one node for one key.
	resaveAfter = 15 * time.Second
)

// Kind is a way of asking for a version.
type Kind string

// The kinds. A fetch by ID or GUID names no subject, so it counts for every version
// that has the ID.
const (
	FetchByID Kind = "id"
	Fetch     Kind = "fetch"
	Register  Kind = "register"
)

// key is what an access is kept under, in memory and in the topic.
type key struct {
	Kind Kind `json:"kind"`
	// Scope is the subject, or for FetchByID its context.
	Scope string `json:"scope"`
	ID    int    `json:"id"`
}

func keyOf(kind Kind, subject string, id int) key {
	if kind == FetchByID {
		subject = subjectname.Context(subject)
	}
	return key{kind, subject, id}
}

// accesses holds what this node has noted lately.
type accesses [shardCount]struct {
	sync.Mutex
	notes map[key]*note
	// overflowed says that an access was dropped for lack of room.
	overflowed bool
}

type note struct {
	dependants.Access
	// saved is the At of the last access that was saved, and savedAt when that was done.
	saved, savedAt time.Time
}

// Note records that a request has been answered with a version. It allocates nothing
// for a version that is asked for often, and never waits for Kafka.
func (s *Service) Note(c *httpd.Call, kind Kind, v *registry.Version) {
	if s.saver == nil {
		return
	}
	access := dependants.Access{At: time.Now()}
	if c.Principal != nil {
		access.By = c.Principal.Name
	} else {
		access.By = c.ClientAddr()
	}
	k, shard := keyOf(kind, v.Subject, v.ID), &s.noted[uint(v.ID)%shardCount]
	shard.Lock()
	defer shard.Unlock()
	switch known := shard.notes[k]; {
	case known != nil:
		known.Access = access
	case len(shard.notes) >= maxPerShard:
		shard.overflowed = true
	case shard.notes == nil:
		shard.notes = map[key]*note{k: {Access: access}}
	default:
		shard.notes[k] = &note{Access: access}
	}
}

// each visits every note under its shard's lock, and drops those that keep refuses.
// It reports whether any access was ever dropped for lack of room.
func (a *accesses) each(keep func(key, *note) bool) (overflowed bool) {
	for i := range a {
		shard := &a[i]
		shard.Lock()
		for k, n := range shard.notes {
			if !keep(k, n) {
				delete(shard.notes, k)
			}
		}
		overflowed = overflowed || shard.overflowed
		shard.Unlock()
	}
	return overflowed
}

// due returns the accesses to save now, or with all every one that is unsaved. It
// forgets the notes that have been saved and have rested since.
func (a *accesses) due(all bool) map[key]dependants.Access {
	due := map[key]dependants.Access{}
	a.each(func(k key, n *note) bool {
		rested, unsaved := time.Since(n.savedAt) >= resaveAfter, !n.saved.Equal(n.At)
		if unsaved && (rested || all) {
			due[k] = n.Access
		}
		return unsaved || !rested
	})
	return due
}

func (a *accesses) markSaved(saved map[key]dependants.Access) {
	a.each(func(k key, n *note) bool {
		if access, found := saved[k]; found {
			n.saved, n.savedAt = access.At, time.Now()
		}
		return true
	})
}
