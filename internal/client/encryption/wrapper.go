package encryption

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/serde/rules"
	"github.com/kanon/kanon/serde/rules/kms"
)

// kmsTimeout bounds one operation with one KMS key, signing in included.
const kmsTimeout = 20 * time.Second

// Wrapper wraps and unwraps data keys with the KMS key that a KEK names.
type Wrapper struct {
	Drivers []kms.Driver
	// Settings are the program's own. A KEK's kmsProps go before them, except that
	// "ssl." settings, which name files, are never taken from a registry.
	Settings map[string]string
}

// Wrap returns a data key as the registry stores it. It first proves that the
// result can be unwrapped, since records will soon depend on that.
func (w Wrapper) Wrap(ctx context.Context, kek keyset.KEK, plain []byte) (string, error) {
	wrapped, err := w.withEachKey(ctx, kek, kms.Driver.Wrap, plain)
	if err != nil {
		return "", err
	}
	again, err := w.withEachKey(ctx, kek, kms.Driver.Unwrap, wrapped)
	if err == nil && !bytes.Equal(again, plain) {
		err = errors.New("the KMS unwraps another key than it was given to wrap")
	}
	return base64.StdEncoding.EncodeToString(wrapped), err
}

// Unwrap is the inverse of Wrap.
func (w Wrapper) Unwrap(ctx context.Context, kek keyset.KEK, stored string) ([]byte, error) {
	wrapped, err := base64.StdEncoding.DecodeString(stored)
	if err != nil {
		return nil, fmt.Errorf("the stored key material is not base64: %w", err)
	}
	return w.withEachKey(ctx, kek, kms.Driver.Unwrap, wrapped)
}

type operation func(kms.Driver, context.Context, kms.Key, []byte) ([]byte, error)

// withEachKey tries the KEK's own KMS key and then its alternates, until one
// works. If none does, the error has every failure.
func (w Wrapper) withEachKey(ctx context.Context, kek keyset.KEK, run operation, input []byte) ([]byte, error) {
	i := slices.IndexFunc(w.Drivers, func(d kms.Driver) bool { return strings.EqualFold(d.Type(), kek.KMSType) })
	if i < 0 {
		return nil, fmt.Errorf("%w: there is no driver for the KMS type %q", rules.ErrUnsupported, kek.KMSType)
	}
	settings := map[string]string{}
	maps.Copy(settings, w.Settings)
	for name, value := range kek.KMSProps {
		if !strings.HasPrefix(name, "ssl.") {
			settings[name] = value
		}
	}

	var failures []error
	for id := range strings.SplitSeq(kek.KMSKeyID+","+settings[keyset.AlternateKeyIDs], ",") {
		key := kms.Key{ID: strings.TrimSpace(id), Settings: settings}
		if key.ID == "" {
			continue
		}
		attempt, cancel := context.WithTimeout(ctx, kmsTimeout)
		output, err := run(w.Drivers[i], attempt, key, input)
		cancel()
		if err == nil {
			return output, nil
		}
		failures = append(failures, fmt.Errorf("%s key %s: %w", kek.KMSType, key.ID, err))
	}
	if len(failures) == 0 {
		return nil, fmt.Errorf("KEK %q names no KMS key", kek.Name)
	}
	return nil, errors.Join(failures...)
}
