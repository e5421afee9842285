package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/schemas/contract"
)

// outsideConflicts is for the copy of one context. It lists the references and aliases
// that lead out of that context, and would mean something else in the target.
func (m *migration) outsideConflicts(ctx context.Context) (conflicts []string, _ error) {
	leaves := func(link string) bool {
		return m.From.Context() != "" && strings.HasPrefix(link, ":.") && subjectname.Context(link) != m.From.Context()
	}
	const intoCopy = "%v leads to %q, which is not copied, and whose context the copy would go into"
	for _, scope := range m.source.scopes() {
		if alias := m.source.Settings[scope].Config.Text("alias"); leaves(alias) && subjectname.Context(alias) == m.To.Context() {
			conflicts = append(conflicts, fmt.Sprintf(intoCopy, "the alias "+describe(scope), alias))
		}
	}
	compared := map[remote.Key]bool{}
	for _, v := range m.source.Versions.Sorted() {
		for _, reference := range v.References {
			if !leaves(reference.Subject) || compared[v.Target(reference)] {
				continue
			}
			compared[v.Target(reference)] = true
			if subjectname.Context(reference.Subject) == m.To.Context() {
				conflicts = append(conflicts, fmt.Sprintf(intoCopy, v.Key(), reference.Subject))
				continue
			}
			differing, err := m.differingBehind(ctx, reference)
			if err != nil {
				return nil, fmt.Errorf("following the references of %v: %w", v.Key(), err)
			}
			for _, key := range differing {
				conflicts = append(conflicts, fmt.Sprintf("%v leads to %v, which is not copied, and is another schema in the target", v.Key(), key))
			}
		}
	}
	return conflicts, nil
}

// differingBehind lists the versions that a reference reaches in the source, and that the
// target has with another schema. One that it lacks makes it refuse the referrer by itself.
func (m *migration) differingBehind(ctx context.Context, reference contract.Reference) (differing []remote.Key, _ error) {
	read := func(client *remote.Client, key remote.Key) (remote.Version, error) {
		return client.Version(ctx, remote.Key{Subject: client.Spell(key.Subject), Version: key.Version})
	}
	reached := remote.Catalog{}
	_, err := remote.Version{References: []contract.Reference{reference}}.Source(func(key remote.Key) (v remote.Version, err error) {
		reached[key], err = read(m.From, key)
		return reached[key], err
	})
	if err != nil {
		return nil, remote.UnlessAbsent(err)
	}
	for _, key := range reached.Keys() {
		have, err := read(m.To, key)
		if remote.UnlessAbsent(err) != nil {
			return nil, err
		}
		// A registry answers for a missing version with its namesake in another context.
		held := err == nil && subjectname.Context(have.Subject) == subjectname.Context(key.Subject)
		if want := reached[key]; held && (!slices.Equal(want.References, have.References) || !want.SameSchema(have, reached.Fetch)) {
			differing = append(differing, key)
		}
	}
	return differing, nil
}
