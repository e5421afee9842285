package serde

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/records"
)

// Latest stands for a subject's newest version.
const Latest = records.Latest

// versionTTL bounds how long a version number is trusted: after a permanent
// delete it can be given to another schema.
const versionTTL = time.Minute

// Client is a caching connection to a schema registry. Share one among all
// serializers and deserializers of a program.
type Client struct {
	config       clientConfig
	url          string
	http         *http.Client
	sr           *sr.Client
	schemas      *records.Cache[*Registered]
	associations *records.Cache[string]
	// path is what the record path needs of config. Its Context is the one that
	// InContext or the URL names.
	path records.Config
}

// NewClient prepares a client for one URL, or for several with commas between
// them. "http://" may be left out, and a URL may hold "user:password@". It makes
// no request.
func NewClient(urls string, options ...ClientOption) (*Client, error) {
	config := defaultClientConfig()
	for _, option := range options {
		option(&config)
	}
	if err := config.validate(); err != nil {
		return nil, err
	}
	// A registered schema must load however many parts it has, unless the program set a limit.
	parts := config.limits.SchemaParts
	config.limits = config.limits.WithDefaults()
	config.limits.SchemaParts = parts
	transport, err := newTransport(urls, config)
	if err != nil {
		return nil, err
	}
	c := &Client{
		config: config,
		url:    transport.endpoints[0].base,
		http:   &http.Client{Transport: transport, CheckRedirect: checkRedirect},
	}
	c.path = records.Config{
		Context: cmp.Or(config.context, subjectname.ContextOfURL(c.url)), CacheSize: config.cacheSize,
		LatestTTL: config.latestTTL, NotFoundTTL: config.notFoundTTL, Limits: config.limits, Stale: config.observers.stale,
	}
	c.schemas, c.associations = records.NewCache[*Registered](c.path), records.NewCache[string](c.path)
	c.sr, err = sr.NewClient(sr.URLs(c.url), sr.HTTPClient(c.http), sr.UserAgent("kanon"), sr.DefaultSchemaContext(config.context))
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (c *clientConfig) validate() error {
	switch {
	case c.base != nil && (c.tls != nil || c.proxy != nil):
		return errors.New("the option Transport excludes TLS and Proxy: set those on the transport")
	case c.user != nil && (c.token != nil || c.oauth != nil):
		return errors.New("basic authentication and a bearer token exclude each other")
	case c.token != nil && c.oauth != nil:
		return errors.New("the options BearerToken and OAuth exclude each other")
	case c.cacheSize < 1:
		return fmt.Errorf("the cache size must be at least 1, not %d", c.cacheSize)
	case c.timeout <= 0:
		return fmt.Errorf("the timeout must be positive, not %v", c.timeout)
	case c.retries < 0 || c.wait < 0 || c.maxWait < 0:
		return errors.New("the number of retries and their waits cannot be negative")
	case min(c.limits.SchemaDepth, c.limits.References, c.limits.RecordDepth, c.limits.RecordBytes) < 0:
		return errors.New("a limit cannot be negative; 0 gives its default")
	default:
		return nil
	}
}

// SR returns franz-go's client for the rest of the registry's API. It has this
// client's credentials, retries and failover, and no cache.
func (c *Client) SR() *sr.Client { return c.sr }

// HTTP returns a client that gives credentials, retries and failover to requests
// whose address starts with [Client.URL].
func (c *Client) HTTP() *http.Client { return c.http }

// URL returns the first URL, without credentials or a final slash.
func (c *Client) URL() string { return c.url }

// SchemaByID returns the schema with that ID, from the cache if it can.
func (c *Client) SchemaByID(ctx context.Context, id int) (*Registered, error) {
	return c.SchemaOf(ctx, Frame{ID: id}, "")
}

// SchemaOf returns the schema that a frame names, from the cache if it can. The
// subject, which may be empty, tells the registry in which context to look.
func (c *Client) SchemaOf(ctx context.Context, frame Frame, subject string) (*Registered, error) {
	if frame.GUID != "" {
		return c.read(ctx, records.Forever, guidRequest(frame.GUID, subject))
	}
	return c.read(ctx, records.Forever, idRequest(frame.ID, subject))
}

// SchemaByVersion returns one version of a subject. A numbered version is cached
// for a minute, and [Latest] is not cached.
func (c *Client) SchemaByVersion(ctx context.Context, subject string, version int) (*Registered, error) {
	if version == Latest {
		return c.read(ctx, 0, versionRequest(subject, version))
	}
	return c.read(ctx, versionTTL, versionRequest(subject, version))
}

// request asks for one schema.
type request struct {
	action, path string
	query        url.Values
	// These complete an answer that leaves them out.
	id            int
	guid, subject string
}

// key identifies the request in the cache.
func (r request) key() string { return r.path + "?" + r.query.Encode() + "#" + r.subject }

func idRequest(id int, hint string) request {
	text := strconv.Itoa(id)
	r := request{action: "reading schema " + text, path: "/schemas/ids/" + text, id: id, subject: hint}
	if hint != "" {
		r.query = url.Values{"subject": {hint}}
	}
	return r
}

func versionRequest(subject string, version int) request {
	name := "latest"
	if version != Latest {
		name = strconv.Itoa(version)
	}
	return request{
		action:  fmt.Sprintf("reading version %s of subject %q", name, subject),
		path:    subjectname.Path(subject) + "/versions/" + name,
		subject: subject,
	}
}

func (c *Client) read(ctx context.Context, ttl time.Duration, r request) (*Registered, error) {
	return c.schemas.Load(ctx, r.key(), ttl, func(ctx context.Context) (*Registered, error) { return c.fetch(ctx, r) })
}

// fetch is read without the cache.
func (c *Client) fetch(ctx context.Context, r request) (*Registered, error) {
	c.config.observers.cacheMiss(r.action)
	found, err := c.get(ctx, r)
	if err == nil && r.guid != "" {
		err = c.locate(ctx, r, found)
	}
	if err != nil {
		return nil, err
	}
	return c.resolve(ctx, found)
}

func (c *Client) call(ctx context.Context, action, method, path string, query url.Values, body, into any) error {
	if err := c.sr.Do(sr.WithParams(ctx, sr.RawParams(query)), method, path, body, into); err != nil {
		return classify(action, err)
	}
	return nil
}
