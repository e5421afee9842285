// Package owner ties groups and transactional IDs to the principal that first
// used them, so that one team cannot disturb another's.
package owner

import "github.com/kanon/kanon/broker/internal/catalog"

// Owner is who something belongs to, in its stored form.
type Owner string

const (
	// Nobody is every outside client where there is no access control.
	Nobody Owner = ""
	// Server is the program that the broker runs in.
	Server Owner = "server"
)

// Principal is an authenticated client.
func Principal(name string) Owner { return Owner("principal:" + name) }

// Caller is who makes a request.
type Caller struct {
	Owner Owner
	// Administers reports whether the caller is an admin of these partitions'
	// topics, or of all topics if there are none. It is needed only of a Principal.
	Administers func([]catalog.Partition) bool
}

// May reports whether the caller may use something of an owner's, which involves
// the given partitions.
func (c Caller) May(owner Owner, partitions func() []catalog.Partition) bool {
	if c.Owner == Server || c.Owner == owner {
		return true
	}
	return owner != Server && (owner == Nobody || c.Owner == Nobody || c.Administers(partitions()))
}

// Claim returns who owns something once the caller has used it. What was made
// before access control was turned on goes to the first principal.
func (c Caller) Claim(owner Owner) Owner {
	if owner == Nobody && c.Owner != Server {
		return c.Owner
	}
	return owner
}
