// Package vaultkms is the driver for the KMS type "hcvault": the transit
// secrets engine of HashiCorp Vault.
package vaultkms

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/hashicorp/vault/api"

	"github.com/kanon/kanon/internal/client/kafkaconf"
	"github.com/kanon/kanon/serde/rules/kms"
)

// Driver serves key IDs such as "https://vault:8200/transit/keys/orders".
//
// It signs in with the settings "approle.role.id" and "approle.secret.id" if
// they are given, and otherwise sends "token.id". It also reads "namespace" and
// Kafka's "ssl.*" settings. Vault's environment variables, such as VAULT_TOKEN
// and VAULT_CACERT, stand in for settings that are missing.
type Driver struct{}

// Type returns "hcvault".
func (Driver) Type() string { return "hcvault" }

// Wrap implements [kms.Driver].
func (Driver) Wrap(ctx context.Context, key kms.Key, plain []byte) ([]byte, error) {
	wrapped, err := transit(ctx, key, "encrypt", map[string]any{"plaintext": plain}, "ciphertext")
	return []byte(wrapped), err
}

// Unwrap implements [kms.Driver].
func (Driver) Unwrap(ctx context.Context, key kms.Key, wrapped []byte) ([]byte, error) {
	plain, err := transit(ctx, key, "decrypt", map[string]any{"ciphertext": string(wrapped)}, "plaintext")
	if err != nil {
		return nil, err
	}
	return base64.StdEncoding.DecodeString(plain)
}

// keyPath captures the mount, which may have several parts, and the key's name.
var keyPath = regexp.MustCompile(`^/(.+)/keys/([^/]+)$`)

// transit runs one operation on a key, and returns one field of the answer.
func transit(ctx context.Context, key kms.Key, operation string, request map[string]any, field string) (string, error) {
	address, err := url.Parse(key.ID)
	if err != nil || address.Host == "" || !keyPath.MatchString(address.Path) {
		return "", errors.New("the key ID is not of the form https://HOST:PORT/MOUNT/keys/NAME")
	}
	client, err := newClient(address, key)
	if err != nil {
		return "", err
	}
	defer client.CloneConfig().HttpClient.CloseIdleConnections()
	if err := signIn(ctx, client, key); err != nil {
		return "", err
	}
	path := keyPath.ReplaceAllString(address.Path, "$1/"+operation+"/$2")
	answer, err := client.Logical().WriteWithContext(ctx, path, request)
	if err != nil {
		return "", concise(err)
	}
	if answer != nil {
		if value, ok := answer.Data[field].(string); ok {
			return value, nil
		}
	}
	return "", fmt.Errorf("the answer to %s has no %s", path, field)
}

func newClient(address *url.URL, key kms.Key) (*api.Client, error) {
	config := api.DefaultConfig()
	if config.Error != nil {
		return nil, config.Error
	}
	config.Address, config.AgentAddress = address.Scheme+"://"+address.Host, ""
	// A redirect would take the token to an address that nobody chose.
	config.DisableRedirects = true

	stores, err := kafkaconf.TLS(key.Settings)
	if err != nil {
		return nil, err
	}
	tls := config.HttpClient.Transport.(*http.Transport).TLSClientConfig
	if stores.RootCAs != nil {
		tls.RootCAs = stores.RootCAs
	}
	if len(stores.Certificates) > 0 {
		tls.Certificates, tls.GetClientCertificate = stores.Certificates, nil
	}

	client, err := api.NewClient(config)
	if err != nil {
		return nil, err
	}
	if namespace := key.Settings["namespace"]; namespace != "" {
		client.SetNamespace(namespace)
	}
	return client, nil
}

func signIn(ctx context.Context, client *api.Client, key kms.Key) error {
	role := key.Setting("approle.role.id", "VAULT_APPROLE_ROLE_ID")
	if role == "" {
		client.SetToken(key.Setting("token.id", api.EnvVaultToken))
		return nil
	}
	client.ClearToken()
	login := map[string]any{"role_id": role, "secret_id": key.Setting("approle.secret.id", "VAULT_APPROLE_SECRET_ID")}
	answer, err := client.Logical().WriteWithContext(ctx, "auth/approle/login", login)
	if refusal, ok := errors.AsType[*api.ResponseError](err); ok && refusal.StatusCode == http.StatusBadRequest {
		// This is how Vault refuses a wrong role ID or secret ID.
		refusal.StatusCode = http.StatusForbidden
	}
	if err != nil {
		return fmt.Errorf("signing in by AppRole: %w", concise(err))
	}
	if answer == nil || answer.Auth == nil {
		return errors.New("signing in by AppRole gave no token")
	}
	client.SetToken(answer.Auth.ClientToken)
	return nil
}

// concise puts a refusal, which the SDK spreads over many lines, on one.
func concise(err error) error {
	refusal, ok := errors.AsType[*api.ResponseError](err)
	if !ok {
		return err
	}
	reasons := strings.Join(strings.Fields(strings.Join(refusal.Errors, "; ")), " ")
	return kms.Refusal(refusal.StatusCode, fmt.Errorf("%s answered: %.300s", refusal.URL, reasons))
}
