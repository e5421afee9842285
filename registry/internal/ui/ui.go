// Package ui serves the web pages under /ui/. They read the registry under the
// visitor's rights, and make their changes through the REST API.
package ui

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/auth"
	"github.com/kanon/kanon/registry/internal/throttle"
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
	Auth     *auth.Authority
	// API takes the pages' changes, and so checks, forwards and audits them.
	API http.Handler
	// Kafka returns a client that may do anything; the pages check rights first.
	Kafka func() (*kgo.Client, error)
	// HideTopics is set where nothing says who may use that client.
	HideTopics   bool
	SchemasTopic string
	// BrokerAddr is shown in commands to copy, if it is known.
	BrokerAddr   string
	MaxBodyBytes int64
}

// New returns the handler of every path below Home.
func New(config Config) http.Handler {
	mux, comparing := http.NewServeMux(), throttle.New()
	route := func(pattern string, show func(*visit) (page, error)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { (&visit{Config: &config, w: w, r: r}).serve(show) })
	}
	route("GET /ui/{$}", subjectsPage)
	route("GET /ui/subject", schemaPage)
	route("GET /ui/subject/diff", inTurn(comparing, diffPage))
	route("GET /ui/subject/readers", inTurn(comparing, readersPage))
	route("GET /ui/subject/references", referencesPage)
	route("GET /ui/settings", settingsPage)
	route("GET /ui/confirm", confirmPage)
	route("POST /ui/confirm", makeChange)
	route("GET /ui/try", tryPage)
	route("POST /ui/try", tryChange)
	route("GET /ui/topics", topicsPage)
	route("GET /ui/topic", topicPage)
	route("POST /ui/topic", sendRecord)
	route("/ui/", func(*visit) (page, error) { return page{}, refusal(http.StatusNotFound, "There is no such page.") })
	mux.Handle("GET /ui/static/{file}", http.StripPrefix("/ui", http.FileServerFS(files)))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		mux.ServeHTTP(w, r)
	})
}

// inTurn lets only a few visitors at once have a costly page made.
func inTurn(gate throttle.Gate, show func(*visit) (page, error)) func(*visit) (page, error) {
	return func(v *visit) (p page, err error) {
		if !gate.Run(v.r.Context(), func() { p, err = show(v) }) {
			err = refusal(http.StatusServiceUnavailable, "Too many versions are being compared at once; try again shortly.")
		}
		return p, err
	}
}

// visit is one request for a page. It is the registry's Guard for that request.
type visit struct {
	*Config
	w         http.ResponseWriter
	r         *http.Request
	principal *auth.Principal
	registry  registry.Caller
}

func (v *visit) Allows(right registry.Right, subject string) bool {
	return v.principal.Allows(right, subject)
}

// Changed is never called, as changes go through the API.
func (v *visit) Changed() {}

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
	return &registry.Error{Code: status * 100, Message: fmt.Sprintf(format, args...)}
}

func statusOf(err error) int {
	if refused, ok := errors.AsType[*registry.Error](err); ok {
		return refused.Code / 100
	}
	return http.StatusInternalServerError
}

func (v *visit) serve(show func(*visit) (page, error)) {
	var p page
	err := v.admit()
	if err == nil {
		p, err = show(v)
	}
	if err != nil {
		p = v.errorPage(err)
	}
	if p.redirect != "" {
		http.Redirect(v.w, v.r, p.redirect, http.StatusSeeOther)
		return
	}
	if v.principal != nil {
		p.Principal = v.principal.Name
	}
	var body bytes.Buffer
	if p.fragment != "" {
		err = templates()[p.template].ExecuteTemplate(&body, p.fragment, p.Data)
	} else {
		err = templates()[p.template].ExecuteTemplate(&body, "layout", p)
	}
	if err != nil {
		http.Error(v.w, err.Error(), http.StatusInternalServerError)
		return
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.Header().Set("Cache-Control", "no-store")
	v.w.WriteHeader(max(p.status, http.StatusOK))
	_, _ = body.WriteTo(v.w) // A visitor who has gone needs no page.
}

func (v *visit) admit() (err error) {
	if v.principal, err = v.Auth.Identify(v.r); errors.Is(err, auth.ErrUnavailable) {
		return refusal(http.StatusServiceUnavailable, "Try again: %v.", err)
	} else if err != nil {
		return refusal(http.StatusUnauthorized, "Sign-in failed: %v.", err)
	}
	if !v.principal.HasRights() {
		return refusal(http.StatusForbidden, "Nothing is granted to %s.", v.principal.Name)
	}
	v.registry = v.Registry.For(v)
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, v.MaxBodyBytes)
	if err := v.r.ParseForm(); err != nil {
		return refusal(http.StatusBadRequest, "The form cannot be read: %v.", err)
	}
	return nil
}

func (v *visit) errorPage(err error) page {
	status := statusOf(err)
	if status == http.StatusForbidden && v.principal != nil && v.principal.Name == auth.Anonymous {
		status = http.StatusUnauthorized
	}
	if status == http.StatusUnauthorized {
		v.w.Header()["Www-Authenticate"] = v.Auth.Challenges()
	}
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		v.audit(auth.Denied, "reason", err.Error())
	}
	return page{template: "error", status: status, Title: http.StatusText(status), Data: err.Error()}
}

func (v *visit) audit(outcome string, details ...any) {
	v.Auth.Audit(outcome, v.principal, append([]any{"request", v.r.Method + " " + v.r.URL.Path, "from", v.r.RemoteAddr}, details...)...)
}

func (v *visit) field(name string) string { return v.r.Form.Get(name) }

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
		"link":   link,
		"levels": compat.Levels,
		"count":  terminal.Count[int],
		"format": func(schemaType any) string { return presentationOf(schemaType).Label },
		"when":   func(millis int64) string { return time.UnixMilli(millis).UTC().Format("2006-01-02 15:04:05") },
	}
	parsed := map[string]*template.Template{}
	for _, name := range []string{"subjects", "schema", "diff", "readers", "references", "settings", "confirm", "try", "topics", "topic", "error"} {
		parsed[name] = template.Must(template.New(name).Funcs(functions).ParseFS(files, "templates/layout.html", "templates/parts.html", "templates/"+name+".html"))
	}
	return parsed
})
