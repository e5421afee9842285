// Package awskms is the driver for the KMS type "aws-kms": AWS Key Management
// Service.
package awskms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	sdk "github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/kanon/kanon/serde/rules/kms"
)

// Driver serves key IDs that are the ARN of a key or an alias, which also
// gives the region.
//
// Credentials come from the settings "access.key.id" and "secret.access.key",
// else from the setting "profile", else from the SDK's usual search. With
// "role.arn" they are used to assume that role, for which "role.session.name"
// and "role.external.id" may be given. AWS_ENDPOINT_URL names another endpoint.
type Driver struct{}

// Type returns "aws-kms".
func (Driver) Type() string { return "aws-kms" }

// Wrap implements [kms.Driver].
func (Driver) Wrap(ctx context.Context, key kms.Key, plain []byte) ([]byte, error) {
	client, err := newClient(ctx, key)
	if err != nil {
		return nil, err
	}
	answer, err := client.Encrypt(ctx, &sdk.EncryptInput{KeyId: &key.ID, Plaintext: plain})
	if err != nil {
		return nil, classify(err)
	}
	return answer.CiphertextBlob, nil
}

// Unwrap implements [kms.Driver].
func (Driver) Unwrap(ctx context.Context, key kms.Key, wrapped []byte) ([]byte, error) {
	client, err := newClient(ctx, key)
	if err != nil {
		return nil, err
	}
	// Given the key ID, AWS refuses what any other key has wrapped.
	answer, err := client.Decrypt(ctx, &sdk.DecryptInput{KeyId: &key.ID, CiphertextBlob: wrapped})
	if err != nil {
		return nil, classify(err)
	}
	return answer.Plaintext, nil
}

func newClient(ctx context.Context, key kms.Key) (*sdk.Client, error) {
	name, err := arn.Parse(key.ID)
	if err != nil || name.Region == "" {
		return nil, errors.New("the key ID is not of the form arn:aws:kms:REGION:ACCOUNT:key/ID")
	}
	options := []func(*config.LoadOptions) error{config.WithRegion(name.Region)}
	switch id, secret := key.Settings["access.key.id"], key.Settings["secret.access.key"]; {
	case id != "" && secret != "":
		options = append(options, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(id, secret, "")))
	case id != "" || secret != "":
		return nil, errors.New("the settings access.key.id and secret.access.key must be given together")
	default:
		options = append(options, config.WithSharedConfigProfile(key.Settings["profile"]))
	}
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, err
	}
	if role := roleToAssume(key); role != "" {
		loaded.Credentials = stscreds.NewAssumeRoleProvider(sts.NewFromConfig(loaded), role, func(o *stscreds.AssumeRoleOptions) {
			// Trust policies written for Confluent's clients may name this session.
			o.RoleSessionName = cmp.Or(key.Setting("role.session.name", "AWS_ROLE_SESSION_NAME"), "confluent-encrypt")
			if id := key.Setting("role.external.id", "AWS_ROLE_EXTERNAL_ID"); id != "" {
				o.ExternalID = aws.String(id)
			}
		})
	}
	return sdk.NewFromConfig(loaded), nil
}

func roleToAssume(key kms.Key) string {
	if os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "" {
		// The SDK assumes AWS_ROLE_ARN with that token by itself.
		return key.Settings["role.arn"]
	}
	return key.Setting("role.arn", "AWS_ROLE_ARN")
}

// classify goes by the error code, since AWS KMS refuses with status 400.
func classify(err error) error {
	var refusal interface{ ErrorCode() string }
	if !errors.As(err, &refusal) {
		return err
	}
	switch refusal.ErrorCode() {
	// A key of another account looks absent until access to it is granted.
	case "AccessDenied", "AccessDeniedException", "NotFoundException", "DisabledException", "IncorrectKeyException",
		"InvalidClientTokenId", "InvalidSignatureException", "UnrecognizedClientException":
		return fmt.Errorf("%w: %w", kms.ErrDenied, err)
	default:
		return err
	}
}
