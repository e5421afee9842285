// Package localkms is the driver for the KMS type "local-kms", which derives
// its key from a secret that every producer and consumer is given. It suits
// development and tests.
package localkms

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/kanon/kanon/serde/rules/kms"
)

// Driver takes its secret from the setting "secret", or else from the
// environment variable LOCAL_SECRET. The key ID plays no part.
type Driver struct{}

// Type returns "local-kms".
func (Driver) Type() string { return "local-kms" }

// Wrap implements [kms.Driver].
func (Driver) Wrap(_ context.Context, key kms.Key, plain []byte) ([]byte, error) {
	aead, err := derive(key)
	if err != nil {
		return nil, err
	}
	return aead.Seal(nil, nil, plain, nil), nil
}

// Unwrap implements [kms.Driver].
func (Driver) Unwrap(_ context.Context, key kms.Key, wrapped []byte) ([]byte, error) {
	aead, err := derive(key)
	if err != nil {
		return nil, err
	}
	plain, err := aead.Open(nil, nil, wrapped, nil)
	if err != nil {
		return nil, fmt.Errorf("%w: the data key was wrapped with another secret", kms.ErrDenied)
	}
	return plain, nil
}

func derive(key kms.Key) (cipher.AEAD, error) {
	secret := key.Setting("secret", "LOCAL_SECRET")
	if secret == "" {
		return nil, errors.New(`there is no secret; give the setting "secret" or set LOCAL_SECRET`)
	}
	derived, err := hkdf.Key(sha256.New, []byte(secret), nil, "", 16)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(derived)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
