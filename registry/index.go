package registry

import (
	"cmp"
	"iter"
	"math"
	"strings"

	"github.com/tidwall/btree"
)

// index is a copy-on-write set of versions, ordered by a numeric key and then by
// context, subject and number. Keys may be hashes, so readers check what they find.
type index struct{ tree *btree.BTreeG[indexed] }

// indexed is one item of an index. A nil version sorts first within its key.
type indexed struct {
	key     uint64
	version *Version
}

// indexDegree keeps nodes small, since every write copies one path of them.
const indexDegree = 12

func newIndex() index {
	return index{btree.NewBTreeGOptions(func(a, b indexed) bool {
		if a.key != b.key {
			return a.key < b.key
		}
		x, y := a.version, b.version
		if x == nil || y == nil {
			return y != nil
		}
		return cmp.Or(strings.Compare(x.context, y.context), strings.Compare(x.Subject, y.Subject), cmp.Compare(x.Number, y.Number)) < 0
	}, btree.Options{NoLocks: true, Degree: indexDegree})}
}

func (x index) clone() index                  { return index{x.tree.IsoCopy()} }
func (x index) len() int                      { return x.tree.Len() }
func (x index) set(key uint64, v *Version)    { x.tree.Set(indexed{key, v}) }
func (x index) delete(key uint64, v *Version) { x.tree.Delete(indexed{key, v}) }

// from yields a key's versions in order, starting at first, which may be nil.
func (x index) from(key uint64, first *Version) iter.Seq[*Version] {
	return func(yield func(*Version) bool) {
		x.tree.Ascend(indexed{key, first}, func(item indexed) bool { return item.key == key && yield(item.version) })
	}
}

// ofSubject yields a key's versions within one subject, from the highest number
// that is at most upTo downwards.
func (x index) ofSubject(key uint64, subject string, upTo int) iter.Seq[*Version] {
	return func(yield func(*Version) bool) {
		x.tree.Descend(indexed{key, place(subject, upTo)}, func(item indexed) bool {
			return item.key == key && item.version.Subject == subject && yield(item.version)
		})
	}
}

// maxNumber is the highest version number and the highest ID.
const maxNumber = math.MaxInt32
