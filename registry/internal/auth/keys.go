package auth

import (
	"slices"

	"github.com/kanon/kanon/registry"
)

// decryptRight is the name of the right to the plain data keys of subjects. It
// includes the read right. No other right includes it, not even admin, so that
// running a registry does not mean seeing the data that it protects.
const decryptRight = "decrypt"

// MayDecrypt reports whether a principal may be given a subject's plain data keys.
func (p *Principal) MayDecrypt(subject string) bool {
	if p == nil {
		return true
	}
	others := func(g *grant) bool { return g.Right != decryptRight }
	decrypting := Principal{grants: slices.DeleteFunc(slices.Clone(p.grants), others)}
	return decrypting.Allows(registry.Read, subject)
}

// WritesSomeSubject reports whether there is any subject under which a principal may register.
func (p *Principal) WritesSomeSubject() bool {
	return p == nil || slices.ContainsFunc(p.grants, func(g *grant) bool { return g.right != registry.Read && len(g.Subjects) > 0 })
}
