package proxy

import (
	"testing"

	"github.com/kanon/kanon/registry/internal/auth"
	"github.com/kanon/kanon/registry/internal/httpd"
)

func TestNoUsersMarkStartsAnothers(t *testing.T) {
	as := func(name string) *call { return &call{Call: &httpd.Call{Principal: &auth.Principal{Name: name}}} }
	names := []string{"ann", "ann;x", "ann%3Bx", "anne"}
	for _, owner := range names {
		g := group{members: []member{{clientID: as(owner).ownerMark() + "instance"}}}
		for _, caller := range names {
			if owns := as(caller).owns(g); owns != (caller == owner) {
				t.Errorf("%q owns the group of %q: %v", caller, owner, owns)
			}
		}
	}
}
