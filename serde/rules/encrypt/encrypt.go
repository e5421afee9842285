// Package encrypt runs the rules ENCRYPT, which encrypts tagged string and bytes
// fields, and ENCRYPT_PAYLOAD, which encrypts the whole body of a record. Its
// records and keys are those of Confluent's clients.
package encrypt

import (
	"github.com/kanon/kanon/internal/client/encryption"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/rules"
	"github.com/kanon/kanon/serde/rules/kms"
)

// New returns the executors of both rule types. They get their data keys from
// the key registry at the client's URLs, with its credentials and retries, and
// unwrap them with the driver for the KMS type of the rule's key-encryption
// key. If that key is shared with the registry, no driver is needed.
//
// A key is fetched once and then kept. While the registry or the KMS is away, a
// record that needs a key that is not here fails with [serde.ErrUnavailable]. If
// either refuses the key, it fails with [serde.ErrUnauthorized].
func New(client *serde.Client, drivers ...kms.Driver) []rules.Executor {
	return encryption.Executors(encryption.Remote(client), drivers...)
}
