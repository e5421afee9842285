// Package auth says who is asking and what they may do, for the HTTP API, the web
// pages and the bundled broker alike.
package auth

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/kanon/kanon/broker"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/base/textfile"
	"github.com/kanon/kanon/registry"
)

// ForwardedFor is the header in which one node tells another whose request it is
// forwarding. Only a certificate listed under nodes is believed.
const ForwardedFor = "Kanon-Forwarded-For"

// ErrUnavailable is wrapped when credentials could not be checked at all.
var ErrUnavailable = broker.ErrAccessUnavailable

// verifiedCredentials bounds the credentials that need no second check.
const verifiedCredentials = 10_000

// Config names the sources of principals and rights.
type Config struct {
	AccessFile, PasswordFile string
	Issuers                  []Issuer
	// OwnTopics match the topics that hold the registry's state. Only admins of all subjects may read them.
	OwnTopics []string
	Logger    *slog.Logger
}

// Authority identifies principals. A nil Authority is access control turned off.
type Authority struct {
	config  Config
	tokens  issuers
	current atomic.Pointer[files]
	// The texts are those that current was made from, and nil at first.
	rightsText, passwordsText *string
}

// files is one reading of the access and password files.
type files struct {
	rights    *rights
	passwords *passwords
	anonymous *Principal
	verified  *lru.Cache[[sha256.Size]byte, verified]
}

type verified struct {
	principal *Principal
	// current is nil for a password, which holds as long as the files do.
	current func() bool
}

// New reads the files. It returns nil if the config turns nothing on.
func New(config Config) (*Authority, error) {
	switch {
	case config.AccessFile == "" && config.PasswordFile == "" && len(config.Issuers) == 0:
		return nil, nil
	case config.AccessFile == "":
		return nil, errors.New("authentication needs an access file, since whatever it does not grant is denied")
	}
	tokens, err := newIssuers(config.Issuers, config.Logger)
	if err != nil {
		return nil, err
	}
	a := &Authority{config: config, tokens: tokens}
	if err := a.Reload(); err != nil {
		return nil, err
	}
	return a, nil
}

// Reload takes up changes to the files. One that gives an error keeps its earlier
// contents, and does not hold the other back. Calls must not overlap.
func (a *Authority) Reload() error {
	if a == nil {
		return nil
	}
	earlier := a.current.Load()
	f := &files{rights: new(rights), passwords: new(passwords)}
	if earlier != nil {
		f.rights, f.passwords = earlier.rights, earlier.passwords
	}
	rightsChanged, rightsErr := reread(a.config.AccessFile, &a.rightsText, &f.rights, parseRights)
	passwordsChanged, passwordsErr := reread(a.config.PasswordFile, &a.passwordsText, &f.passwords, parsePasswords)
	if passwordsChanged && len(f.passwords.hashes) == 0 {
		a.config.Logger.Warn("the htpasswd file has no users, so no password is accepted", "file", a.config.PasswordFile)
	}
	if rightsChanged || passwordsChanged {
		f.anonymous = f.rights.principal(Anonymous)
		f.verified, _ = lru.New[[sha256.Size]byte, verified](verifiedCredentials) // The size is valid.
		a.current.Store(f)
		if earlier != nil {
			a.config.Logger.Info("reloaded rights and passwords", "grants", len(f.rights.Grants), "users", len(f.passwords.hashes))
		}
	}
	return errors.Join(rightsErr, passwordsErr)
}

// RenewKeys has the issuers' keys fetched again before the next token is accepted.
func (a *Authority) RenewKeys() {
	if a == nil {
		return
	}
	for _, issuer := range a.tokens {
		issuer.keys.renewAt(time.Time{})
	}
}

// reread replaces a file's last text and its parsed form, if it has a new and valid one.
func reread[T any](path string, last **string, parsed *T, parse func(string) (T, error)) (changed bool, err error) {
	if path == "" {
		return false, nil
	}
	text, err := textfile.Read(path)
	if err != nil || *last != nil && **last == text {
		return false, err
	}
	fresh, err := parse(text)
	if err != nil {
		return false, fmt.Errorf("%s: %w", path, err)
	}
	*last, *parsed = &text, fresh
	return true, nil
}

