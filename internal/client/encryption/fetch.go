package encryption

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/rules"
	"github.com/kanon/kanon/serde/rules/kms"
)

// fetch gets a version of the data key from the registry, and unwraps it. A
// writer creates what is missing, and a reader also accepts soft-deleted keys.
func (r *keyring) fetch(ctx context.Context, version int) (*dataKey, error) {
	kek, err := r.fetchKEK(ctx)
	if err != nil {
		return nil, err
	}
	if r.passThrough && !kek.Shared {
		return nil, errPassThrough
	}
	id := r.id
	id.Version = version
	dek, err := r.fetchDEK(ctx, kek, id)
	if err != nil {
		return nil, err
	}
	if dek.Plain == nil {
		dek.Plain, err = r.wrapper.Unwrap(ctx, kek, dek.Wrapped)
	}
	if err != nil && kek.Shared {
		return nil, mark(serde.ErrUnauthorized, fmt.Errorf("the registry withheld %s, as it does without the decrypt right, and the KMS did not unwrap it: %w", dek.DEKID, err))
	}
	if err != nil {
		return nil, kmsFailure(fmt.Errorf("unwrapping %s: %w", dek.DEKID, err))
	}
	cipher, err := newSealer(id.Algorithm, dek.Plain)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dek.DEKID, err)
	}
	return &dataKey{cipher, dek.DEKID, version, r.renewalTime(dek)}, nil
}

func (r *keyring) fetchKEK(ctx context.Context) (keyset.KEK, error) {
	named := r.kek
	kek, err := r.source.KEK(ctx, named.Name, !r.writing)
	if errors.Is(err, errNoKey) && r.writing {
		if named.KMSType == "" || named.KMSKeyID == "" {
			return kek, fmt.Errorf("KEK %q does not exist, and the rule lacks the %s and %s to create it", named.Name, keyset.ParamKMSType, keyset.ParamKMSKeyID)
		}
		kek, err = r.source.CreateKEK(ctx, named)
		if errors.Is(err, errConflict) {
			conflict := err
			kek, err = r.source.KEK(ctx, named.Name, false)
			err = lostRace(conflict, err)
		}
	}
	switch {
	case err != nil:
		return kek, fmt.Errorf("getting KEK %q: %w", named.Name, err)
	case named.KMSType != "" && named.KMSType != kek.KMSType:
		return kek, fmt.Errorf("KEK %q has the KMS type %q, but the rule names %q", named.Name, kek.KMSType, named.KMSType)
	case named.KMSKeyID != "" && named.KMSKeyID != kek.KMSKeyID:
		return kek, fmt.Errorf("KEK %q has the KMS key %q, but the rule names %q", named.Name, kek.KMSKeyID, named.KMSKeyID)
	}
	return kek, nil
}

func (r *keyring) fetchDEK(ctx context.Context, kek keyset.KEK, id keyset.DEKID) (keyset.DEK, error) {
	dek, err := r.source.DEK(ctx, id, !r.writing)
	switch {
	case r.writing && errors.Is(err, errNoKey):
		return r.createDEK(ctx, kek, id, 1)
	case err != nil:
		return dek, fmt.Errorf("getting %s: %w", id, err)
	case r.writing && r.rotates() && time.Until(r.expiry(dek)) <= 0:
		// As in Confluent's clients, a failed rotation does not stop the writer.
		if next, err := r.createDEK(ctx, kek, id, dek.Version+1); err == nil {
			return next, nil
		}
	}
	return dek, nil
}

// createDEK stores a new version of a data key. If another writer was quicker,
// it returns what the registry now has for asked.
func (r *keyring) createDEK(ctx context.Context, kek keyset.KEK, asked keyset.DEKID, version int) (dek keyset.DEK, err error) {
	fresh := keyset.DEK{DEKID: asked}
	fresh.Version = version
	if !kek.Shared {
		fresh.Plain = NewMaterial(asked.Algorithm)
		fresh.Wrapped, err = r.wrapper.Wrap(ctx, kek, fresh.Plain)
		if err != nil {
			return dek, kmsFailure(fmt.Errorf("wrapping %s: %w", fresh.DEKID, err))
		}
	}
	dek, err = r.source.CreateDEK(ctx, keyset.DEK{DEKID: fresh.DEKID, Wrapped: fresh.Wrapped})
	if errors.Is(err, errConflict) {
		conflict := err
		dek, err = r.source.DEK(ctx, asked, false)
		err = lostRace(conflict, err)
	}
	if err != nil {
		return dek, fmt.Errorf("creating %s: %w", fresh.DEKID, err)
	}
	if dek.Plain == nil && dek.Wrapped == fresh.Wrapped {
		dek.Plain = fresh.Plain
	}
	return dek, nil
}

// lostRace explains the failure to fetch a key whose creation met a conflict.
// If there is no such key, the conflict was with a deleted key or with a limit.
func lostRace(conflict, err error) error {
	if errors.Is(err, errNoKey) {
		return conflict
	}
	return err
}

// kmsFailure marks an error of a KMS as no fault of the record.
func kmsFailure(err error) error {
	switch {
	case errors.Is(err, rules.ErrUnsupported):
		return err
	case errors.Is(err, kms.ErrDenied):
		return mark(serde.ErrUnauthorized, err)
	default:
		return unavailable(err)
	}
}
