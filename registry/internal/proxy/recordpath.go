package proxy

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/recordjson"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/serde"
)

const (
	// cachedUsers bounds the users whose record paths are kept.
	cachedUsers = 100
	// userPathTTL is how long a path may use schemas that were fetched with its user's rights.
	userPathTTL = time.Minute
)

// recordPath turns JSON into keys and values with a schema, and back. Its arrays go by sides.
type recordPath struct {
	encoders [2]*recordjson.Encoder
	decoders [2]*recordjson.Decoder
	made     time.Time
}

// recordPaths holds one path for everybody, or one for each user.
type recordPaths struct {
	shared *recordPath
	// directory is nil without a registry, as shared is.
	directory *directory

	mu     sync.Mutex
	byUser *simplelru.LRU[string, *recordPath]
}

func (p *Proxy) initRecordPaths() error {
	p.paths.byUser, _ = simplelru.NewLRU[string, *recordPath](cachedUsers, nil) // The size is valid.
	if p.config.Registry == nil {
		return nil
	}
	client, err := p.config.Registry()
	if err != nil {
		return err
	}
	p.paths.directory = newDirectory(remote.New(client), serde.BindRegistry(client).Config())
	p.paths.shared, err = p.newRecordPath(client)
	return err
}

func (p *Proxy) newRecordPath(client *serde.Client) (_ *recordPath, err error) {
	path, source := &recordPath{made: time.Now()}, serde.BindRegistry(client)
	rules := p.rulesConfig(client, source.Config().Qualify)
	asConfluent := recordjson.Options{JSON: schemas.JSONOptions{FillDefaults: true, DropUnknownFields: true}}
	for side := range sides {
		settings := binding.Settings{Key: side == 0, Rules: rules, Strategy: records.Strategies[p.config.strategies[side]]}
		path.encoders[side] = recordjson.NewEncoder(source, settings, recordjson.WriterOptions{Options: asConfluent, KeepNull: true})
		path.decoders[side], err = recordjson.NewDecoder(source, settings, recordjson.Options{})
		if err != nil {
			return nil, err
		}
	}
	return path, nil
}

// recordPath returns the caller's path.
func (c *call) recordPath() (*recordPath, error) {
	paths := &c.paths
	if c.Principal == nil || !c.config.RegistryKnowsCaller {
		return paths.shared, c.requireRegistry()
	}
	paths.mu.Lock()
	defer paths.mu.Unlock()
	path, ok := paths.byUser.Get(c.user())
	if ok && time.Since(path.made) < userPathTTL {
		return path, nil
	}
	client, err := c.config.Registry()
	if err != nil {
		return nil, err
	}
	path, err = c.newRecordPath(client)
	if err == nil {
		paths.byUser.Add(c.user(), path)
	}
	return path, err
}

func (p *Proxy) requireRegistry() error {
	if p.config.Registry == nil {
		return refuse(codeRegistryRefused, "The proxy has no schema registry, so only binary, JSON and string data can be used.")
	}
	return nil
}

func sideOf(key bool) int {
	if key {
		return 0
	}
	return 1
}

// sideEncoding is how the keys or the values of some records are written.
type sideEncoding struct {
	format format
	key    bool
	// target is set if a schema was named.
	target          recordjson.Target
	hasTarget       bool
	nullIsTombstone bool
}

// chooseSchema finds or registers the schema that a request names, as far as the caller may.
func (c *call) chooseSchema(choice recordjson.Choice) (sideEncoding, error) {
	path, err := c.recordPath()
	if err != nil {
		return sideEncoding{}, err
	}
	encoder := path.encoders[sideOf(choice.Key)]
	var mayNotRegister error
	if choice.Schema != "" {
		subject, err := encoder.Subject(c.ctx(), choice)
		if err != nil {
			return sideEncoding{}, registryError(err, codeBadSchema)
		}
		if err := c.requireSubject(registry.Read, subject); err != nil {
			return sideEncoding{}, err
		}
		mayNotRegister = c.requireSubject(registry.Register, subject)
		choice.NoRegister = mayNotRegister != nil
	}

	target, err := encoder.Target(c.ctx(), choice)
	if mayNotRegister != nil && errors.Is(err, records.ErrNotFound) {
		return sideEncoding{}, mayNotRegister
	}
	if err != nil {
		return sideEncoding{}, registryError(err, codeRegistryRefused)
	}
	encoding := sideEncoding{formatOfSchema(target.Schema().Type), choice.Key, target, true, c.config.nullIsTombstone}
	if err := c.requireSubject(registry.Read, target.Subject()); err != nil {
		return sideEncoding{}, err
	}
	return encoding, c.requireSchema(target.Schema(), target.Subject())
}

// registryError gives an error of the record path a code. otherwise is for one
// that comes from the request's own content.
func registryError(err error, otherwise int) error {
	code := otherwise
	switch {
	case coded(err):
		return err
	case errors.Is(err, records.ErrUnauthorized):
		code = registry.CodeForbidden
	case errors.Is(err, records.ErrUnavailable), errors.Is(err, context.Canceled):
		code = http.StatusServiceUnavailable
	case errors.Is(err, records.ErrUnsupportedRule):
		code = codeRegistryRefused
	}
	return withCause(code, err)
}

// set fills a record's key or value. Absent data is always a null one.
func (e *sideEncoding) set(ctx context.Context, record *kgo.Record, data raw) (err error) {
	if !e.hasTarget {
		*records.Part(record, e.key), err = e.format.toBytes(data)
		return err
	}
	if data == nil || e.nullIsTombstone && data.isNull() {
		records.SetNull(record, e.key)
		return nil
	}
	if err := e.target.Set(ctx, record, &recordjson.Input{Text: data}); err != nil {
		return registryError(err, http.StatusBadRequest)
	}
	return nil
}

// appendBySchema appends a key or value in the schema that wrote it, and returns
// that schema's format. An error without a code is the record's own fault.
func (p *printer) appendBySchema(dst []byte, r *kgo.Record, key bool) (_ []byte, _ format, err error) {
	c := p.call
	if p.path == nil || p.path != c.paths.shared && time.Since(p.path.made) > userPathTTL {
		if p.path, err = c.recordPath(); err != nil {
			return nil, "", err
		}
	}
	decoded, err := p.path.decoders[sideOf(key)].Decode(c.ctx(), r)
	if records.Transient(err) || errors.Is(err, context.Canceled) {
		return nil, "", registryError(err, codeUndecodable)
	}
	if err != nil {
		return nil, "", err
	}
	if c.standsInForRegistry() {
		topicSubject, _ := records.TopicName(r.Topic, "", key)
		if err := c.requireSchema(decoded.Writer(), topicSubject); err != nil {
			return nil, "", err
		}
	}
	if p.filter != nil && !key {
		matches, err := decoded.Matches(p.filter)
		if err != nil || !matches {
			return nil, "", cmp.Or(err, errFilteredOut)
		}
	}
	text, err := decoded.AppendJSON(dst)
	return text, formatOfSchema(decoded.Writer().Type), err
}
