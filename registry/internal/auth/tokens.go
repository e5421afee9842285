package auth

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
)

// Issuer has the fields of server.Issuer, which says what they mean.
type Issuer struct {
	URL, Name, Audience string
	GroupClaims         []string
}

var issuerName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// signingAlgorithms are all that have public keys.
var signingAlgorithms = []string{
	oidc.RS256, oidc.RS384, oidc.RS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.EdDSA,
}

var errTokenRefused = errors.New("the bearer token's signature, issuer, audience or subject is not accepted")

// issuer checks the tokens of one Issuer.
type issuer struct {
	Issuer
	keys *issuerKeys
}

type issuers []issuer

func newIssuers(configs []Issuer, logger *slog.Logger) (all issuers, err error) {
	var unnamed []string
	for _, config := range configs {
		switch {
		case config.URL == "" || config.Audience == "":
			return nil, errors.New("bearer tokens need both an OIDC issuer and an audience")
		case !strings.HasPrefix(config.URL, "https://") && !strings.HasPrefix(config.URL, "http://"):
			return nil, fmt.Errorf("the OIDC issuer must be a URL, as the tokens' iss claim spells it, not %q", config.URL)
		case config.Name != "" && !issuerName.MatchString(config.Name):
			return nil, fmt.Errorf("the OIDC issuer's name %q may hold only letters, digits, - and _", config.Name)
		case slices.ContainsFunc(all, func(other issuer) bool { return other.URL == config.URL }):
			return nil, fmt.Errorf("the OIDC issuer %s is given twice", config.URL)
		case config.Name == "":
			unnamed = append(unnamed, config.URL)
		}
		all = append(all, issuer{config, &issuerKeys{url: config.URL, logger: logger}})
	}
	if len(unnamed) > 1 {
		logger.Warn("these OIDC issuers share their subjects and groups, so each can speak for the others' users; "+
			"to keep them apart, give them as NAME=URL", "issuers", strings.Join(unnamed, ", "))
	}
	return all, nil
}

// bearer is whom a token stands for.
type bearer struct {
	name   string
	groups []string
	// current is false once the token has expired, or its signature needs another check.
	current func() bool
}

// verify never quotes the token in its error.
func (all issuers) verify(ctx context.Context, raw string) (bearer, error) {
	switch len(all) {
	case 0:
		return bearer{}, errors.New("this registry takes no bearer tokens")
	case 1:
		return all[0].verify(ctx, raw)
	}
	claimed := claimedIssuer(raw)
	for _, i := range all {
		if i.URL == claimed {
			return i.verify(ctx, raw)
		}
	}
	return bearer{}, errTokenRefused
}

// claimedIssuer reads the iss claim of a token that has not been checked, or returns "".
func claimedIssuer(raw string) string {
	_, rest, _ := strings.Cut(raw, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	payload, err := base64.RawURLEncoding.DecodeString(encoded)
	var claims struct{ Iss string }
	if err != nil || json.Unmarshal(payload, &claims) != nil {
		return ""
	}
	return claims.Iss
}

func (i issuer) verify(ctx context.Context, raw string) (bearer, error) {
	keys, err := i.keys.signersOf(ctx, raw)
	if err != nil {
		return bearer{}, err
	}
	token, err := oidc.NewVerifier(i.URL, &keys.StaticKeySet, &oidc.Config{ClientID: i.Audience, SupportedSigningAlgs: signingAlgorithms}).Verify(ctx, raw)
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return bearer{}, errors.New("the bearer token has expired")
	}
	var claims map[string]any
	if err != nil || token.Claims(&claims) != nil || token.Subject == "" {
		return bearer{}, errTokenRefused
	}
	expires := token.Expiry
	result := bearer{
		name:    i.qualify(tokenPrefix) + token.Subject,
		current: func() bool { return time.Now().Before(expires) && i.keys.fresh() == keys },
	}
	for _, claim := range i.GroupClaims {
		for _, group := range claimValues(claims, claim) {
			result.groups = append(result.groups, i.qualify(groupPrefix)+group)
		}
	}
	return result, nil
}

// qualify turns "token:" into "token@NAME:" for an issuer that has a name.
func (i issuer) qualify(prefix string) string {
	if i.Name == "" {
		return prefix
	}
	return strings.TrimSuffix(prefix, ":") + "@" + i.Name + ":"
}

// claimValues returns the strings of a claim, which is one string or a list. A
// name such as realm_access.roles leads into nested objects, unless a claim has
// that very name. OAuth's scope claim is one string with spaces between its values.
func claimValues(claims map[string]any, name string) (values []string) {
	switch value := claims[name].(type) {
	case string:
		if name == "scope" || name == "scp" {
			return strings.Fields(value)
		}
		return []string{value}
	case []any:
		for _, item := range value {
			if text, ok := item.(string); ok {
				values = append(values, text)
			}
		}
		return values
	}
	// The names along the way may hold dots of their own.
	for at, letter := range name {
		if inner, ok := claims[name[:at]].(map[string]any); ok && letter == '.' {
			values = append(values, claimValues(inner, name[at+1:])...)
		}
	}
	return values
}
