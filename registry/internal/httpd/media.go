package httpd

import (
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// ContentType is the media type of the request's body, without parameters, or "".
func (c *Call) ContentType() string {
	sent := c.Request.Header["Content-Type"]
	if len(sent) == 0 {
		return ""
	}
	if slices.Contains(c.endpoint.Consumes, sent[0]) {
		return sent[0]
	}
	name, _, _ := mime.ParseMediaType(sent[0])
	return name
}

// MediaType is that of the answer: the one among the route's that the Accept header likes best.
func (c *Call) MediaType() string { return strings.Join(c.mediaType, "") }

// SetMediaType replaces the answer's media type.
func (c *Call) SetMediaType(name string) { c.mediaType = []string{name} }

// negotiate checks the request's media type and picks that of the answer. A
// body without a stated type is accepted.
func (c *Call) negotiate() error {
	e, header := c.endpoint, c.Request.Header
	if e.Body != "" && len(e.Consumes) > 0 && len(header["Content-Type"]) > 0 && !slices.Contains(e.Consumes, c.ContentType()) {
		return Errorf(http.StatusUnsupportedMediaType, "The Content-Type must be one of %s.", strings.Join(e.Consumes, ", "))
	}
	accept := strings.Join(header["Accept"], ",")
	if accept == "" || e.MediaType != "" || len(e.Produces) == 0 {
		return nil
	}
	best := acceptable(accept, e.Produces)
	if best < 0 {
		return Errorf(http.StatusNotAcceptable, "The Accept header must allow one of %s.", strings.Join(e.Produces, ", "))
	}
	c.mediaType = e.Produces[best : best+1 : best+1]
	return nil
}

// acceptable returns the index of the offered type that an Accept header likes
// best, or -1. At equal quality a named type beats a wildcard.
func acceptable(accept string, offered []string) int {
	best, bestQuality, bestNamed := -1, 0.0, false
	for item := range strings.SplitSeq(accept, ",") {
		name, parameters, _ := strings.Cut(strings.ToLower(item), ";")
		name, quality := strings.TrimSpace(name), 1.0
		if _, value, ok := strings.Cut(parameters, "q="); ok {
			value, _, _ = strings.Cut(value, ";")
			quality, _ = strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
		index := slices.Index(offered, name)
		named := index >= 0
		if name == "*/*" || name == "*" || name == "application/*" {
			index = 0
		}
		if index >= 0 && quality > 0 && (quality > bestQuality || quality == bestQuality && named && (!bestNamed || index < best)) {
			best, bestQuality, bestNamed = index, quality, named
		}
	}
	return best
}
