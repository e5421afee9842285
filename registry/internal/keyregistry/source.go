package keyregistry

import (
	"context"
	"errors"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/encryption"
	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/auth"
	"github.com/kanon/kanon/registry/internal/httpd"
)

// Source returns the keys with which the server itself may decrypt records for a
// principal: those under shared KEKs, of subjects on which the principal has been
// granted the decrypt right. While access control is off, nobody has. The
// executors that are made from a source keep its keys, so they must serve no other
// principal, and no longer than one request.
func (r *Registry) Source(principal *auth.Principal) encryption.Source { return source{r, principal} }

type source struct {
	*Registry
	principal *auth.Principal
}

func classify(err error) error {
	if err == nil {
		return nil
	}
	refusal := httpd.RefusalOf(err)
	return encryption.Classify(refusal.Status, refusal.Code, err)
}

func (s source) KEK(ctx context.Context, name string, deleted bool) (keyset.KEK, error) {
	kek, err := find(ctx, s.Registry, func(keys *keyset.Set) (keyset.KEK, error) { return kekIn(keys, name, deleted) })
	return kek.Redacted(), classify(err)
}

func (s source) DEK(ctx context.Context, id keyset.DEKID, deleted bool) (keyset.DEK, error) {
	dek, err := s.plainDEK(ctx, id, deleted)
	return dek, classify(err)
}

func (s source) plainDEK(ctx context.Context, id keyset.DEKID, deleted bool) (dek keyset.DEK, err error) {
	named := subjectname.Clean(id.Subject)
	id.Subject = s.schemas().KeySubject(named)
	if s.principal == nil || !s.principal.MayDecrypt(named) || !s.principal.MayDecrypt(id.Subject) {
		return dek, httpd.Errorf(registry.CodeForbidden, "This needs the decrypt right on %q.", id.Subject)
	}
	found, err := s.findDEK(ctx, id, deleted)
	if err != nil {
		return dek, err
	}
	if !found.kek.Shared {
		return dek, httpd.Errorf(registry.CodeForbidden, "KEK %q is not shared with the registry, so only clients can decrypt with it.", id.KEK)
	}
	dek = found.deks[0]
	dek.Plain, err = s.unwrap(ctx, found.kek, dek.Wrapped)
	if err == nil {
		auth.Audit(s.config.Logger, keyReleased, s.principal.Name, "request", "decrypting records", "key", dek.String())
	}
	return dek, err
}

var errReadOnly = errors.New("the server does not encrypt records")

func (source) CreateKEK(context.Context, keyset.KEK) (keyset.KEK, error) {
	return keyset.KEK{}, errReadOnly
}

func (source) CreateDEK(context.Context, keyset.DEK) (keyset.DEK, error) {
	return keyset.DEK{}, errReadOnly
}
