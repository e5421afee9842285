package httpd

import (
	"errors"
	"net/http"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/auth"
)

const codeUnauthorized = 40101

// Authenticate sets the Principal from the request's credentials. The layer does
// that before every handler. A stream calls it again now and then, so that it
// ends when its token expires and follows changes to the access file.
func (c *Call) Authenticate() error {
	principal, err := c.handler.config.Auth.Identify(c.Request)
	switch {
	case errors.Is(err, auth.ErrUnavailable):
		return Errorf(http.StatusServiceUnavailable, "Try again: %v.", err)
	case err != nil:
		return Errorf(codeUnauthorized, "Unauthorized: %v.", err)
	}
	c.Principal = principal
	if !principal.HasRights() {
		return Errorf(registry.CodeForbidden, "Nothing is granted to %s.", principal.Name)
	}
	return nil
}

// Allows reports whether the principal has a right on a subject. It takes the
// same names as [registry.Guard].
func (c *Call) Allows(right registry.Right, subject string) bool {
	return c.Principal.Allows(right, subject)
}

// RequireTopic returns a refusal unless the principal has a right on a Kafka topic.
func (c *Call) RequireTopic(right registry.Right, topic string) error {
	if c.handler.config.Auth.AllowsTopic(c.Principal, right, topic) {
		return nil
	}
	return Errorf(registry.CodeForbidden, "This needs the %s right on the topic %q.", right, topic)
}

// RequireGroup returns a refusal if the access file keeps a consumer group for
// others. It says nothing of the group's topics, which need RequireTopic.
func (c *Call) RequireGroup(right registry.Right, group string) error {
	if c.handler.config.Auth.AllowsGroup(c.Principal, right, group) {
		return nil
	}
	return Errorf(registry.CodeForbidden, "This needs the %s right on the consumer group %q.", right, group)
}

// Changed implements [registry.Guard].
func (c *Call) Changed() { c.Audit(auth.Changed) }

// Author is what the registry stores with this request's records, for the history.
func (c *Call) Author() []byte {
	if !c.handler.config.StoreAuthors {
		return nil
	}
	return jsontree.AppendAny(nil, kanonapi.Author{Principal: c.principalName(), RequestID: c.RequestID()})
}

// AuditChanges writes one line for each change that the registry has made for this request.
func (c *Call) AuditChanges(events []kanonapi.Event) {
	if len(events) == 0 {
		c.Changed()
	}
	for _, event := range events {
		c.Audit(auth.Changed, "change", event.Type, "subject", event.Subject, "before", event.Before.String(), "after", event.After.String())
	}
}

// Audit writes an audit line about this request, with details as pairs of name
// and value. The layer audits every refusal with status 401 or 403 itself.
func (c *Call) Audit(outcome string, details ...any) {
	line := append([]any{"request", c.line(), "from", c.ClientAddr(), "request_id", c.RequestID()}, details...)
	for _, flag := range [...]string{"permanent", "force", "recursive"} {
		if c.Flag(flag) {
			line = append(line, flag, true)
		}
	}
	auth.Audit(c.handler.config.Logger, outcome, c.principalName(), line...)
}

func (c *Call) principalName() string {
	if c.handler.config.Auth == nil {
		return auth.Anonymous
	}
	return c.Principal.String()
}
