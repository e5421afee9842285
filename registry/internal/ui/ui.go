// Package ui serves the web pages under /ui/. They read the registry under the
// visitor's rights, and make their changes through the REST API.
package ui

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/history"
	"github.com/kanon/kanon/registry/internal/httpd"
	"github.com/kanon/kanon/registry/internal/keyregistry"
	"github.com/kanon/kanon/registry/internal/store"
	"github.com/kanon/kanon/registry/internal/throttle"
	"github.com/kanon/kanon/registry/internal/usage"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Home is the path of the first page; all others lie below it.
const Home = "/ui/"

const contentSecurityPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

//go:embed templates static
var files embed.FS

// Config is what the pages show.
type Config struct {
	Registry *registry.Registry
	// Usage finds what depends on versions.
	Usage *usage.Service
	// History is nil if it is turned off.
	History *history.History
	// Kafka returns a client that may do anything; the pages check rights first.
	Kafka func() (*kgo.Client, error)
	// Keys lists keys, and gives those with which records may be decrypted for a visitor.
	Keys *keyregistry.Registry
	// Store tells how this node stands. ElectionGroup is "" on the bundled broker.
	Store         *store.Store
	ElectionGroup string
	// HideTopics is set where nothing says who may use that client.
	HideTopics bool
	// OwnTopics match the topics that hold the registry's state, which are neither listed nor written.
	OwnTopics []string
	// BrokerAddr is shown in commands to copy, if it is known.
	BrokerAddr string
}

// Mount adds the pages to the handler that has the REST API.
func Mount(h *httpd.Handler, config Config) {
	comparing, searching := throttle.New(), throttle.New()
	httpd.Mount(h, httpd.Family[*visit]{
		Prefix: "/ui", Begin: config.begin, Refuse: errorPage,
		Routes: []httpd.Route[*visit]{
			route(httpd.Get, "/ui", subjectsPage),
			route(httpd.Get, "/ui/subject", schemaPage),
			route(httpd.Get, "/ui/subject/diff", inTurn(comparing, diffPage)),
			route(httpd.Get, "/ui/subject/readers", inTurn(comparing, readersPage)),
			route(httpd.Get, "/ui/subject/references", referencesPage),
			route(httpd.Get, "/ui/subject/usage", usagePage),
			route(httpd.Get, "/ui/subject/history", historyPage),
			route(httpd.Get, "/ui/settings", settingsPage),
			route(httpd.Get, "/ui/confirm", confirmPage),
			route(httpd.Post, "/ui/confirm", makeChange),
			route(httpd.Get, "/ui/try", tryPage),
			route(httpd.Post, "/ui/try", tryChange),
			route(httpd.Get, "/ui/topics", topicsPage),
			route(httpd.Post, "/ui/topics", createTopic),
			route(httpd.Get, "/ui/topic", topicPage(searching)),
			route(httpd.Post, "/ui/topic", newSender().sendRecord),
			route(httpd.Get, "/ui/record", inTurn(throttle.New(), recordPage)),
			{Method: httpd.Get, Path: "/ui/record/bytes", Handle: recordBytes},
			route(httpd.Get, "/ui/groups", groupsPage),
			route(httpd.Get, "/ui/keys", keysPage),
			route(httpd.Get, "/ui/nodes", nodesPage),
			{Method: httpd.Get, Path: "/ui/static/{file}", Handle: staticFile, Public: true},
		},
	})
}

func (config *Config) isOwnTopic(topic string) bool {
	return slices.ContainsFunc(config.OwnTopics, func(pattern string) bool { return subjectname.Match(pattern, topic) })
}

// route is that of a page. A POST takes a form.
func route(method, path string, show func(*visit) (page, error)) httpd.Route[*visit] {
	r := httpd.Route[*visit]{Method: method, Path: path, Handle: func(v *visit) (any, error) {
		p, err := show(v)
		if err != nil {
			return nil, err
		}
		return p.render(v.Call)
	}}
	if method == httpd.Post {
		r.Body = "Form"
	}
	return r
}

func staticFile(v *visit) (any, error) {
	setSecurityHeaders(v.Header())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, files, "static/"+v.Var("file"))
	}), nil
}

func setSecurityHeaders(header http.Header) {
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
}

// inTurn lets only a few visitors at once have a costly page made.
func inTurn(gate throttle.Gate, show func(*visit) (page, error)) func(*visit) (page, error) {
	return func(v *visit) (p page, err error) {
		if !gate.Run(v.r.Context(), func() { p, err = show(v) }) {
			err = refusal(http.StatusServiceUnavailable, "Too many pages of this kind are being made at once; try again shortly.")
		}
		return p, err
	}
}

