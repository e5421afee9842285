package httpd

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/gorilla/mux"
)

// router finds a request's endpoint. It works on paths that are still
// percent-encoded and decodes the variables afterwards, so that a subject can
// hold a slash.
type router struct {
	endpoints []*endpoint
	hot       []*endpoint
	byMethod  map[string]*mux.Router
	byRoute   map[*mux.Route]*endpoint
}

func newRouter() router {
	return router{byMethod: map[string]*mux.Router{}, byRoute: map[*mux.Route]*endpoint{}}
}

func (r *router) add(e *endpoint) {
	if r.byMethod[e.Method] == nil {
		r.byMethod[e.Method] = mux.NewRouter()
	}
	route := r.byMethod[e.Method].Path(e.Path)
	variables, err := route.GetVarNames()
	if err != nil {
		panic(err)
	}
	e.variables, r.byRoute[route] = variables, e
	r.endpoints = append(r.endpoints, e)
	if e.Hot {
		r.hot = append(r.hot, e)
	}
}

// find returns the endpoint or nil, and appends the values of its variables to values.
func (r *router) find(method, path string, values []string) (*endpoint, []string) {
	if method == http.MethodHead {
		method = http.MethodGet
	}
	for _, e := range r.hot {
		if e.Method != method {
			continue
		}
		if found, ok := matchSegments(e.Path, path, values); ok {
			return e, found
		}
	}
	routes := r.byMethod[method]
	var match mux.RouteMatch
	if routes == nil || !routes.Match(&http.Request{URL: &url.URL{Path: path}}, &match) {
		return nil, values
	}
	e := r.byRoute[match.Route]
	for _, name := range e.variables {
		values = append(values, unescape(match.Vars[name]))
	}
	return e, values
}

// methods lists the methods under which some route takes a path.
func (r *router) methods(path string) (allowed []string) {
	for method := range r.byMethod {
		if e, _ := r.find(method, path, nil); e != nil {
			allowed = append(allowed, method)
		}
	}
	slices.Sort(allowed)
	return allowed
}

// matchSegments is the shortcut of hot routes. It agrees with the router on
// templates whose variables are whole segments.
func matchSegments(template, path string, values []string) (_ []string, ok bool) {
	for {
		literal, rest, variable := strings.Cut(template, "{")
		path, ok = strings.CutPrefix(path, literal)
		if !ok || !variable {
			return values, ok && path == ""
		}
		value, _, _ := strings.Cut(path, "/")
		if value == "" {
			return values, false
		}
		values, path = append(values, unescape(value)), path[len(value):]
		_, template, _ = strings.Cut(rest, "}")
	}
}

// encodedPath returns a URL's path as templates spell it, without a trailing slash.
func encodedPath(u *url.URL) string {
	path := u.RawPath
	if path == "" {
		// Without a RawPath, only a percent sign needs its escape back.
		path = strings.ReplaceAll(u.Path, "%", "%25")
	}
	if len(path) > 1 {
		path = strings.TrimSuffix(path, "/")
	}
	return path
}

// cutContext splits /contexts/{context} off the front of a longer path.
func cutContext(path string) (rest, context string) {
	if rest, ok := strings.CutPrefix(path, "/contexts/"); ok {
		if end := strings.IndexByte(rest, '/'); end > 0 {
			return rest[end:], unescape(rest[:end])
		}
	}
	return path, ""
}

// unescape cannot fail on a segment of a URL that net/http has parsed.
func unescape(segment string) string {
	if !strings.Contains(segment, "%") {
		return segment
	}
	decoded, _ := url.PathUnescape(segment)
	return decoded
}
