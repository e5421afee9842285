// Package kms is the seam between encryption and a key management service
// (KMS). The KMS holds a key-encryption key and never gives it out. It only
// wraps, that is encrypts, and unwraps the data keys that encrypt records.
//
// Each driver is a package of its own below this one, so that a program
// compiles only the SDKs that it uses.
package kms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
)

// Driver reaches one kind of KMS. It is called about once for each data key,
// never for each record, and must be safe for concurrent use.
type Driver interface {
	// Type is the kmsType of the keys that it serves, such as "aws-kms".
	Type() string
	// Wrap encrypts a data key.
	Wrap(ctx context.Context, key Key, plain []byte) ([]byte, error)
	// Unwrap decrypts what Wrap returned.
	Unwrap(ctx context.Context, key Key, wrapped []byte) ([]byte, error)
}

// Key names a key in a KMS.
type Key struct {
	// ID is the kmsKeyId, such as an ARN or a URL.
	ID string
	// Settings hold credentials and options under Confluent's names.
	Settings map[string]string
}

// Setting returns a setting, or else the value of an environment variable.
func (k Key) Setting(name, variable string) string {
	return cmp.Or(k.Settings[name], os.Getenv(variable))
}

// ErrDenied is wrapped by a driver's error if the KMS refused the credentials
// or the use of the key, so that trying again will not help.
var ErrDenied = errors.New("access denied")

// Refusal returns err, which a KMS gave with an HTTP status, wrapping
// [ErrDenied] as well if that is what the status means.
func Refusal(status int, err error) error {
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		return fmt.Errorf("%w: %w", ErrDenied, err)
	}
	return err
}
