// Package gcpkms is the driver for the KMS type "gcp-kms": Google Cloud KMS.
//
// Google's library finds the credentials and gets the tokens. The two calls go
// to the REST API directly, because the generated clients would add gRPC and
// OpenTelemetry to every program that uses them.
package gcpkms

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"golang.org/x/oauth2/jwt"

	"github.com/kanon/kanon/serde/rules/kms"
)

const (
	scope = "https://www.googleapis.com/auth/cloudkms"
	// maxAnswerBytes is far more than a wrapped key takes.
	maxAnswerBytes = 1 << 20
)

var (
	keyName    = regexp.MustCompile(`^projects/[\w.:-]+/locations/[\w-]+/keyRings/[\w-]+/cryptoKeys/[\w-]+$`)
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Driver serves key IDs of the form
// "projects/P/locations/L/keyRings/R/cryptoKeys/K".
//
// It signs in as the service account that the settings "client.email",
// "private.key" and "private.key.id" describe, or without them with the
// application default credentials.
type Driver struct {
	// Endpoint replaces https://cloudkms.googleapis.com.
	Endpoint string
	// TokenURL replaces Google's token endpoint for an account in the settings.
	TokenURL string
}

// Type returns "gcp-kms".
func (Driver) Type() string { return "gcp-kms" }

// message has the fields of both requests and both answers. The checksums
// guard against a key that is damaged on its way and then stored for good.
type message struct {
	Plaintext        []byte `json:"plaintext,omitempty"`
	PlaintextCRC32C  uint32 `json:"plaintextCrc32c,omitempty,string"`
	Ciphertext       []byte `json:"ciphertext,omitempty"`
	CiphertextCRC32C uint32 `json:"ciphertextCrc32c,omitempty,string"`
}

// Wrap implements [kms.Driver].
func (d Driver) Wrap(ctx context.Context, key kms.Key, plain []byte) ([]byte, error) {
	answer, err := d.call(ctx, key, "encrypt", message{Plaintext: plain, PlaintextCRC32C: crc32.Checksum(plain, castagnoli)})
	if err != nil {
		return nil, err
	}
	return verified(answer.Ciphertext, answer.CiphertextCRC32C)
}

// Unwrap implements [kms.Driver].
func (d Driver) Unwrap(ctx context.Context, key kms.Key, wrapped []byte) ([]byte, error) {
	answer, err := d.call(ctx, key, "decrypt", message{Ciphertext: wrapped, CiphertextCRC32C: crc32.Checksum(wrapped, castagnoli)})
	if err != nil {
		return nil, err
	}
	return verified(answer.Plaintext, answer.PlaintextCRC32C)
}

func verified(data []byte, checksum uint32) ([]byte, error) {
	if len(data) == 0 || crc32.Checksum(data, castagnoli) != checksum {
		return nil, errors.New("the answer is empty or does not match its checksum")
	}
	return data, nil
}

func (d Driver) call(ctx context.Context, key kms.Key, method string, body message) (answer message, err error) {
	if !keyName.MatchString(key.ID) {
		return answer, errors.New("the key ID is not of the form projects/P/locations/L/keyRings/R/cryptoKeys/K")
	}
	tokens, err := d.tokens(ctx, key.Settings)
	if err != nil {
		return answer, err
	}
	encoded, err := json.Marshal(body)
	if err != nil {
		return answer, err
	}
	address := cmp.Or(d.Endpoint, "https://cloudkms.googleapis.com") + "/v1/" + key.ID + ":" + method
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(encoded))
	if err != nil {
		return answer, err
	}
	request.Header.Set("Content-Type", "application/json")
	// A bare transport follows no redirect, which would carry the token along.
	response, err := (&oauth2.Transport{Source: tokens}).RoundTrip(request)
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.Response.StatusCode < http.StatusInternalServerError {
		return answer, fmt.Errorf("%w: %w", kms.ErrDenied, err)
	}
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes))
	if response.StatusCode != http.StatusOK {
		var refusal struct{ Error struct{ Message string } }
		_ = decoder.Decode(&refusal) // The status alone says enough.
		return answer, kms.Refusal(response.StatusCode, fmt.Errorf("%s answered %s: %s", address, response.Status, refusal.Error.Message))
	}
	err = decoder.Decode(&answer)
	return answer, err
}

func (d Driver) tokens(ctx context.Context, settings map[string]string) (oauth2.TokenSource, error) {
	if deadline, ok := ctx.Deadline(); ok {
		// The library gives its token requests no context, so they need a limit of their own.
		ctx = context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Timeout: time.Until(deadline)})
	}
	email, privateKey := settings["client.email"], settings["private.key"]
	switch {
	case email == "" && privateKey == "":
		return google.DefaultTokenSource(ctx, scope)
	case email == "" || privateKey == "":
		return nil, errors.New("the settings client.email and private.key must be given together")
	case cmp.Or(settings["account.type"], "service_account") != "service_account":
		return nil, errors.New("the setting account.type must be service_account")
	}
	account := jwt.Config{
		Email: email, PrivateKeyID: settings["private.key.id"], Scopes: []string{scope}, TokenURL: cmp.Or(d.TokenURL, google.JWTTokenURL),
		// A key copied from Google's JSON file has its line ends escaped.
		PrivateKey: []byte(strings.ReplaceAll(privateKey, `\n`, "\n")),
	}
	return account.TokenSource(ctx), nil
}
