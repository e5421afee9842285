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
	// maxPerShard bounds the memory of a node that cannot save what it has noted. From
	// crowdedShard on, a shard's notes are saved and forgotten without a rest.
	maxPerShard  = 7000
	crowdedShard = 5000
	// leastRest is the least time between two records of one node for one key. Each
	// note adds restPerNote, so that repeats make at most a thousand records a second.
	leastRest   = 15 * time.Second
	restPerNote = time.Millisecond
)

// Kind is a way of asking for a version.
type Kind uint8

// The kinds. A fetch by ID or GUID names no subject, so it counts for every version
// that has the ID.
const (
	FetchByID Kind = iota
	Fetch
	Register
)

// key is what an access is kept under, in memory and in the topic.
type key struct {
	// scope is the subject, or for FetchByID its context.
	scope string
	id    int32
	kind  Kind
}

func keyOf(kind Kind, subject string, id int) key {
	if kind == FetchByID {
		subject = subjectname.Context(subject)
	}
	return key{subject, int32(id), kind}
}

// note is the latest access under a key. Notes lie in their map and hold times as Unix
// nanoseconds, so that the garbage collector has little to follow.
type note struct {
	by string
	at int64
	// savedAt is when the key was last saved, or 0. unsaved says that it has been used since.
	savedAt int64
	unsaved bool
}

func (n note) access() dependants.Access { return dependants.Access{By: n.by, At: time.Unix(0, n.at)} }

// accesses holds what this node has noted lately.
type accesses [shardCount]shard

type shard struct {
	sync.Mutex
	notes map[key]note
	// overflowed says that an access was dropped for lack of room.
	overflowed bool
}

func (a *accesses) shardOf(k key) *shard { return &a[uint32(k.id)%shardCount] }

// Note records that a request has been answered with a version. It allocates nothing
// for a version that is asked for often, and never waits for Kafka.
func (s *Service) Note(c *httpd.Call, kind Kind, v *registry.Version) {
	if s.saver == nil {
		return
	}
	k := keyOf(kind, v.Subject, v.ID)
	if c.Principal != nil {
		s.noted.add(k, c.Principal.Name)
	} else {
		s.noted.add(k, c.ClientAddr())
	}
}

func (a *accesses) add(k key, by string) {
	shard := a.shardOf(k)
	shard.Lock()
	defer shard.Unlock()
	n, known := shard.notes[k]
	if !known && len(shard.notes) >= maxPerShard {
		shard.overflowed = true
		return
	}
	if shard.notes == nil {
		shard.notes = map[key]note{}
	}
	n.by, n.at, n.unsaved = by, time.Now().UnixNano(), true
	shard.notes[k] = n
}

// eachShard calls visit under each shard's lock in turn.
func (a *accesses) eachShard(visit func(*shard)) {
	for i := range a {
		a[i].Lock()
		visit(&a[i])
		a[i].Unlock()
	}
}

// each visits every access, and reports whether any was ever dropped for lack of room.
func (a *accesses) each(visit func(key, dependants.Access)) (overflowed bool) {
	a.eachShard(func(s *shard) {
		for k, n := range s.notes {
			visit(k, n.access())
		}
		overflowed = overflowed || s.overflowed
	})
	return overflowed
}

// dueNote is a copy of a note that is to be saved.
type dueNote struct {
	key
	note
}

// due returns the notes to save now, or with all every one that is unsaved. It
// forgets the notes that have been saved and have rested since.
func (a *accesses) due(now time.Time, all bool) (due []dueNote) {
	count := 0
	a.eachShard(func(s *shard) { count += len(s.notes) })
	rest := max(leastRest, time.Duration(count)*restPerNote)
	a.eachShard(func(s *shard) {
		crowded := len(s.notes) >= crowdedShard
		for k, n := range s.notes {
			rested := time.Duration(now.UnixNano() - n.savedAt)
			if !n.unsaved && (crowded || rested >= leastRest) {
				delete(s.notes, k)
			} else if n.unsaved && (crowded || rested >= rest || all) {
				due = append(due, dueNote{k, n})
			}
		}
		if len(s.notes) == 0 {
			s.notes = nil // An emptied map would keep its memory.
		}
	})
	return due
}

func (a *accesses) markSaved(saved []dueNote, now time.Time) {
	for _, copied := range saved {
		shard := a.shardOf(copied.key)
		shard.Lock()
		n := shard.notes[copied.key]
		n.savedAt, n.unsaved = now.UnixNano(), n.at != copied.at
		shard.notes[copied.key] = n
		shard.Unlock()
	}
}
