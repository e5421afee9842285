package keyregistry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/client/encryption"
	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/registry/internal/httpd"
	"github.com/kanon/kanon/serde/rules"
	"github.com/kanon/kanon/serde/rules/kms"
)

// restricted is a driver that uses only the KMS keys that the operator allowed.
// Key IDs come from callers, and the server would otherwise send its credentials
// to any address that one of them names.
type restricted struct {
	driver   kms.Driver
	prefixes []string
}

// Restrict returns drivers that use only the allowed KMS keys, which are given
// in the form TYPE://PREFIX.
func Restrict(drivers []kms.Driver, allowed []string) ([]kms.Driver, error) {
	prefixes := map[string][]string{}
	for _, entry := range allowed {
		kmsType, prefix, found := strings.Cut(entry, "://")
		if !found || !slices.ContainsFunc(drivers, func(d kms.Driver) bool { return d.Type() == kmsType }) {
			return nil, fmt.Errorf("the allowed KMS %q does not start with the type of a driver and ://, as hcvault://https://vault:8200/transit/ does", entry)
		}
		prefixes[kmsType] = append(prefixes[kmsType], prefix)
	}
	var result []kms.Driver
	for _, driver := range drivers {
		result = append(result, restricted{driver, prefixes[driver.Type()]})
	}
	return result, nil
}

func (r restricted) Type() string { return r.driver.Type() }

func (r restricted) Wrap(ctx context.Context, key kms.Key, plain []byte) ([]byte, error) {
	if err := r.require(key.ID); err != nil {
		return nil, err
	}
	return r.driver.Wrap(ctx, key, plain)
}

func (r restricted) Unwrap(ctx context.Context, key kms.Key, wrapped []byte) ([]byte, error) {
	if err := r.require(key.ID); err != nil {
		return nil, err
	}
	return r.driver.Unwrap(ctx, key, wrapped)
}

func (r restricted) require(id string) error {
	if slices.ContainsFunc(r.prefixes, func(prefix string) bool { return covers(prefix, id) }) {
		return nil
	}
	return fmt.Errorf("%w: the registry's operator has not allowed it to use this key (kms-allow)", kms.ErrDenied)
}

// covers reports whether a key ID is the prefix or lies below it. The prefix
// must end at a separator, so that a host does not cover a longer name, and the
// rest may hold nothing by which a URL leads elsewhere.
func covers(prefix, id string) bool {
	rest, found := strings.CutPrefix(id, prefix)
	switch {
	case !found || strings.ContainsAny(rest, `@%\?#`) || slices.Contains(strings.Split(rest, "/"), ".."):
		return false
	case prefix == "" || rest == "":
		return true
	default:
		return strings.HasSuffix(prefix, "/") || strings.HasSuffix(prefix, ":") || rest[0] == '/'
	}
}

// unwrap has the KMS of a shared KEK unwrap a data key.
func (r *Registry) unwrap(ctx context.Context, kek keyset.KEK, wrapped string) ([]byte, error) {
	plain, err := r.wrapper.Unwrap(ctx, kek, wrapped)
	return plain, kmsRefusal(kek, err)
}

// wrap has the KMS of a shared KEK wrap a data key.
func (r *Registry) wrap(ctx context.Context, kek keyset.KEK, plain []byte) (string, error) {
	wrapped, err := r.wrapper.Wrap(ctx, kek, plain)
	return wrapped, kmsRefusal(kek, err)
}

// tryKMS fails unless the KMS of a KEK can be used.
func (r *Registry) tryKMS(ctx context.Context, kek keyset.KEK) error {
	_, err := r.wrap(ctx, kek, encryption.NewMaterial(keyset.AES256GCM))
	return err
}

func kmsRefusal(kek keyset.KEK, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, rules.ErrUnsupported):
		return httpd.Errorf(keyset.CodeKMSDenied, "The registry cannot use KEK %q: it has no driver for the KMS type %q.", kek.Name, kek.KMSType)
	case errors.Is(err, kms.ErrDenied):
		return httpd.Errorf(keyset.CodeKMSDenied, "The registry may not use KEK %q: %v.", kek.Name, err)
	default:
		return httpd.Errorf(keyset.CodeKMSFailed, "The registry could not use KEK %q: %v.", kek.Name, err)
	}
}
