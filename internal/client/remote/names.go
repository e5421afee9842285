package remote

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/kanon/kanon/internal/base/subjectname"
)

// Under a URL such as /contexts/.eu, a plain name has two meanings. From a user, and in a
// request, it is a subject of .eu. In a registry's answer, and from subjectname.Beside, it is
// one of the default context. Name takes the first kind and Spell the second, and both
// return a name that means the same to everyone: ":.eu:orders" or ":.:orders".

// Context returns the context that the client's URL names, as in
// http://host/contexts/.eu, or "" if it names none.
func (c *Client) Context() string { return subjectname.ContextOfURL(c.String()) }

// Name returns the subject, scope or prefix that a user means by a name.
func (c *Client) Name(written string) string {
	if strings.HasPrefix(written, ":.") {
		return written
	}
	return subjectname.Join(cmp.Or(c.Context(), subjectname.DefaultContext), written)
}

// Spell returns the name by which to ask for a qualified subject or scope.
func (c *Client) Spell(qualified string) string {
	if strings.HasPrefix(qualified, ":.") {
		return qualified
	}
	return subjectname.Spell(cmp.Or(c.Context(), subjectname.DefaultContext), qualified)
}

// Dealias returns the subject that a user means by a name, which may be an alias, and
// the config that applies to that subject.
func (c *Client) Dealias(ctx context.Context, written string) (subject string, config Config, err error) {
	subject = c.Name(written)
	config, err = c.EffectiveConfig(ctx, subject)
	if alias := config.Text("alias"); alias != "" {
		subject = c.Spell(subjectname.Beside(subject, alias))
		config, err = c.EffectiveConfig(ctx, subject)
	}
	if err != nil {
		err = fmt.Errorf("reading the config of %q: %w", subject, err)
	}
	return subject, config, err
}

// IsSubject reports whether a scope is a subject, not a context or the top level.
func IsSubject(scope string) bool {
	_, name := subjectname.Split(scope)
	return name != ""
}
