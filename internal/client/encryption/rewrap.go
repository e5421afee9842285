package encryption

import (
	"context"
	"fmt"

	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/internal/client/remote"
)

// Rewrap wraps every data key under a KEK with the present version of its KMS
// key, so that older versions can be retired. The data keys themselves stay the
// same, and so do the records. It returns how many it has done.
func (w Wrapper) Rewrap(ctx context.Context, client *remote.Client, name string) (int, error) {
	kek, err := client.KEK(ctx, name, true)
	if err != nil {
		return 0, err
	}
	deks, err := client.DEKs(ctx, name)
	if err != nil {
		return 0, err
	}
	for done, dek := range deks {
		dek.Wrapped, err = w.wrapAnew(ctx, kek, dek.Wrapped)
		if err == nil {
			_, err = client.CreateDEK(ctx, dek, true)
		}
		if err != nil {
			return done, fmt.Errorf("stopped after %d of %d data keys, at %s: %w", done, len(deks), dek.DEKID, err)
		}
	}
	return len(deks), nil
}

// wrapAnew returns "" under a shared KEK, which leaves the work to the registry.
func (w Wrapper) wrapAnew(ctx context.Context, kek keyset.KEK, stored string) (string, error) {
	if kek.Shared {
		return "", nil
	}
	plain, err := w.Unwrap(ctx, kek, stored)
	if err != nil {
		return "", err
	}
	return w.Wrap(ctx, kek, plain)
}
