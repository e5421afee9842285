package registry

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/subjectname"
)

// model is the registry's rules for subjects, versions and IDs, written the
// simplest way.
type model struct {
	versions []modelVersion
	highest  map[string]int
}

type modelVersion struct {
	subject, text string
	number, id    int
	deleted       bool
}

func (m *model) find(match func(modelVersion) bool) int { return slices.IndexFunc(m.versions, match) }

func (m *model) register(subject, text string) modelVersion {
	same := func(v modelVersion) bool { return v.subject == subject && v.text == text }
	if i := m.find(func(v modelVersion) bool { return same(v) && !v.deleted }); i >= 0 {
		return m.versions[i]
	}
	context := subjectname.Context(subject)
	added := modelVersion{subject: subject, text: text, number: 1, id: m.highest[context] + 1}
	for _, v := range m.versions {
		if v.subject == subject {
			added.number = max(added.number, v.number+1)
		}
		if v.text == text && subjectname.Context(v.subject) == context {
			added.id = v.id
		}
	}
	m.highest[context] = max(m.highest[context], added.id)
	m.versions = append(slices.DeleteFunc(m.versions, same), added)
	return added
}

// remove deletes one version, or with number 0 all, and reports whether it may.
func (m *model) remove(subject string, number int, permanent bool) bool {
	chosen := func(v modelVersion) bool { return v.subject == subject && (number == 0 || v.number == number) }
	anyLive := m.find(func(v modelVersion) bool { return chosen(v) && !v.deleted }) >= 0
	if m.find(chosen) < 0 || anyLive == permanent {
		return false
	}
	for i, v := range m.versions {
		m.versions[i].deleted = v.deleted || chosen(v)
	}
	if permanent {
		m.versions = slices.DeleteFunc(m.versions, chosen)
	}
	return true
}

var modelSubjects = []string{"a", "b", "c/d", ":.eu:a", ":.eu:b"}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// disturb compacts a random part of the log and restarts, which must change nothing.
func (n *node) disturb(random *rand.Rand) {
	n.t.Helper()
	before, revision := n.describe(), n.Revision(n.t.Context())
	n.compact(random.Int64N(n.next + 2))
	n.restart()
	wantLines(n.t, n.describe(), before...)
	if n.Revision(n.t.Context()) != revision {
		n.t.Fatal("the revision changed")
	}
}

func TestRandomOperationsFollowTheModel(t *testing.T) {
	for seed := range uint64(15) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			random, ctx := rand.New(rand.NewPCG(seed, 1)), t.Context()
			n, m := newNode(t, Options{}), model{highest: map[string]int{}}
			for step := range 150 {
				subject, permanent := pick(random, modelSubjects...), random.IntN(2) == 0
				switch number := random.IntN(4); random.IntN(10) {
				case 0:
					n.disturb(random)
				case 1, 2, 3, 4:
					text := record(pick(random, "p", "q", "r", "s", "t", "u"))
					if got, want := n.register(subject, text), m.register(subject, text); got.ID != want.id || got.Number != want.number {
						t.Fatalf("step %d: got ID %d and version %d, want %+v", step, got.ID, got.Number, want)
					}
				default:
					var err error
					if number == 0 {
						_, err = n.DeleteSubject(ctx, subject, permanent)
					} else {
						_, err = n.DeleteVersion(ctx, subject, number, permanent)
					}
					if allowed := m.remove(subject, number, permanent); allowed != (err == nil) {
						t.Fatalf("step %d: deleting %s %d: %v, but the model says %v", step, subject, number, err, allowed)
					}
				}
				got := map[modelVersion]bool{}
				for v := range n.Schemas(subjectname.AllContexts, true, false) {
					got[modelVersion{v.Subject, v.Text, v.Number, v.ID, v.Deleted}] = true
				}
				if len(got) != len(m.versions) || m.find(func(v modelVersion) bool { return !got[v] }) >= 0 || !maps.Equal(n.HighestIDs(), m.highest) {
					t.Fatalf("step %d: got %v with %v, want %+v", step, got, n.HighestIDs(), m)
				}
			}
		})
	}
}

// The model leaves out imports, references and settings. With them, an ID must
// still keep its meaning, no reference may dangle, and no restart may differ.
func TestRandomImportsAndSettingsSurviveCompaction(t *testing.T) {
	for seed := range uint64(15) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			random, ctx := rand.New(rand.NewPCG(seed, 2)), t.Context()
			n, meanings, nextImport := newNode(t, Options{DefaultLevel: compat.None}), map[string]GUID{}, 0
			for range 250 {
				subject, flag := pick(random, modelSubjects...), random.IntN(2) == 0
				scope := pick(random, subject, subject, subject, "", ":.eu:")
				var err error
				switch random.IntN(14) {
				case 0:
					n.disturb(random)
				case 1:
					err = n.SetMode(ctx, scope, pick(random, ReadWrite, ReadWrite, Import, ReadOnly), flag)
				case 2:
					_, err = n.DeleteMode(ctx, scope, flag)
				case 3:
					_, err = n.UpdateConfig(ctx, scope, map[string]json.RawMessage{"normalize": []byte(pick(random, "true", "null"))})
				case 4:
					_, err = n.DeleteConfig(ctx, scope)
				case 5:
					err = n.SetStrict(ctx, subject, flag)
				case 6, 7:
					_, err = n.DeleteSubject(ctx, subject, flag)
				case 8:
					_, err = n.DeleteVersion(ctx, subject, 1+random.IntN(4), flag)
				default:
					r := Registration{Request: request(subject, record(pick(random, "p", "q", "r", "s")))}
					if flag {
						r.References = []Reference{{Name: "x", Subject: pick(random, modelSubjects...), Version: pick(random, 1, 2, Latest)}}
						r.Text = fmt.Sprintf(`{"type":"fixed","name":"F%d","size":1}`, random.IntN(1000))
					}
					if mode, _, _ := n.EffectiveMode(subject); mode == Import {
						nextImport += 1000
						r.ID, r.Version = new(nextImport), random.IntN(6)
					}
					var v *Version
					if v, err = n.Register(ctx, r); err == nil {
						id := fmt.Sprint(v.context, v.ID)
						if earlier, used := meanings[id]; used && earlier != v.GUID {
							t.Fatalf("ID %s has a second meaning", id)
						}
						meanings[id] = v.GUID
					}
				}
				if statusOf(err) >= 500 {
					t.Fatal(err)
				}
			}
			if problems := n.registry.Problems(); len(problems) > 0 || len(meanings) == 0 {
				t.Fatalf("%d IDs were given, with the problems %v", len(meanings), problems)
			}
		})
	}
}
