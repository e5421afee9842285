package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"time"
)

// Config is how a broker is set up. Only Dir is required.
type Config struct {
	// Dir is the data directory. It is created if missing, and locked against
	// other brokers until Close.
	Dir string
	// Advertise is the host and port that clients are told to connect to. If it
	// is empty, each is told the address that it connected to.
	Advertise string
	// ProtectedTopics can be created, written, trimmed, grown, reconfigured and
	// deleted only through Dial. They are never validated, and Open checks them
	// in full for damage.
	// The protection goes by name, so it also covers a topic that does not exist
	// yet: nobody else can create it first. A name that ends in "*" covers every
	// topic that starts with the rest.
	ProtectedTopics []string
	// Settings holds broker settings under Kafka's names, as docs/broker.md lists
	// them. An unknown name is an error.
	Settings map[string]string
	// Validator checks the records of topics that ask for it. Without one, such
	// topic settings are refused.
	Validator Validator
	// Access authenticates clients and grants them topics. Without one, there is
	// no SASL and everything is allowed.
	Access Access
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// Validator decides whether keys and values may be stored.
type Validator interface {
	// Checker is called for each produced batch, once for keys and once for
	// values as the topic asks. The result is called from one goroutine, for
	// that batch only, so it may remember what it has looked up. ctx ends when the
	// producer disconnects, the broker stops or the batch runs out of time, and a
	// check that can take long should then return ctx's error.
	Checker(ctx context.Context, rule ValidationRule) Checker
}

// Checker says why a key or value, which is never null, must be refused. The
// producer gets the error's text. It must not keep or change its arguments.
type Checker func(data []byte, headers []Header) error

// ErrValidatorUnavailable means, when wrapped in a Checker's error, that no verdict
// can be given now. The producer is told to try again.
var ErrValidatorUnavailable = errors.New("records cannot be validated now")

// ValidationRule is what a topic asks of its keys or of its values.
type ValidationRule struct {
	Topic string
	// Key is true for keys and false for values.
	Key bool
	// Strategy is "TopicNameStrategy", "RecordNameStrategy" or "TopicRecordNameStrategy".
	Strategy string
	// Payload asks that the bytes be checked against the schema, and not only
	// that its ID be registered under the right subject.
	Payload bool
	// Conditions asks that the record also meet the write conditions among its
	// schema's rules. It is set only together with Payload.
	Conditions bool
	// Budget is how long the payloads of one batch may take to check. Beyond it,
	// records are to be refused. Zero sets no bound.
	Budget time.Duration
}

// Header is a record's header. Value is nil if it is null.
type Header struct{ Key, Value []byte }

// Right is something that a principal may do with a topic. None implies another.
type Right int

// The rights on a topic.
const (
	// Read covers fetching, and committing offsets.
	Read Right = iota + 1
	// Write covers producing.
	Write
	// Admin covers creating, deleting, trimming, growing and changing settings.
	Admin
)

func (r Right) String() string {
	return map[Right]string{Read: "read", Write: "write", Admin: "admin"}[r]
}

// ErrAccessUnavailable is wrapped by an Access that cannot check credentials now.
// The connection is then closed, which clients retry; a refusal they take for fatal.
var ErrAccessUnavailable = errors.New("credentials cannot be checked now")

// Access authenticates clients. It is never asked about connections from Dial. Its
// methods, and those of its principals, are called concurrently.
type Access interface {
	// Password checks SASL PLAIN credentials.
	Password(ctx context.Context, user, password string) (Principal, error)
	// Token checks a SASL OAUTHBEARER token.
	Token(ctx context.Context, token string) (Principal, error)
	// Certificate reports whether a new connection may do without SASL, and as
	// whom. The state is nil without TLS.
	Certificate(state *tls.ConnectionState) (principal Principal, ok bool)
}

// Principal is who is on one connection, with the rights that its credentials give.
type Principal interface {
	// Name is what groups and transactional IDs belong to.
	Name() string
	// Allow decides on an operation. It is asked once for each topic in a request,
	// so that it can be audited.
	Allow(topic string, right Right) bool
	// Visible reports whether a topic, its settings and its offsets may be listed.
	Visible(topic string) bool
}

// AuditedPrincipal is a Principal whose Allow keeps an audit trail. With these
// further methods, the trail holds what a client tried and nothing else. Of any
// other Principal the broker calls Allow in their place.
type AuditedPrincipal interface {
	Principal
	// Holds answers as Allow would, and records nothing. It is asked when a client
	// wants to know its authorized operations. The topic "*" stands for all topics.
	Holds(topic string, right Right) bool
	// Denied records that a request, such as "Metadata", named a topic that is not Visible.
	Denied(request, topic string)
}
