package auth

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/registry"
	"go.yaml.in/yaml/v3"
)

// The names that a grant can give besides those of users, tokens, groups and
// certificates.
const (
	// Anonymous is the principal of a request without credentials.
	Anonymous     = "anonymous"
	authenticated = "authenticated"
)

// The prefixes that keep the sources of names apart.
const (
	userPrefix  = "user:"
	tokenPrefix = "token:"
	groupPrefix = "group:"
	certPrefix  = "cert:"
)

// rights is the access file.
type rights struct {
	// Nodes names the certificates that may forward a request for someone else.
	Nodes []string `yaml:"nodes"`
	// Groups lists the members of each group:NAME, beside those whose token names it.
	Groups map[string][]string `yaml:"groups"`
	Grants []grant             `yaml:"grants"`
}

type grant struct {
	Who      []string `yaml:"who"`
	Right    string   `yaml:"right"`
	Contexts []string `yaml:"contexts"`
	Subjects []string `yaml:"subjects"`
	Topics   []string `yaml:"topics"`
	// ConsumerGroups are kept for the principals of the grants that name them.
	ConsumerGroups []string `yaml:"consumerGroups"`

	right registry.Right
}

// plainYAMLErrors puts the decoder's words for Go's types into the file's terms.
var plainYAMLErrors = strings.NewReplacer(
	"yaml: unmarshal errors: ", "", "yaml: ", "",
	"not found in type auth.rights", "is not one of grants, groups and nodes",
	"not found in type auth.grant", "is not one of who, right, contexts, subjects, topics and consumerGroups",
	"cannot unmarshal !!map into string", "a name has a space after its colon",
	"cannot unmarshal !!", "found the ",
	"into []string", "where a [list] belongs",
	"into map[string][]string", "where groups belong, as NAME: [members]",
	"into []auth.grant", "where a list of grants belongs",
	"into auth.grant", "where a grant belongs",
	"into auth.rights", `where "grants:" belongs`,
	"did not find expected alphabetic or numeric character", "a pattern that starts with * needs quotes",
)

func parseRights(text string) (*rights, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	r := new(rights)
	if err := decoder.Decode(r); errors.Is(err, io.EOF) {
		return nil, errors.New(`it is empty; write "grants: []" to deny everything`)
	} else if err != nil {
		return nil, errors.New(plainYAMLErrors.Replace(strings.Join(strings.Fields(err.Error()), " ")))
	}
	var further any
	if err := decoder.Decode(&further); further != nil || err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.New(`it goes on after a line "---"; put all grants in one list`)
	}
	for _, node := range r.Nodes {
		if name, ok := strings.CutPrefix(node, certPrefix); !ok || name == "" {
			return nil, fmt.Errorf("the node %q must be a certificate, as in cert:NAME", node)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Groups)) {
		for _, member := range r.Groups[name] {
			if err := checkName(member); err != nil {
				return nil, fmt.Errorf("group %q: %w", name, err)
			}
		}
	}
	for i := range r.Grants {
		if err := r.Grants[i].prepare(); err != nil {
			return nil, fmt.Errorf("grant %d: %w", i+1, err)
		}
	}
	return r, nil
}

func (g *grant) prepare() error {
	for _, right := range []registry.Right{registry.Read, registry.Register, registry.Write, registry.Admin} {
		if g.Right == right.String() {
			g.right = right
		}
	}
	if g.Right == decryptRight {
		g.right = registry.Read
	}
	switch {
	case g.right == 0:
		return fmt.Errorf("the right must be read, register, write, admin or decrypt, not %q", g.Right)
	case len(g.Who) == 0:
		return errors.New("who is missing")
	case len(g.Subjects)+len(g.Topics)+len(g.ConsumerGroups) == 0:
		return errors.New("it names no subjects and no topics")
	case len(g.Contexts) == 0:
		g.Contexts = []string{subjectname.DefaultContext}
	}
	for _, name := range g.Who {
		if err := checkName(name); err != nil {
			return err
		}
	}
	for _, context := range g.Contexts {
		if !strings.HasPrefix(context, ".") && context != "*" {
			return fmt.Errorf("the context %q must start with a dot, or be *", context)
		}
	}
	for _, subject := range g.Subjects {
		if subject == "" {
			return errors.New("a subject is empty")
		}
		if strings.HasPrefix(subject, ":") {
			return fmt.Errorf("the subject %q must not name a context; list that under contexts", subject)
		}
	}
	return nil
}

