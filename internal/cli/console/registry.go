package console

import (
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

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
func newRegistryClient(p *properties.Set, kafka map[string]string) (*serde.Client, error) {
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
	options = append(append(options, basicAuth(p, kafka)...), bearerAuth(p)...)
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
		login := map[string]string{"username": kafka["sasl.username"], "password": kafka["sasl.password"]}
		options, err := kafkaconf.ParseJAAS(p.Text(kafka["sasl.jaas.config"], "sasl.jaas.config"))
		if maps.Copy(login, options); err != nil {
			p.Failf("%v", err)
		} else if login["username"] == "" {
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

func bearerAuth(p *properties.Set) (options []serde.ClientOption) {
	get := func(name string) string { return p.Text("", spellings("bearer.auth."+name)...) }
	if p.OneOf("", []string{"STATIC_TOKEN", "OAUTHBEARER"}, spellings("bearer.auth.credentials.source")...) == "OAUTHBEARER" {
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

// settings reads what serializers and deserializers have in common.
func (s side) settings(p *properties.Set) binding.Settings {
	settings := binding.Settings{Key: s == keySide, IgnoreRules: p.Enabled(false, "ignore.rules")}
	const associated = "AssociatedNameStrategy"
	strategy := p.Class(append(slices.Sorted(maps.Keys(records.Strategies)), associated), s.property("subject.name.strategy"))
	settings.Strategy = records.Strategies[strategy]
	if strategy == associated {
		serde.Associated(p.Text("", "subject.name.strategy.kafka.cluster.id"))(&settings)
	}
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
