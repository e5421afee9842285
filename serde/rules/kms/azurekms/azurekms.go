// Package azurekms is the driver for the KMS type "azure-kms": Azure Key Vault.
package azurekms

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/security/keyvault/azkeys"

	"github.com/kanon/kanon/serde/rules/kms"
)

var (
	// keyURL captures the vault, the key's name and its version, if there is one.
	keyURL = regexp.MustCompile(`^(https://[^/]+)/keys/([^/]+)(?:/([^/]*))?$`)
	// versionHeader starts a wrapped key that names the version that wrapped it.
	versionHeader = regexp.MustCompile(`^azure:v1:([[:xdigit:]]{32}):`)
)

// Driver serves key IDs such as "https://VAULT.vault.azure.net/keys/NAME/VERSION",
// which name RSA keys.
//
// It signs in with the settings "tenant.id", "client.id" and "client.secret", or
// without them by the SDK's usual search. A key ID without a version means the
// newest one, which cannot unwrap what an older one wrapped. With such an ID,
// set "encrypt.azure.key.version.save" to true to store the version with each
// wrapped key.
type Driver struct {
	// Options give the SDK a national cloud, a transport or retry settings.
	Options azcore.ClientOptions
}

// Type returns "azure-kms".
func (Driver) Type() string { return "azure-kms" }

// Wrap implements [kms.Driver].
func (d Driver) Wrap(ctx context.Context, key kms.Key, plain []byte) ([]byte, error) {
	client, name, version, err := d.open(key)
	if err != nil {
		return nil, err
	}
	answer, err := client.Encrypt(ctx, name, version, parameters(plain), nil)
	if err != nil {
		return nil, concise(err)
	}
	if !strings.EqualFold(key.Settings["encrypt.azure.key.version.save"], "true") {
		return answer.Result, nil
	}
	if answer.KID != nil {
		version = answer.KID.Version()
	}
	header := []byte("azure:v1:" + version + ":")
	if !versionHeader.Match(header) {
		return nil, fmt.Errorf("the key's version %q is not 32 hexadecimal digits, so it cannot be saved", version)
	}
	return append(header, answer.Result...), nil
}

// Unwrap implements [kms.Driver].
func (d Driver) Unwrap(ctx context.Context, key kms.Key, wrapped []byte) ([]byte, error) {
	client, name, version, err := d.open(key)
	if err != nil {
		return nil, err
	}
	if header := versionHeader.FindSubmatch(wrapped); header != nil {
		version, wrapped = string(header[1]), wrapped[len(header[0]):]
	}
	answer, err := client.Decrypt(ctx, name, version, parameters(wrapped), nil)
	if err != nil {
		return nil, concise(err)
	}
	return answer.Result, nil
}

func parameters(value []byte) azkeys.KeyOperationParameters {
	return azkeys.KeyOperationParameters{Algorithm: new(azkeys.EncryptionAlgorithmRSAOAEP256), Value: value}
}

func (d Driver) open(key kms.Key) (client *azkeys.Client, name, version string, err error) {
	parts := keyURL.FindStringSubmatch(key.ID)
	if parts == nil {
		return nil, "", "", errors.New("the key ID is not of the form https://VAULT/keys/NAME/VERSION")
	}
	credential, err := d.credential(key.Settings)
	if err != nil {
		return nil, "", "", err
	}
	client, err = azkeys.NewClient(parts[1], credential, &azkeys.ClientOptions{ClientOptions: d.Options})
	return client, parts[2], parts[3], err
}

func (d Driver) credential(settings map[string]string) (azcore.TokenCredential, error) {
	tenant, id, secret := settings["tenant.id"], settings["client.id"], settings["client.secret"]
	switch {
	case tenant == "" && secret == "":
		// The name client.id alone may be meant for Kafka.
		return azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{ClientOptions: d.Options})
	case tenant == "" || id == "" || secret == "":
		return nil, errors.New("the settings tenant.id, client.id and client.secret must be given together")
	}
	return azidentity.NewClientSecretCredential(tenant, id, secret, &azidentity.ClientSecretCredentialOptions{
		ClientOptions: d.Options,
		// The public cloud cannot vouch for a sign-in host that the program chose.
		DisableInstanceDiscovery: d.Options.Cloud.ActiveDirectoryAuthorityHost != "",
	})
}

// concise puts a refusal, which the SDK spreads over many lines, on one.
func concise(err error) error {
	if failure, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok && failure.RawResponse != nil {
		return kms.Refusal(failure.RawResponse.StatusCode, fmt.Errorf("signing in to Azure failed with %s", failure.RawResponse.Status))
	}
	if refusal, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return kms.Refusal(refusal.StatusCode, fmt.Errorf("the vault answered %d %s", refusal.StatusCode, refusal.ErrorCode))
	}
	return err
}
