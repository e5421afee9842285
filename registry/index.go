package registry

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/kanon/kanon/internal/base/subjectname"
)

// maxNumber is the highest version number and the highest ID.
const maxNumber = math.MaxInt32

// fanOut is the number of children at each of an index's three levels.
const fanOut = 32

// index is a copy-on-write set of versions under numeric keys. Keys may be hashes,
// so readers check what they find.
//
// A key's low bits choose one of 32,768 sorted shards. A read in a large registry
// is bound by cache misses, and this has fewer levels to miss on than a B-tree. A
// write copies one shard, which holds about 30 of a million versions.
type index struct {
	root level[*level[*level[[]indexed]]]
	size int
}

// level is one node of an index.
type level[Child any] struct {
	children [fanOut]Child
	// owned has a bit for each child that no other index shares.
	owned uint32
}

// own returns a child that may be changed, which is a copy if it was shared.
func (l *level[Child]) own(digit uint64, copyOf func(Child) Child) *Child {
	i := digit % fanOut
	if l.owned&(1<<i) == 0 {
		l.children[i], l.owned = copyOf(l.children[i]), l.owned|1<<i
	}
	return &l.children[i]
}

func copyLevel[Child any](shared *level[Child]) *level[Child] {
	if shared == nil {
		return new(level[Child])
	}
	return &level[Child]{children: shared.children}
}

func copyShard(shared []indexed) []indexed {
	return append(make([]indexed, 0, len(shared)+1), shared...)
}

// indexed is one item of a shard. Items are ordered by key, and then by position.
type indexed struct {
	key     uint64
	version *Version
}

type position struct {
	context, subject string
	number           int
}

func (v *Version) position() position { return position{v.context, v.Subject, v.Number} }

func (p position) compare(other position) int {
	return cmp.Or(strings.Compare(p.context, other.context), strings.Compare(p.subject, other.subject), cmp.Compare(p.number, other.number))
}

// clone leaves x and its copy to copy whatever either of them changes.
func (x *index) clone() *index {
	x.root.owned = 0
	return new(*x)
}

func (x *index) shard(key uint64) []indexed {
	branch := x.root.children[key/fanOut/fanOut%fanOut]
	if branch == nil {
		return nil
	}
	leaf := branch.children[key/fanOut%fanOut]
	if leaf == nil {
		return nil
	}
	return leaf.children[key%fanOut]
}

// own returns a key's shard, ready to be changed.
func (x *index) own(key uint64) *[]indexed {
	branch := *x.root.own(key/fanOut/fanOut, copyLevel)
	leaf := *branch.own(key/fanOut, copyLevel)
	return leaf.own(key, copyShard)
}

// search returns the place of a key and position in a shard, and whether it is taken.
func search(shard []indexed, key uint64, p position) (int, bool) {
	return sort.Find(len(shard), func(i int) int {
		if shard[i].key != key {
			return cmp.Compare(key, shard[i].key)
		}
		return p.compare(shard[i].version.position())
	})
}

func (x *index) set(key uint64, v *Version) {
	shard := x.own(key)
	if i, taken := search(*shard, key, v.position()); taken {
		(*shard)[i].version = v
	} else {
		*shard, x.size = slices.Insert(*shard, i, indexed{key, v}), x.size+1
	}
}

func (x *index) delete(key uint64, v *Version) {
	if i, taken := search(x.shard(key), key, v.position()); taken {
		shard := x.own(key)
		*shard, x.size = slices.Delete(*shard, i, i+1), x.size-1
	}
}

// from yields a key's versions in order, from the first of a context onwards. The
// context "" comes before all.
func (x *index) from(key uint64, context string) iter.Seq[*Version] {
	return func(yield func(*Version) bool) {
		shard := x.shard(key)
		i, _ := search(shard, key, position{context: context})
		for i < len(shard) && shard[i].key == key && yield(shard[i].version) {
			i++
		}
	}
}

// ofSubject yields a key's versions within one subject, from the highest number
// that is at most upTo downwards.
func (x *index) ofSubject(key uint64, subject string, upTo int) iter.Seq[*Version] {
	return func(yield func(*Version) bool) {
		shard := x.shard(key)
		i, taken := search(shard, key, position{subjectname.Context(subject), subject, upTo})
		if !taken {
			i--
		}
		for i >= 0 && shard[i].key == key && shard[i].version.Subject == subject && yield(shard[i].version) {
			i--
		}
	}
}
