package console

import (
	"maps"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/kanon/kanon/internal/client/kafkaconf"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/serde"
)

// Config holds what both tools need.
type Config struct {
	Topic string
	// Type is empty to take the format of each registered schema.
	Type schemas.Type
	// Readable chooses plain unions, dates and decimals.
	Readable bool
	// Properties concern lines, schemas and the registry; Kafka the client.
	Properties, Kafka map[string]string
	// Warn is told what does not end the run.
	Warn func(format string, args ...any)
}

// spellings gives a client setting's name without and with the registry's prefix.
func spellings(name string) []string { return []string{"schema.registry." + name, name} }

// newRegistryClient waits less between retries than a library would, as a
// person is waiting.
func newRegistryClient(p *properties, kafka map[string]string) (*serde.Client, error) {
	const second = int(time.Second / time.Millisecond)
	options := []serde.ClientOption{
		serde.Retries(p.number(3, spellings("max.retries")...),
			p.millis(100, spellings("retries.wait.ms")...), p.millis(20*second, spellings("retries.max.wait.ms")...)),
		serde.Timeout(max(p.millis(5*second, spellings("http.connect.timeout.ms")...), p.millis(0, spellings("http.read.timeout.ms")...))),
		serde.CacheSize(max(p.number(1000, "max.schemas.per.subject"), p.number(0, "latest.cache.size"))),
		serde.LatestTTL(time.Second * time.Duration(p.number(-1, "latest.cache.ttl.sec"))),
		serde.NotFoundTTL(time.Second * time.Duration(p.number(2, "missing.id.cache.ttl.sec", "missing.version.cache.ttl.sec", "missing.schema.cache.ttl.sec"))),
	}
	if p.enabled(false, "schema.registry.url.randomize") {
		options = append(options, serde.RandomizeURLs())
	}
	if host := p.text("", spellings("proxy.host")...); host != "" {
		address := net.JoinHostPort(strings.TrimPrefix(host, "http://"), p.text("80", spellings("proxy.port")...))
		options = append(options, serde.Proxy(&url.URL{Scheme: "http", Host: address}))
	}
	for name, value := range p.prefixed("request.header.") {
		options = append(options, serde.Header(name, value))
	}
	if ssl := p.prefixed("schema.registry.ssl."); len(ssl) > 0 {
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
	options = append(append(options, basicAuth(p, kafka)...), bearerAuth(p)...)
	urls := p.text("", "schema.registry.url")
	if p.err != nil {
		return nil, p.err
	}
	return serde.NewClient(urls, options...)
}

func basicAuth(p *properties, kafka map[string]string) []serde.ClientOption {
	source := p.oneOf("", []string{"URL", "USER_INFO", "SASL_INHERIT"}, spellings("basic.auth.credentials.source")...)
	switch source {
	case "URL":
		return nil
	case "SASL_INHERIT":
		login := map[string]string{"username": kafka["sasl.username"], "password": kafka["sasl.password"]}
		options, err := kafkaconf.ParseJAAS(p.text(kafka["sasl.jaas.config"], "sasl.jaas.config"))
		if maps.Copy(login, options); err != nil {
			p.failf("%v", err)
		} else if login["username"] == "" {
			p.failf("SASL_INHERIT needs a username in sasl.jaas.config")
		}
		return []serde.ClientOption{serde.BasicAuth(login["username"], login["password"])}
	}
	info := p.text("", spellings("basic.auth.user.info")...)
	if info == "" && source == "" {
		return nil
	}
	user, password, ok := strings.Cut(info, ":")
	if !ok {
		p.failf("basic.auth.user.info must be USER:PASSWORD")
	}
	return []serde.ClientOption{serde.BasicAuth(user, password)}
}

func bearerAuth(p *properties) (options []serde.ClientOption) {
	get := func(name string) string { return p.text("", spellings("bearer.auth."+name)...) }
	if p.oneOf("", []string{"STATIC_TOKEN", "OAUTHBEARER"}, spellings("bearer.auth.credentials.source")...) == "OAUTHBEARER" {
		if get("issuer.endpoint.url") == "" || get("client.id") == "" {
			p.failf("OAUTHBEARER needs bearer.auth.issuer.endpoint.url and bearer.auth.client.id")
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

// settings reads what serializers and deserializers have in common.
func (s side) settings(p *properties) binding.Settings {
	settings := binding.Settings{Key: s == keySide, IgnoreRules: p.enabled(false, "ignore.rules")}
	strategies := []string{"TopicNameStrategy", "RecordNameStrategy", "TopicRecordNameStrategy", "AssociatedNameStrategy"}
	switch p.class(strategies, s.property("subject.name.strategy")) {
	case "RecordNameStrategy":
		settings.Strategy = serde.RecordName
	case "TopicRecordNameStrategy":
		settings.Strategy = serde.TopicRecordName
	case "AssociatedNameStrategy":
		serde.Associated(p.text("", "subject.name.strategy.kafka.cluster.id"))(&settings)
	}
	return settings
}

func (c Config) jsonOptions(p *properties) schemas.JSONOptions {
	return schemas.JSONOptions{
		Readable:       c.Readable,
		ProtoNames:     p.enabled(false, "preserve.json.field.name"),
		SkipValidation: !p.enabled(true, "json.fail.invalid.schema"),
		RefuseTrailing: p.enabled(false, "avro.fail.on.trailing.data"),
	}
}

// anyFormat gives the format of whichever type a registered schema has.
func anyFormat(schemaType schemas.Type) (schemas.Format, error) {
	format, err := formats.For(schemaType)
	return format.Format, err
}
