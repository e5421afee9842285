package keyregistry

import (
	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
)

// Family is a KEK with the data keys that it wraps.
type Family struct {
	keyset.KEK
	DEKs []keyset.DEK
}

// Overview lists the KEKs, each with the data keys of the subjects that the caller may
// read. It holds no key material, and no KMS setting that could be a credential.
func (r *Registry) Overview(c *httpd.Call) ([]Family, error) {
	return freshest(c.Context(), r, func(keys *keyset.Set) (families []Family, _ error) {
		for _, name := range keys.Names() {
			kek, _ := keys.KEK(name)
			family := Family{KEK: kek.Redacted()}
			for dek := range keys.Under(name) {
				if c.Allows(registry.Read, dek.Subject) {
					family.DEKs = append(family.DEKs, keyset.DEK{DEKID: dek.DEKID, Timestamp: dek.Timestamp, Deleted: dek.Deleted})
				}
			}
			families = append(families, family)
		}
		return families, nil
	})
}