// checkName says why a text cannot stand for principals.
func checkName(text string) error {
	source, name, _ := strings.Cut(text, ":")
	source, issuer, named := strings.Cut(source, "@")
	sources := []string{userPrefix, tokenPrefix, groupPrefix, certPrefix}
	if named {
		sources = []string{tokenPrefix, groupPrefix}
	}
	switch {
	case text == Anonymous || text == authenticated:
	case name == "" || !slices.Contains(sources, source+":") || named && !issuerName.MatchString(issuer):
		return fmt.Errorf("%q must be anonymous, authenticated, or start with user:, token:, group: or cert: and a name", text)
	case strings.HasSuffix(text, ":*"):
		return fmt.Errorf("%q is no pattern; authenticated stands for everyone who is signed in", text)
	}
	return nil
}

// principal collects the grants of a name, of its token's groups, and of the
// file's groups that hold any of those. Whoever is signed in may also do what
// the anonymous may.
func (r *rights) principal(name string, tokenGroups ...string) *Principal {
	names := map[string]bool{name: true, Anonymous: true, authenticated: name != Anonymous}
	for _, group := range tokenGroups {
		names[group] = true
	}
	named := func(who string) bool { return names[who] }
	// A group may be a member of another, so this goes on until none is added.
	for added := true; added; {
		added = false
		for group, members := range r.Groups {
			if slices.ContainsFunc(members, named) && !names[groupPrefix+group] {
				names[groupPrefix+group], added = true, true
			}
		}
	}
	p := &Principal{Name: name}
	for i := range r.Grants {
		if slices.ContainsFunc(r.Grants[i].Who, named) {
			p.grants = append(p.grants, &r.Grants[i])
		}
	}
	return p
}

// Principal is who made a request, with its rights. A nil Principal, which stands
// for anyone while access control is off, may do everything.
type Principal struct {
	// Name is "anonymous", or a name after "user:", "token:" or "cert:".
	Name   string
	grants []*grant
}

// unknown is what audit lines call someone whose credentials were refused.
const unknown = "unknown"

func (p *Principal) String() string {
	if p == nil {
		return unknown
	}
	return p.Name
}

// HasRights reports whether anything at all is granted.
func (p *Principal) HasRights() bool { return p == nil || len(p.grants) > 0 }

// Allows implements registry.Guard's method of that name.
func (p *Principal) Allows(right registry.Right, subject string) bool {
	if p == nil {
		return true
	}
	context, name := subjectname.Split(subject)
	everywhere := subject == subjectname.AllContexts
	return slices.ContainsFunc(p.grants, func(g *grant) bool {
		switch {
		case !includes(g.right, right):
			return false
		case everywhere:
			return slices.Contains(g.Contexts, "*") && slices.Contains(g.Subjects, "*")
		}
		// Only "*" matches the empty name that stands for a whole context.
		return matchesAny(g.Contexts, context) && matchesAny(g.Subjects, name)
	})
}

// allowsTopic reports whether a grant covers a Kafka topic.
func (p *Principal) allowsTopic(right registry.Right, topic string) bool {
	return slices.ContainsFunc(p.grants, func(g *grant) bool { return g.allowsInKafka(right) && matchesAny(g.Topics, topic) })
}

// includes reports whether whoever holds one right also has another.
func includes(held, wanted registry.Right) bool {
	order := [...]registry.Right{registry.Read, registry.Register, registry.Write, registry.Admin}
	rank := slices.Index(order[:], wanted)
	return rank >= 0 && slices.Index(order[:], held) >= rank
}

// allowsInKafka lets register produce too, as that is the right of a producer.
func (g *grant) allowsInKafka(right registry.Right) bool {
	return includes(g.right, right) || g.right == registry.Register && right == registry.Write
}

func matchesAny(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return subjectname.Match(pattern, text) })
}
