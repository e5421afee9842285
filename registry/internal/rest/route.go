package rest

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/gorilla/mux"
)

// route is one operation of the API, with what its description needs.
type route struct {
	method, path string
	handle       func(*call) (any, error)
	summary      string
	// query names the parameters, with spaces between them.
	query string
	// body and answer name schemas of the description; "[X]" is a list of X.
	body, answer string
	// public routes need no credentials.
	public bool
	// mediaType is set where an answer is not in a registry media type.
	mediaType string
}

func (r route) String() string { return r.method + " " + r.path }

// matcher compares segments. The router's own templates are regular expressions,
// which would cost more than the rest of a read.
func (r route) matcher() mux.MatcherFunc {
	return func(request *http.Request, _ *mux.RouteMatch) bool {
		if request.Method != r.method && (request.Method != http.MethodHead || r.method != http.MethodGet) {
			return false
		}
		path, _ := routePath(request.URL)
		return matchPath(r.path, path, nil)
	}
}

// variables holds a path's variable segments in order, decoded.
type variables [2]string

// matchPath reports whether a percent-encoded path fits a template. Segments are
// decoded only afterwards, so that a subject can hold a slash.
func matchPath(template, path string, found *variables) bool {
	for n := 0; ; n++ {
		literal, rest, variable := strings.Cut(template, "{")
		var ok bool
		if path, ok = strings.CutPrefix(path, literal); !ok || !variable {
			return ok && path == ""
		}
		end := strings.IndexByte(path, '/')
		if end < 0 {
			end = len(path)
		}
		if end == 0 {
			return false
		}
		if found != nil {
			found[n] = unescape(path[:end])
		}
		_, template, _ = strings.Cut(rest, "}")
		path = path[end:]
	}
}

// unescape cannot fail on a segment of a URL that net/http has parsed.
func unescape(segment string) string {
	decoded, _ := url.PathUnescape(segment)
	return decoded
}
