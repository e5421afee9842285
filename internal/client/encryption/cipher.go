package encryption

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/tink-crypto/tink-go/v2/daead/subtle"

	"github.com/kanon/kanon/internal/client/keyset"
)

// materialHeaders start the key material of each algorithm. Key material is a
// Tink key in Protobuf's encoding: the tag of its one field, the length of the
// bare key, and then that key.
var materialHeaders = map[keyset.Algorithm][]byte{
	keyset.AES128GCM: {0x1A, 16},
	keyset.AES256GCM: {0x1A, 32},
	keyset.AES256SIV: {0x12, 64},
}

// NewMaterial returns a fresh data key.
func NewMaterial(algorithm keyset.Algorithm) []byte {
	header := materialHeaders[algorithm]
	key := make([]byte, header[1])
	_, _ = rand.Read(key) // It never fails.
	return slices.Concat(header, key)
}

// sealer encrypts with one data key and no associated data. Both methods append
// to dst, which must not overlap their input.
type sealer interface {
	seal(dst, plain []byte) ([]byte, error)
	open(dst, sealed []byte) ([]byte, error)
}

func newSealer(algorithm keyset.Algorithm, material []byte) (sealer, error) {
	header := materialHeaders[algorithm]
	key, found := bytes.CutPrefix(material, header)
	if !found || len(key) != int(header[1]) {
		return nil, fmt.Errorf("the key material is not a key for %s", algorithm)
	}
	if algorithm == keyset.AES256SIV {
		deterministic, err := subtle.NewAESSIV(key)
		return siv{deterministic}, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return gcm{aead}, err
}

type gcm struct{ aead cipher.AEAD }

func (g gcm) seal(dst, plain []byte) ([]byte, error)  { return g.aead.Seal(dst, nil, plain, nil), nil }
func (g gcm) open(dst, sealed []byte) ([]byte, error) { return g.aead.Open(dst, nil, sealed, nil) }

type siv struct{ aead *subtle.AESSIV }

func (s siv) seal(dst, plain []byte) ([]byte, error) {
	sealed, err := s.aead.EncryptDeterministically(plain, nil)
	return append(dst, sealed...), err
}

func (s siv) open(dst, sealed []byte) ([]byte, error) {
	plain, err := s.aead.DecryptDeterministically(sealed, nil)
	return append(dst, plain...), err
}
