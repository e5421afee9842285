// Package keyset describes the contents of a key registry: key-encryption keys
// (KEKs), which live in a KMS, and the data keys (DEKs) that they wrap. It knows
// their JSON form in the API and their records in the keys topic. The server,
// the executors and the tools that copy keys all share it.
package keyset

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// DefaultTopic is the topic in which Confluent's registry keeps its keys.
const DefaultTopic = "_dek_registry_keys"

// Latest stands for the highest version of a data key.
const Latest = -1

// The key registry's own error_code values. The first three digits are the HTTP status.
const (
	CodeKMSDenied      = 40370
	CodeNotFound       = 40470
	CodeNotSoftDeleted = 40471
	CodeKEKDeleted     = 40472
	CodeExists         = 40971
	CodeTooMany        = 40972
	CodeInvalid        = 42271
	CodeHasDEKs        = 42272
	CodeKMSFailed      = 50070
)

// The parameters of an encryption rule.
const (
	ParamKEKName    = "encrypt.kek.name"
	ParamKMSType    = "encrypt.kms.type"
	ParamKMSKeyID   = "encrypt.kms.key.id"
	ParamAlgorithm  = "encrypt.dek.algorithm"
	ParamExpiryDays = "encrypt.dek.expiry.days"
)

// AlternateKeyIDs is the setting that lists KMS keys to try after a KEK's own.
const AlternateKeyIDs = "encrypt.alternate.kms.key.ids"

// KEK names a key in a KMS.
type KEK struct {
	Name     string            `json:"name"`
	KMSType  string            `json:"kmsType"`
	KMSKeyID string            `json:"kmsKeyId"`
	KMSProps map[string]string `json:"kmsProps"`
	Doc      string            `json:"doc,omitempty"`
	// Shared says that the registry calls the KMS, so that clients need not.
	Shared bool `json:"shared"`
	// Timestamp is in milliseconds.
	Timestamp int64 `json:"ts,omitempty"`
	Deleted   bool  `json:"deleted,omitempty"`
}

// Redacted returns the KEK without the kmsProps that could be credentials. It
// keeps the two by which every client must wrap and unwrap data keys.
func (k KEK) Redacted() KEK {
	public := map[string]string{}
	for _, name := range []string{AlternateKeyIDs, "encrypt.azure.key.version.save"} {
		if value, ok := k.KMSProps[name]; ok {
			public[name] = value
		}
	}
	k.KMSProps = public
	return k
}

// Algorithm is the cipher for which a data key was made.
type Algorithm string

// The algorithms.
const (
	AES128GCM Algorithm = "AES128_GCM"
	AES256GCM Algorithm = "AES256_GCM"
	AES256SIV Algorithm = "AES256_SIV"
)

// Algorithms lists them all.
var Algorithms = []Algorithm{AES128GCM, AES256GCM, AES256SIV}

// ParseAlgorithm takes "" for the default.
func ParseAlgorithm(name string) (Algorithm, error) {
	algorithm := cmp.Or(Algorithm(name), AES256GCM)
	if !slices.Contains(Algorithms, algorithm) {
		return "", fmt.Errorf("the algorithm must be AES256_GCM, AES128_GCM or AES256_SIV, not %q", name)
	}
	return algorithm, nil
}

// DEKID identifies a data key.
type DEKID struct {
	KEK       string    `json:"kekName"`
	Subject   string    `json:"subject"`
	Version   int       `json:"version"`
	Algorithm Algorithm `json:"algorithm"`
}

func (id DEKID) String() string {
	key := fmt.Sprintf("the %s data key of subject %q under KEK %q", id.Algorithm, id.Subject, id.KEK)
	if id.Version < 1 {
		return key
	}
	return fmt.Sprintf("version %d of %s", id.Version, key)
}

// Compare orders data keys by KEK, subject, algorithm and version.
func (id DEKID) Compare(other DEKID) int {
	return cmp.Or(strings.Compare(id.KEK, other.KEK), strings.Compare(id.Subject, other.Subject),
		cmp.Compare(id.Algorithm, other.Algorithm), cmp.Compare(id.Version, other.Version))
}

// DEK is a data key.
type DEK struct {
	DEKID
	// Wrapped is the KMS's encryption of the key, in base64. It is kept as text so
	// that a registry serves exactly what it was given.
	Wrapped string `json:"encryptedKeyMaterial,omitempty"`
	// Plain is the key itself. It is never stored, and is set only in a registry's
	// answer about a shared KEK.
	Plain []byte `json:"keyMaterial,omitempty"`
	// Timestamp, in milliseconds, is the time from which the key's expiry is counted.
	Timestamp int64 `json:"ts,omitempty"`
	Deleted   bool  `json:"deleted,omitempty"`
}

// List holds keys in the form in which Kanon's own routes move them.
type List struct {
	KEKs []KEK `json:"keks"`
	DEKs []DEK `json:"deks"`
}

// Len counts the keys of both kinds.
func (l List) Len() int { return len(l.KEKs) + len(l.DEKs) }

const maxNameLength = 256

// CheckName fails for a name that no KEK may have.
func CheckName(name string) error {
	first, _ := utf8.DecodeRuneInString(name)
	if first != '_' && !unicode.IsLetter(first) || NameFrom(name) != name || utf8.RuneCountInString(name) > maxNameLength {
		return fmt.Errorf("a KEK's name has 1 to %d letters, digits, _ or -, and starts with a letter or _; %.300q does not", maxNameLength, name)
	}
	return nil
}

// NameFrom puts a hyphen for each character of text that a KEK's name cannot have.
func NameFrom(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' {
			return r
		}
		return '-'
	}, text)
}

// Loss names the records that only some versions of one data key can decrypt.
func Loss(versions []DEK) string {
	numbers, since := make([]string, len(versions)), versions[0].Timestamp
	for i, dek := range versions {
		numbers[i], since = strconv.Itoa(dek.Version), min(since, dek.Timestamp)
	}
	key := versions[0].DEKID
	key.Version = 0
	return fmt.Sprintf("every record encrypted since %s with version %s of %s",
		time.UnixMilli(since).UTC().Format(time.RFC3339), strings.Join(numbers, " or "), key)
}