// visit is one request for a page.
type visit struct {
	*Config
	*httpd.Call
	// r is the request, with its form parsed.
	r        *http.Request
	registry registry.Caller
}

func (config *Config) begin(c *httpd.Call) (*visit, error) {
	r := c.Request.Clone(c.Context())
	// Under a MaxBytesReader, ParseForm applies no limit of its own.
	r.Body = http.MaxBytesReader(nil, io.NopCloser(bytes.NewReader(c.Body)), c.MaxBodyBytes())
	if err := r.ParseForm(); err != nil {
		return nil, refusal(http.StatusBadRequest, "The form cannot be read: %v.", err)
	}
	return &visit{config, c, r, config.Registry.For(c)}, nil
}

// page is a template with its data, or a redirect.
type page struct {
	template string
	// fragment names a part of the template to send without the layout.
	fragment string
	redirect string
	status   int

	Title, Section, Principal string
	Data                      any
}

func refusal(status int, format string, args ...any) error {
	return httpd.Errorf(status*100, format, args...)
}

func statusOf(err error) int {
	if err == nil {
		return http.StatusOK
	}
	return httpd.RefusalOf(err).Status
}

// render turns a page into the answer to a request.
func (p page) render(c *httpd.Call) (any, error) {
	setSecurityHeaders(c.Header())
	if p.redirect != "" {
		c.Header().Set("Location", c.PathPrefix()+p.redirect)
		return httpd.Response{Status: http.StatusSeeOther}, nil
	}
	if c.Principal != nil {
		p.Principal = c.Principal.Name
	}
	name, data := "layout", any(p)
	if p.fragment != "" {
		name, data = p.fragment, p.Data
	}
	var body strings.Builder
	if err := templates()[p.template].ExecuteTemplate(&body, name, data); err != nil {
		return nil, err
	}
	c.SetMediaType("text/html; charset=utf-8")
	c.Header().Set("Cache-Control", "no-store")
	return httpd.Response{Status: max(p.status, http.StatusOK), Answer: httpd.Text(underPrefix(body.String(), c.PathPrefix()))}, nil
}

// underPrefix moves a page's own addresses under a reverse proxy's path prefix,
// so that links and templates need not know of it. Users' text cannot match, as
// its quotes are escaped.
func underPrefix(html, prefix string) string {
	if prefix == "" {
		return html
	}
	var pairs []string
	for _, attribute := range []string{` href="`, ` src="`, ` action="`, ` formaction="`} {
		pairs = append(pairs, attribute+Home, attribute+prefix+Home)
	}
	return strings.NewReplacer(pairs...).Replace(html)
}

func errorPage(c *httpd.Call, refusal httpd.Refusal) any {
	answer, err := page{template: "error", status: refusal.Status, Title: http.StatusText(refusal.Status), Data: refusal.Message}.render(c)
	if err != nil {
		return httpd.Text(refusal.Message)
	}
	return answer
}

func (v *visit) field(name string) string { return v.r.Form.Get(name) }

// text returns a field of several lines, which a browser sends with CRLF.
func (v *visit) text(name string) string { return strings.ReplaceAll(v.field(name), "\r\n", "\n") }

// number returns a numeric field, or missing.
func (v *visit) number(name string, missing int) int {
	if n, err := strconv.Atoi(v.field(name)); err == nil {
		return n
	}
	return missing
}

// link returns a page's address. Names go in the query, where a browser leaves
// slashes and dots alone. Pairs with an empty value are left out.
func link(path string, pairs ...any) string {
	query := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		if value := fmt.Sprint(pairs[i+1]); value != "" {
			query.Set(fmt.Sprint(pairs[i]), value)
		}
	}
	return strings.TrimSuffix(Home+path+"?"+query.Encode(), "?")
}

var templates = sync.OnceValue(func() map[string]*template.Template {
	functions := template.FuncMap{
		"link":    link,
		"visible": visible,
		"clip":    clip,
		"count64": terminal.Count[int64],
		"some":    someFindings,
		"levels":  compat.Levels,
		"count":   terminal.Count[int],
		"format":  func(schemaType any) string { return presentationOf(schemaType).Label },
		"when":    func(millis int64) string { return time.UnixMilli(millis).UTC().Format("2006-01-02 15:04:05") },
	}
	parsed := map[string]*template.Template{}
	shared := template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/layout.html", "templates/parts.html", "templates/recordparts.html"))
	entries, _ := files.ReadDir("templates") // The folder is compiled in.
	for _, entry := range entries {
		parsed[strings.TrimSuffix(entry.Name(), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, "templates/"+entry.Name()))
	}
	return parsed
})
