package console

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kanon/kanon/internal/base/properties"
	"github.com/kanon/kanon/internal/client/kafkaconf"
	"github.com/kanon/kanon/internal/client/recordjson"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/serde"
)

// Config holds what both tools need.
type Config struct {
	Topic string
	// Type is empty to take the format of each registered schema.
	Type schemas.Type
	// Plain takes keys and values as text, as Kafka's own tools do.
	Plain bool
	// Readable chooses plain unions, dates and decimals.
	Readable bool
	// Properties concern lines, schemas and the registry; Kafka the client.
	Properties, Kafka map[string]string
	// Warn is told what does not end the run.
	Warn func(format string, args ...any)
}

// spellings gives a client setting's name without and with the registry's prefix.
func spellings(name string) []string { return []string{"schema.registry." + name, name} }

// NewRegistryClient makes a client from Confluent's properties, and asks kafka only
// for credentials to inherit. It waits less between retries than a library would,
// as a person is waiting.
func NewRegistryClient(p *properties.Set, kafka map[string]string) (*serde.Client, error) {
	const second = int(time.Second / time.Millisecond)
	options := []serde.ClientOption{
		serde.Retries(p.Number(3, spellings("max.retries")...),
			p.Millis(100, spellings("retries.wait.ms")...), p.Millis(20*second, spellings("retries.max.wait.ms")...)),
		serde.Timeout(max(p.Millis(5*second, spellings("http.connect.timeout.ms")...), p.Millis(0, spellings("http.read.timeout.ms")...))),
		serde.CacheSize(max(p.Number(1000, "max.schemas.per.subject"), p.Number(0, "latest.cache.size"))),
		serde.LatestTTL(time.Second * time.Duration(p.Number(-1, "latest.cache.ttl.sec"))),
		serde.NotFoundTTL(time.Second * time.Duration(p.Number(2, "missing.id.cache.ttl.sec", "missing.version.cache.ttl.sec", "missing.schema.cache.ttl.sec"))),
	}
	if p.Enabled(false, "schema.registry.url.randomize") {
		options = append(options, serde.RandomizeURLs())
	}
	if host := p.Text("", spellings("proxy.host")...); host != "" {
		address := net.JoinHostPort(strings.TrimPrefix(host, "http://"), p.Text("80", spellings("proxy.port")...))
		options = append(options, serde.Proxy(&url.URL{Scheme: "http", Host: address}))
	}
	for name, value := range p.Prefixed("request.header.") {
		options = append(options, serde.Header(name, value))
	}
	if ssl := p.Prefixed("schema.registry.ssl."); len(ssl) > 0 {
		named := map[string]string{}
		for name, value := range ssl {
			named["ssl."+name] = value
		}
		config, err := kafkaconf.TLS(named)
		if err != nil {
			return nil, err
		}
		options = append(options, serde.TLS(config))
	}
	options = append(append(options, basicAuth(p, kafka)...), bearerAuth(p, kafka)...)
	urls := p.Text("", "schema.registry.url")
	if p.Err() != nil {
		return nil, p.Err()
	}
	return serde.NewClient(urls, options...)
}

func basicAuth(p *properties.Set, kafka map[string]string) []serde.ClientOption {
	source := p.OneOf("", []string{"URL", "USER_INFO", "SASL_INHERIT"}, spellings("basic.auth.credentials.source")...)
	switch source {
	case "URL":
		return nil
	case "SASL_INHERIT":
		login := saslLogin(p, kafka)
		if login["username"] == "" {
			p.Failf("SASL_INHERIT needs a username in sasl.jaas.config")
		}
		return []serde.ClientOption{serde.BasicAuth(login["username"], login["password"])}
	}
	info := p.Text("", spellings("basic.auth.user.info")...)
	if info == "" && source == "" {
		return nil
	}
	user, password, ok := strings.Cut(info, ":")
	if !ok {
		p.Failf("basic.auth.user.info must be USER:PASSWORD")
	}
	return []serde.ClientOption{serde.BasicAuth(user, password)}
}

// saslLogin returns the options with which the Kafka client logs in.
func saslLogin(p *properties.Set, kafka map[string]string) map[string]string {
	login := map[string]string{"username": kafka["sasl.username"], "password": kafka["sasl.password"]}
	options, err := kafkaconf.ParseJAAS(p.Text(kafka["sasl.jaas.config"], "sasl.jaas.config"))
	if err != nil {
		p.Failf("%v", err)
	}
	maps.Copy(login, options)
	return login
}

