package server

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/store"
	"github.com/twmb/franz-go/pkg/kgo"
)

// The defaults of Config.
const (
	DefaultListen           = "127.0.0.1:8081"
	DefaultBrokerListen     = "127.0.0.1:9092"
	DefaultTopic            = store.DefaultTopic
	DefaultGroup            = store.DefaultGroup
	DefaultSessionTimeout   = store.DefaultSessionTimeout
	DefaultWriteTimeout     = store.DefaultWriteTimeout
	DefaultMaxRequestBytes  = 16 << 20
	DefaultMaxRequestMemory = 128 << 20
)

// Config describes a server. A zero field means its default; only Broker.Dir or
// Kafka is required.
type Config struct {
	// Listen is the host and port of the HTTP API. Port 0 picks a free one.
	Listen string
	// AllowedHosts are the Host names, beside loopback ones, that a loopback
	// listener answers to while access control is off. "*" allows all.
	AllowedHosts []string
	// AllowedOrigins, such as "https://portal.example", may call the API from a browser's scripts.
	AllowedOrigins []string
	// TrustedProxies are the addresses or CIDR ranges whose X-Forwarded-For header names the client.
	TrustedProxies []string
	// PathPrefix, such as "/registry", is the path under which a reverse proxy
	// shows the API and the pages. The proxy may strip it or pass it on.
	PathPrefix string

	// Broker is the bundled broker, which runs unless Kafka is set.
	Broker BrokerConfig
	Kafka  *KafkaConfig
	// Topic holds the registry's log, and is created with TopicSettings.
	Topic         string
	TopicSettings map[string]string
	// WriteTimeout bounds one append to the topic.
	WriteTimeout time.Duration

	Registry registry.Options
	// MaxRequestBytes bounds one request body, and MaxRequestMemory all that are
	// under way. The second is raised to twice the first.
	MaxRequestBytes, MaxRequestMemory int64
	// IncompatibleCode is the error_code of an incompatible schema: 409 or 40901.
	IncompatibleCode int
	// LegacyAnswers leaves out the fields that Confluent added in 8.0.
	LegacyAnswers bool

	Keys KeysConfig

	History HistoryConfig
	// NoUsage stops noting who fetches and registers each version.
	NoUsage bool

	// Proxy, if set, runs the REST Proxy too.
	Proxy *ProxyConfig

	// Demo loads example schemas and records. It needs the bundled broker.
	Demo bool

	Security
	Logger *slog.Logger
}

// BrokerConfig describes the bundled broker.
type BrokerConfig struct {
	// Dir is the data directory.
	Dir string
	// Listen is where it accepts clients, and Advertise where it tells them to go.
	Listen, Advertise string
	// Settings are broker settings under Kafka's names.
	Settings map[string]string
}

// KafkaConfig makes the server one of the nodes on an existing cluster.
type KafkaConfig struct {
	// Client holds the seed brokers and whatever else connecting takes.
	Client []kgo.Opt
	// Group is the Kafka group in which nodes elect their leader.
	Group string
	// AdvertiseURL is where other nodes reach this one.
	AdvertiseURL string
	// NeverLead keeps the node out of elections' results.
	NeverLead bool
	// Unfenced writes without transactions, for clusters that have none. A
	// deposed leader's late record can then overwrite a good one.
	Unfenced          bool
	ReplicationFactor int

	SessionTimeout, HeartbeatInterval time.Duration
}

// Security protects the HTTP API and the bundled broker alike.
type Security struct {
	// TLS, if set, returns the listeners' settings. It is called again every few
	// seconds, so that certificates can be replaced. The result also serves for
	// calling other nodes.
	TLS func() (*tls.Config, error)
	// AccessFile grants rights, and turns access control on. PasswordFile is in
	// htpasswd format. Both are read again when they change.
	AccessFile, PasswordFile string
	// OIDCIssuer and OIDCAudience are what a bearer token must carry, and
	// OIDCGroupsClaim names the claims that list its groups, with commas between them.
	OIDCIssuer, OIDCAudience, OIDCGroupsClaim string
	// OIDCIssuers are further issuers.
	OIDCIssuers []Issuer
}

// Issuer is an OIDC issuer whose bearer tokens are accepted.
type Issuer struct {
	// URL is spelled as the tokens' iss claim spells it.
	URL string
	// Name keeps the issuer's subjects and groups apart from those of others: the
	// access file calls them token@NAME:SUB and group@NAME:GROUP. All issuers
	// without a name share token:SUB and group:GROUP.
	Name string
	// Audience is what the tokens' aud claim must hold.
	Audience string
	// GroupClaims list a token's groups; by default "groups". A name such as
	// "realm_access.roles" leads into nested objects, and "scope" is split at spaces.
	GroupClaims []string
}

func (c Config) withDefaults() Config {
	c.Listen = cmp.Or(c.Listen, DefaultListen)
	c.Broker.Listen = cmp.Or(c.Broker.Listen, DefaultBrokerListen)
	c.Topic = cmp.Or(c.Topic, DefaultTopic)
	c.Keys.Topic = cmp.Or(c.Keys.Topic, DefaultKeysTopic)
	c.MaxRequestBytes = cmp.Or(c.MaxRequestBytes, DefaultMaxRequestBytes)
	c.MaxRequestMemory = cmp.Or(c.MaxRequestMemory, DefaultMaxRequestMemory)
	c.IncompatibleCode = cmp.Or(c.IncompatibleCode, http.StatusConflict)
	c.PathPrefix = strings.TrimSuffix(c.PathPrefix, "/")
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.Registry.Logger = cmp.Or(c.Registry.Logger, c.Logger)
	return c
}

// ownTopics matches the topics that hold the registry's state. On the bundled
// broker only this process may change them, and only admins may read them.
func (c *Config) ownTopics() []string {
	return []string{c.Topic, c.Keys.Topic, "_kanon_*"}
}

func (c *Config) group() string {
	if c.Kafka == nil {
		return DefaultGroup
	}
	return cmp.Or(c.Kafka.Group, DefaultGroup)
}
