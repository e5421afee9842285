package kafkaconf

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

func (s settings) sasl() (sasl.Mechanism, error) {
	login, err := ParseJAAS(s.Value("sasl.jaas.config"))
	if err != nil {
		return nil, err
	}
	name := strings.ToUpper(s.Value("sasl.mechanism", "sasl.mechanisms"))
	switch name {
	case "OAUTHBEARER":
		return s.oauth(login)
	case "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512":
	default:
		return nil, fmt.Errorf("sasl.mechanism must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER, not %q", name)
	}
	user, password := cmp.Or(login["username"], s.Value("sasl.username")), cmp.Or(login["password"], s.Value("sasl.password"))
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
