package rest

import (
	"fmt"
	"iter"
	"net/http"
	"strconv"
	"strings"

	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
	"github.com/kanon/kanon/registry/internal/usage"
)

// call is one request to the API.
type call struct {
	*httpd.Call
	config *Config
	// registry acts with the rights of the request's principal.
	registry registry.Caller
}

// subject returns the path's subject, or its scope if the route has none.
func (c *call) subject() string { return c.Qualify(c.Var("subject")) }

// noted tells the usage service of the version that a request has come to, if any.
func (c *call) noted(kind usage.Kind, v *registry.Version) *registry.Version {
	if v != nil {
		c.config.Usage.Note(c.Call, kind, v)
	}
	return v
}

// version returns the path's version number, or 0 if the route has none.
func (c *call) version() (int, error) { return ParseVersion(c.Var("version")) }

// ParseVersion reads a version as a path or a parameter gives it, and "" as 0.
func ParseVersion(text string) (int, error) {
	switch {
	case text == "":
		return 0, nil
	case strings.EqualFold(text, "latest"):
		return registry.Latest, nil
	}
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil || number < 1 && number != registry.Latest {
		return 0, &registry.Error{Code: registry.CodeInvalidVersion, Message: fmt.Sprintf(
			"The specified version %q is not a valid version id. Allowed values are between [1, 2^31-1] and the string \"latest\".", text)}
	}
	return int(number), nil
}

func (c *call) id() (int, error) {
	id, err := strconv.ParseInt(c.Var("id"), 10, 32)
	if err != nil {
		return 0, httpd.Errorf(http.StatusNotFound, "%q is not a schema ID.", c.Var("id"))
	}
	return int(id), nil
}

// The most that a page may hold.
const (
	boundedPage   = 1000
	unboundedPage = httpd.Unbounded
)

func page[T any](c *call, items iter.Seq[T], most int) []T { return httpd.Page(c.Call, items, most) }
