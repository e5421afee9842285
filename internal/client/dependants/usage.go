package dependants

import (
	"time"

	"github.com/kanon/kanon/internal/client/remote"
)

// Usage is a Kanon server's report on who uses what.
type Usage struct {
	*Report
	// Unused lists the versions for which no record, referring schema or declared
	// reader was found. It holds only as far as the report has no gaps.
	Unused []remote.Key `json:"unused"`
	// Since is the time before which no fetch or registration is known.
	Since time.Time `json:"since,omitzero"`
}

// Access is the last time that someone asked the registry for a version.
type Access struct {
	// By is a principal, or without access control a client's address.
	By string    `json:"by"`
	At time.Time `json:"at"`
}

// Unused reports whether no record, referring schema or declared reader was found.
func (v *Version) Unused() bool { return len(v.Topics)+len(v.Referrers)+len(v.Readers) == 0 }