func bearerAuth(p *properties.Set, kafka map[string]string) (options []serde.ClientOption) {
	get := func(name string) string { return p.Text("", spellings("bearer.auth."+name)...) }
	source := p.OneOf("", []string{"STATIC_TOKEN", "OAUTHBEARER", "SASL_OAUTHBEARER_INHERIT"}, spellings("bearer.auth.credentials.source")...)
	if source == "SASL_OAUTHBEARER_INHERIT" {
		login := saslLogin(p, kafka)
		inherited := map[string]string{
			"issuer.endpoint.url": p.Text(kafka["sasl.oauthbearer.token.endpoint.url"], "sasl.oauthbearer.token.endpoint.url"),
			"client.id":           login["clientId"], "client.secret": login["clientSecret"], "scope": login["scope"],
			"logical.cluster": login["extension_logicalCluster"], "identity.pool.id": login["extension_identityPoolId"],
		}
		get = func(name string) string { return p.Text(inherited[name], spellings("bearer.auth."+name)...) }
	}
	if strings.Contains(source, "OAUTHBEARER") {
		if get("issuer.endpoint.url") == "" || get("client.id") == "" {
			p.Failf("OAUTHBEARER needs bearer.auth.issuer.endpoint.url and bearer.auth.client.id")
		}
		options = append(options, serde.OAuth(get("issuer.endpoint.url"), get("client.id"), get("client.secret"), strings.Fields(get("scope"))...))
	} else if token := get("token"); token != "" {
		options = append(options, serde.BearerToken(token))
	}
	if cluster := get("logical.cluster"); cluster != "" {
		options = append(options, serde.Header("target-sr-cluster", cluster))
	}
	if pool := get("identity.pool.id"); pool != "" {
		options = append(options, serde.Header("Confluent-Identity-Pool-Id", pool))
	}
	return options
}

// side is "key" or "value", as properties spell it.
type side string

const (
	keySide   side = "key"
	valueSide side = "value"
)

func (s side) property(name string) string { return string(s) + "." + name }

const associatedStrategy = "AssociatedNameStrategy"

// fallbackStrategies name the subject of a topic that has no association.
var fallbackStrategies = map[string]serde.SubjectStrategy{
	"TOPIC": serde.TopicName, "RECORD": serde.RecordName, "TOPIC_RECORD": serde.TopicRecordName,
	"NONE": func(topic, _ string, key bool) (string, error) {
		return "", fmt.Errorf("the registry associates no subject with the %ss of topic %q", records.Side(key), topic)
	},
}

// registry returns the client as the record path sees it.
func (s side) registry(client *serde.Client, p *properties.Set) records.Registry {
	if p.Peek(s.property("subject.name.strategy")) == "" {
		return unasked{serde.BindRegistry(client)}
	}
	return serde.BindRegistry(client)
}

// unasked is a registry whose associations the user did not ask for. One that is
// older than they are may refuse the route in any way, which then means none.
type unasked struct{ records.Registry }

func (r unasked) Associated(ctx context.Context, cluster, topic string, key bool) (string, error) {
	subject, err := r.Registry.Associated(ctx, cluster, topic, key)
	refusal, refused := errors.AsType[*sr.ResponseError](err)
	if refused && (refusal.StatusCode == http.StatusNotImplemented || !errors.Is(err, serde.ErrUnavailable)) {
		return "", nil
	}
	return subject, err
}

// settings reads what serializers and deserializers have in common.
func (s side) settings(client connections, p *properties.Set) binding.Settings {
	settings := binding.Settings{Key: s == keySide, Rules: client.rules, IgnoreRules: p.Enabled(false, "ignore.rules")}
	strategy := p.Class(append(slices.Sorted(maps.Keys(records.Strategies)), associatedStrategy), s.property("subject.name.strategy"))
	settings.Strategy = records.Strategies[strategy]
	if settings.Strategy != nil {
		return settings
	}
	// As in Confluent's tools, the default is the subject that the registry ties to the topic.
	serde.Associated(p.Text("", "subject.name.strategy.kafka.cluster.id"))(&settings)
	fallback := p.OneOf("TOPIC", slices.Sorted(maps.Keys(fallbackStrategies)), "subject.name.strategy.fallback.type")
	settings.Strategy = fallbackStrategies[fallback]
	return settings
}

func (c Config) textOptions(p *properties.Set) recordjson.Options {
	return recordjson.Options{Type: c.Type, JSON: schemas.JSONOptions{
		Readable:       c.Readable,
		ProtoNames:     p.Enabled(false, "preserve.json.field.name"),
		StrictFormats:  p.Enabled(false, "json.strict.formats"),
		SkipValidation: !p.Enabled(true, "json.fail.invalid.schema"),
		RefuseTrailing: p.Enabled(false, "avro.fail.on.trailing.data"),
	}}
}
