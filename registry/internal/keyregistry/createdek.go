package keyregistry

import (
	"cmp"
	"time"

	"github.com/kanon/kanon/internal/client/encryption"
	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
)

// creation is a request to create a data key, or to wrap one anew.
type creation struct {
	dek    keyset.DEK
	rewrap bool
	// kek and held are what the registry had before the KMS was called. held is
	// the zero value if there was no such data key.
	kek  keyset.KEK
	held keyset.DEK
}

func createDEK(c *call) (any, error) {
	request, err := c.parseCreation()
	if err != nil {
		return nil, err
	}
	// A first look answers most refusals without a call of the KMS, which must
	// not hold up other writes and so comes before the decision.
	request, err = freshest(c.Context(), c.Registry, request.against)
	if err != nil {
		return nil, err
	}
	plain, err := c.completeMaterial(&request)
	if err != nil {
		return nil, err
	}
	dek := request.dek
	dek.Timestamp = cmp.Or(request.held.Timestamp, time.Now().UnixMilli())
	err = c.write(func(keys *keyset.Set) ([]keyset.Record, error) {
		now, err := request.against(keys)
		_, count := keys.Counts()
		switch {
		case err != nil:
			return nil, err
		case now.held.Wrapped != request.held.Wrapped || now.kek.KMSKeyID != request.kek.KMSKeyID || now.kek.Shared != request.kek.Shared:
			return nil, httpd.Errorf(keyset.CodeExists, "Another request has just changed %s, or its KEK.", dek.DEKID)
		case now.held.Wrapped == "":
			err = c.requireRoom(count+1, "data keys")
		}
		return []keyset.Record{dek.Record()}, err
	}, "key", dek.String(), "rewrap", request.rewrap)
	if err != nil {
		return nil, err
	}
	if plain != nil && c.Principal.MayDecrypt(dek.Subject) {
		return c.release(dek, plain), nil
	}
	return dek, nil
}

func (c *call) parseCreation() (request creation, err error) {
	var body struct {
		Subject, Algorithm string
		Version            *int32
		Wrapped            string `json:"encryptedKeyMaterial"`
		Deleted            bool
	}
	if err := c.DecodeBody(&body); err != nil {
		return request, err
	}
	request.rewrap = c.Flag("rewrap")
	// A wrong rewrap destroys a key as surely as deleting it for good.
	right := registry.Register
	if request.rewrap {
		right = registry.Admin
	}
	id := keyset.DEKID{KEK: c.Var("kek"), Version: 1}
	if id.Subject, err = c.subject(right, cmp.Or(c.Var("subject"), body.Subject)); err != nil {
		return request, err
	}
	if id.Algorithm, err = keyset.ParseAlgorithm(body.Algorithm); err != nil {
		return request, invalid("algorithm", err)
	}
	if body.Version != nil {
		id.Version = int(*body.Version)
	}
	if id.Version < 1 {
		return request, httpd.Errorf(registry.CodeInvalidVersion, "The version of a data key is a number from 1, not %d.", id.Version)
	}
	request.dek = keyset.DEK{DEKID: id, Wrapped: body.Wrapped, Deleted: body.Deleted}
	return request, nil
}

// against returns the request with what the registry has, or its refusal.
func (r creation) against(keys *keyset.Set) (_ creation, err error) {
	if r.kek, err = kekIn(keys, r.dek.KEK, r.dek.Deleted); err != nil {
		return r, err
	}
	held, found := keys.DEK(r.dek.DEKID)
	r.held = held
	// Creating the same key again undoes its soft delete.
	undeletes := held.Wrapped == r.dek.Wrapped && held.Deleted != r.dek.Deleted
	if found && !r.rewrap && !undeletes {
		return r, exists(keyset.Name{DEK: held.DEKID}, held.Deleted)
	}
	return r, nil
}

// completeMaterial has the KMS of a shared KEK make, wrap or check the request's
// key. It returns the plain key if it came to know it.
func (c *call) completeMaterial(r *creation) (plain []byte, err error) {
	ctx, given := c.Context(), r.dek.Wrapped != ""
	switch {
	case !r.kek.Shared && !given:
		return nil, invalid("encryptedKeyMaterial", "it is missing, and the KEK is not shared with the registry")
	case !r.kek.Shared:
		return nil, nil
	case given:
		// A wrapped key is not bound to its subject. Whoever could store one here
		// could have the registry unwrap the key of any other subject.
		if err := c.requireAdmin(); err != nil {
			return nil, err
		}
		if mode, _, _ := c.schemas().EffectiveMode(r.dek.Subject); mode == registry.Import {
			return nil, nil
		}
		return c.unwrap(ctx, r.kek, r.dek.Wrapped)
	case r.held.Wrapped != "":
		plain, err = c.unwrap(ctx, r.kek, r.held.Wrapped)
		if err != nil {
			return nil, err
		}
	default:
		plain = encryption.NewMaterial(r.dek.Algorithm)
	}
	r.dek.Wrapped, err = c.wrap(ctx, r.kek, plain)
	return plain, err
}
