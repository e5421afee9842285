package registry

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// Clones are changed in any order, and each must hold just what was put into it.
func TestIndexClonesAreIndependent(t *testing.T) {
	type item struct {
		key uint64
		position
	}
	type modelled struct {
		index *index
		items map[item]*Version
	}
	keys := []uint64{0, 1, fanOut, fanOut * fanOut, 2*fanOut*fanOut + 1, 1<<64 - 1}
	subjects := []string{"a", "b", ":.eu:a"}
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		all := []modelled{{new(index), map[item]*Version{}}}
		for range 60 {
			x := all[random.IntN(len(all))]
			key, v := keys[random.IntN(len(keys))], place(subjects[random.IntN(len(subjects))], 1+random.IntN(3))
			switch random.IntN(5) {
			case 0:
				all = append(all, modelled{x.index.clone(), maps.Clone(x.items)})
			case 1:
				x.index.delete(key, v)
				delete(x.items, item{key, v.position()})
			default:
				x.index.set(key, v)
				x.items[item{key, v.position()}] = v
			}
		}
		for _, x := range all {
			if x.index.size != len(x.items) {
				t.Fatalf("seed %d: the size is %d, want %d", seed, x.index.size, len(x.items))
			}
			for _, key := range keys {
				var want []*Version
				for it, v := range x.items {
					if it.key == key {
						want = append(want, v)
					}
				}
				slices.SortFunc(want, func(a, b *Version) int { return a.position().compare(b.position()) })
				if got := slices.Collect(x.index.from(key, "")); !slices.Equal(got, want) {
					t.Fatalf("seed %d: key %d holds %v, want %v", seed, key, got, want)
				}
				want = slices.DeleteFunc(want, func(v *Version) bool { return v.Subject != "b" || v.Number > 2 })
				slices.Reverse(want)
				if got := slices.Collect(x.index.ofSubject(key, "b", 2)); !slices.Equal(got, want) {
					t.Fatalf("seed %d: key %d holds %v of subject b, want %v", seed, key, got, want)
				}
			}
		}
	}
}