// Identify returns a request's principal: that of its Authorization header, else
// of its client certificate, else the anonymous one.
func (a *Authority) Identify(r *http.Request) (*Principal, error) {
	if a == nil {
		return nil, nil
	}
	f := a.current.Load()
	if header := r.Header.Get("Authorization"); header != "" {
		return f.remembered(header, func() (verified, error) {
			if user, password, ok := r.BasicAuth(); ok {
				return f.verifyPassword(r.Context(), user, password)
			}
			if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
				return a.verifyToken(r.Context(), f, token)
			}
			return verified{}, errors.New("the Authorization header is neither Basic nor Bearer")
		})
	}
	name := certificateName(r.TLS)
	if origin := r.Header.Get(ForwardedFor); origin != "" && origin != name {
		if !slices.Contains(f.rights.Nodes, name) || origin != Anonymous && !strings.HasPrefix(origin, certPrefix) {
			return nil, fmt.Errorf("%s forwarded a request for someone else, and is not listed under nodes in the access file", name)
		}
		name = origin
	}
	if name == Anonymous {
		return f.anonymous, nil
	}
	return f.rights.principal(name), nil
}

// Challenges returns the WWW-Authenticate values for a 401.
func (a *Authority) Challenges() (challenges []string) {
	if a == nil {
		return nil
	}
	if a.config.PasswordFile != "" {
		challenges = append(challenges, `Basic realm="Kanon", charset="UTF-8"`)
	}
	if len(a.tokens) > 0 {
		challenges = append(challenges, `Bearer realm="Kanon"`)
	}
	return challenges
}

// IsNode reports whether a connection's certificate is listed under nodes.
func (a *Authority) IsNode(state *tls.ConnectionState) bool {
	return a != nil && slices.Contains(a.current.Load().rights.Nodes, certificateName(state))
}

// AllowsTopic reports whether a principal has a right on a Kafka topic.
func (a *Authority) AllowsTopic(p *Principal, right registry.Right, topic string) bool {
	switch {
	case a == nil:
		return true
	case matchesAny(a.config.OwnTopics, topic):
		return p.Allows(registry.Admin, subjectname.AllContexts)
	}
	return p.allowsTopic(right, topic)
}

// AllowsGroup reports whether a principal has a right on a consumer group. A
// group that no grant names is open to all, and only its topics are guarded.
func (a *Authority) AllowsGroup(p *Principal, right registry.Right, group string) bool {
	if a == nil {
		return true
	}
	named := slices.ContainsFunc(a.current.Load().rights.Grants, func(g grant) bool { return matchesAny(g.ConsumerGroups, group) })
	return !named || slices.ContainsFunc(p.grants, func(g *grant) bool { return g.allowsInKafka(right) && matchesAny(g.ConsumerGroups, group) })
}

// Audit logs a change or a denial, whatever the log level.
func Audit(logger *slog.Logger, outcome, principal string, details ...any) {
	record := slog.NewRecord(time.Now(), slog.LevelInfo, "audit", 0)
	record.Add("outcome", outcome, "principal", principal)
	record.Add(details...)
	_ = logger.Handler().Handle(context.Background(), record) // There is nowhere else to report it.
}

// The outcomes in audit lines.
const (
	Changed = "changed"
	Denied  = "denied"
	// allowed is for the bundled broker, which does not tell how a request ended.
	allowed = "allowed"
)

// remembered spares a slow hash or a signature check for credentials seen before.
func (f *files) remembered(credentials string, verify func() (verified, error)) (*Principal, error) {
	key := sha256.Sum256([]byte(credentials))
	if known, ok := f.verified.Get(key); ok && (known.current == nil || known.current()) {
		return known.principal, nil
	}
	result, err := verify()
	if err == nil {
		f.verified.Add(key, result)
	}
	return result.principal, err
}

func (f *files) verifyPassword(ctx context.Context, user, password string) (verified, error) {
	if err := f.passwords.verify(ctx, user, password); err != nil {
		return verified{}, err
	}
	return verified{principal: f.rights.principal(userPrefix + user)}, nil
}

func (a *Authority) verifyToken(ctx context.Context, f *files, token string) (verified, error) {
	bearer, err := a.tokens.verify(ctx, token)
	if err != nil {
		return verified{}, err
	}
	return verified{f.rights.principal(bearer.name, bearer.groups...), bearer.current}, nil
}

// certificateName names a verified client certificate by its common name.
func certificateName(state *tls.ConnectionState) string {
	if state == nil || len(state.VerifiedChains) == 0 {
		return Anonymous
	}
	return certPrefix + state.VerifiedChains[0][0].Subject.CommonName
}
