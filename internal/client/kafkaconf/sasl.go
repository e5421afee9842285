package kafkaconf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/kanon/kanon/internal/base/textfile"
)

const tokenTimeout = 10 * time.Second

func (s settings) sasl() (sasl.Mechanism, error) {
	login, err := ParseJAAS(s.get("sasl.jaas.config"))
	if err != nil {
		return nil, err
	}
	name := strings.ToUpper(s.get("sasl.mechanism", "sasl.mechanisms"))
	switch name {
	case "OAUTHBEARER":
		return s.oauth(login)
	case "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512":
	default:
		return nil, fmt.Errorf("sasl.mechanism must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER, not %q", name)
	}
	user, password := cmp.Or(login["username"], s.get("sasl.username")), cmp.Or(login["password"], s.get("sasl.password"))
	if user == "" || password == "" {
		return nil, fmt.Errorf("SASL %s needs a username and password, in sasl.jaas.config or as sasl.username and sasl.password", name)
	}
	auth := scram.Auth{User: user, Pass: password, IsToken: strings.EqualFold(login["tokenauth"], "true")}
	switch name {
	case "SCRAM-SHA-256":
		return auth.AsSha256Mechanism(), nil
	case "SCRAM-SHA-512":
		return auth.AsSha512Mechanism(), nil
	}
	return plain.Auth{User: user, Pass: password}.AsMechanism(), nil
}

func (s settings) oauth(login map[string]string) (sasl.Mechanism, error) {
	extensions := map[string]string{}
	for pair := range strings.SplitSeq(s.get("sasl.oauthbearer.extensions"), ",") {
		if name, value, found := strings.Cut(strings.TrimSpace(pair), "="); found {
			extensions[name] = value
		}
	}
	for option, value := range login {
		if name, found := strings.CutPrefix(option, "extension_"); found {
			extensions[name] = value
		}
	}
	token, err := s.tokenSource(login)
	if err != nil {
		return nil, err
	}
	return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		bearer, err := token()
		return oauth.Auth{Token: bearer, Extensions: extensions}, err
	}), nil
}

// tokenSource reads a file: URL for each connection, and asks any other with
// the client-credentials grant whenever its last token is about to expire.
func (s settings) tokenSource(login map[string]string) (func() (string, error), error) {
	// These only choose, in other clients, what is done here.
	s.get("sasl.oauthbearer.method")
	s.get("sasl.login.callback.handler.class")

	endpoint, err := url.Parse(s.get("sasl.oauthbearer.token.endpoint.url"))
	if err != nil || endpoint.Scheme == "" {
		return nil, errors.New("SASL OAUTHBEARER needs a URL in sasl.oauthbearer.token.endpoint.url")
	}
	if endpoint.Scheme == "file" {
		return func() (string, error) {
			token, err := textfile.Read(cmp.Or(endpoint.Path, endpoint.Opaque))
			return strings.TrimSpace(token), err
		}, nil
	}
	grant := clientcredentials.Config{
		TokenURL: endpoint.String(),
		ClientID: cmp.Or(s.get("sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"), login["clientId"]),
		ClientSecret: cmp.Or(s.get("sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"),
			login["clientSecret"]),
		Scopes: strings.Fields(cmp.Or(s.get("sasl.oauthbearer.scope"), login["scope"])),
	}
	if grant.ClientID == "" || grant.ClientSecret == "" {
		return nil, errors.New("SASL OAUTHBEARER needs clientId and clientSecret in sasl.jaas.config, " +
			"or sasl.oauthbearer.client.id and sasl.oauthbearer.client.secret")
	}
	// The token endpoint has TLS settings of its own, among the login's options.
	login["ssl.ca.location"] = s.get("https.ca.location")
	config, err := TLS(login)
	if err != nil {
		return nil, fmt.Errorf("for the token endpoint: %w", err)
	}
	client := &http.Client{Timeout: tokenTimeout, Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config}}
	source := grant.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, client))
	return func() (string, error) {
		token, err := source.Token()
		if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // Its body may repeat the request.
			return "", fmt.Errorf("the token endpoint at %s answered %s", endpoint.Host, refusal.Response.Status)
		} else if err != nil {
			return "", fmt.Errorf("asking for an OAuth token: %w", err)
		}
		return token.AccessToken, nil
	}, nil
}

var (
	jaasModule = regexp.MustCompile(`^\s*[\w.$]+\s+(?i:required|requisite|sufficient|optional)\b`)
	jaasOption = regexp.MustCompile(`^\s*([\w.$-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;"']+))`)
	jaasEscape = regexp.MustCompile(`\\(.)`)
)

// ParseJAAS returns the options of a login module entry.
func ParseJAAS(entry string) (map[string]string, error) {
	options := map[string]string{}
	module := jaasModule.FindString(entry)
	rest := entry[len(module):]
	for match := jaasOption.FindStringSubmatch(rest); match != nil; match = jaasOption.FindStringSubmatch(rest) {
		options[match[1]] = jaasEscape.ReplaceAllString(match[2]+match[3], "$1") + match[4]
		rest = rest[len(match[0]):]
	}
	if strings.Trim(rest, "; \t\n") != "" {
		return nil, fmt.Errorf(`sasl.jaas.config is not of the form 'Module required name="value" ...;' from character %d on`,
			len(entry)-len(rest)+1)
	}
	return options, nil
}
