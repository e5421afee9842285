package rest

import (
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

const (
	plainJSON = "application/json"
	jsonLines = "application/jsonl"
)

// mediaTypes holds the registry's media types as header values, the preferred first.
var mediaTypes = [...][]string{{"application/vnd.schemaregistry.v1+json"}, {"application/vnd.schemaregistry+json"}, {plainJSON}}

func mediaTypeIndex(name string) int {
	return slices.IndexFunc(mediaTypes[:], func(value []string) bool { return value[0] == name })
}

// negotiate checks the request's media type and picks that of the answer.
func (c *call) negotiate(r *route) error {
	if sent := c.r.Header["Content-Type"]; r.body != "" && len(sent) > 0 && mediaTypeIndex(sent[0]) < 0 {
		if name, _, _ := mime.ParseMediaType(sent[0]); mediaTypeIndex(name) < 0 && name != "application/octet-stream" {
			return httpError(http.StatusUnsupportedMediaType, "The Content-Type must be %s or %s.", mediaTypes[0][0], plainJSON)
		}
	}
	if r.mediaType != "" {
		c.mediaType = []string{r.mediaType}
		return nil
	}
	if accept := strings.Join(c.r.Header["Accept"], ","); accept != "" {
		best := acceptable(accept)
		if best < 0 {
			return httpError(http.StatusNotAcceptable, "The Accept header must allow %s or %s.", mediaTypes[0][0], plainJSON)
		}
		c.mediaType = mediaTypes[best]
	}
	return nil
}

// acceptable returns the index of the media type that an Accept header likes
// best, or -1. At equal quality a named type beats a wildcard.
func acceptable(accept string) int {
	best, bestQuality, bestNamed := -1, 0.0, false
	for item := range strings.SplitSeq(accept, ",") {
		name, parameters, _ := strings.Cut(strings.ToLower(item), ";")
		name, quality := strings.TrimSpace(name), 1.0
		if _, value, ok := strings.Cut(parameters, "q="); ok {
			value, _, _ = strings.Cut(value, ";")
			quality, _ = strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
		index := mediaTypeIndex(name)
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
