// Package encryption runs the rules ENCRYPT and ENCRYPT_PAYLOAD, with the bytes
// of Confluent's Java client, on keys from any [Source]. Package
// serde/rules/encrypt is its public face.
package encryption

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/serde/rules"
	"github.com/kanon/kanon/serde/rules/kms"
)

// Executors returns the executors of both rule types.
func Executors(source Source, drivers ...kms.Driver) []rules.Executor {
	return []rules.Executor{&executor{keyset.FieldRule, source, drivers}, &executor{keyset.PayloadRule, source, drivers}}
}

type executor struct {
	ruleType string
	source   Source
	drivers  []kms.Driver
}

func (e *executor) Type() string { return e.ruleType }

func (e *executor) Compile(c *rules.Context) (rules.Func, error) {
	if c.Mode != rules.Write && c.Mode != rules.Read {
		return nil, fmt.Errorf("a rule of type %s cannot be a migration rule", e.ruleType)
	}
	ring, err := newKeyring(c, e.source, e.drivers)
	switch {
	case err != nil:
		return nil, err
	case e.ruleType == keyset.FieldRule:
		return c.Fields(ring.field)
	default:
		return ring.payload, nil
	}
}

// errPassThrough stands for the key of a reader that was told to leave the
// ciphertext of KEKs that are not shared as it is.
var errPassThrough = errors.New("the ciphertext is passed through")

func (r *keyring) payload(ctx context.Context, body []byte) ([]byte, error) {
	if r.writing {
		return r.encrypt(ctx, make([]byte, 0, len(body)+maxOverhead), body)
	}
	plain, err := r.decrypt(ctx, make([]byte, 0, len(body)), body)
	if errors.Is(err, errPassThrough) {
		return body, nil
	}
	return plain, err
}

func (r *keyring) field(ctx context.Context, field *rules.Field, value any) (any, error) {
	switch {
	case field.Type == rules.String:
		return r.text(ctx, value.(string))
	case field.Type == rules.Bytes:
		return r.payload(ctx, value.([]byte))
	case field.InUnion || !r.writing:
		return value, nil
	default:
		return nil, fmt.Errorf("only strings and bytes can be encrypted, and %s has the type %s", field.FullName, field.Type)
	}
}

// scratch holds the two buffers between which a string is converted.
type scratch struct{ a, b []byte }

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// text is payload for a string, whose ciphertext is in base64.
func (r *keyring) text(ctx context.Context, value string) (result string, err error) {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	s.a = append(s.a[:0], value...)
	if r.writing {
		s.b, err = r.encrypt(ctx, s.b[:0], s.a)
		s.a = base64.StdEncoding.AppendEncode(s.a[:0], s.b)
		return string(s.a), err
	}
	s.b, err = base64.StdEncoding.AppendDecode(s.b[:0], s.a)
	if err != nil {
		return "", errors.New("the value is not base64, so it was not encrypted by this rule")
	}
	s.a, err = r.decrypt(ctx, s.a[:0], s.b)
	if errors.Is(err, errPassThrough) {
		return value, nil
	}
	return string(s.a), err
}

const (
	// versionHeader is the length of the zero byte and the key's version that go
	// before the ciphertext of a rule whose keys expire.
	versionHeader = 5
	// maxOverhead adds the nonce and the tag of GCM.
	maxOverhead = versionHeader + 12 + 16
)

func (r *keyring) encrypt(ctx context.Context, dst, plain []byte) ([]byte, error) {
	version := 1
	if r.rotates() {
		version = keyset.Latest
	}
	key, err := r.key(ctx, version)
	if err != nil {
		return nil, err
	}
	if r.rotates() {
		dst = binary.BigEndian.AppendUint32(append(dst, 0), uint32(key.id.Version))
	}
	return key.seal(dst, plain)
}

// decrypt may try the keys of two subjects. The wrong one cannot succeed, as every
// algorithm authenticates.
func (r *keyring) decrypt(ctx context.Context, dst, sealed []byte) ([]byte, error) {
	plain, err := r.open(ctx, dst, sealed)
	if err == nil || r.topics == nil || errors.Is(err, errPassThrough) {
		return plain, err
	}
	plain, second := r.topics.open(ctx, dst, sealed)
	if second != nil {
		return nil, fmt.Errorf("%w; and under the topic's own subject, %w", err, second)
	}
	return plain, nil
}

func (r *keyring) open(ctx context.Context, dst, sealed []byte) ([]byte, error) {
	version := uint32(1)
	if r.rotates() {
		version = 0
		if len(sealed) >= versionHeader && sealed[0] == 0 {
			version, sealed = binary.BigEndian.Uint32(sealed[1:]), sealed[versionHeader:]
		}
	}
	if version == 0 || version > math.MaxInt32 {
		return nil, fmt.Errorf("the value does not start with a key version, as it must under a rule with %s", keyset.ParamExpiryDays)
	}
	key, err := r.key(ctx, int(version))
	if guard, guarded := r.source.(Guard); guarded && err == nil {
		err = guard.Permit(ctx, key.id.Subject)
	}
	if err != nil {
		return nil, err
	}
	plain, err := key.open(dst, sealed)
	if err != nil {
		return nil, fmt.Errorf("the value is damaged, or was not encrypted with %s", key.id)
	}
	return plain, nil
}
