package auth

import (
	"context"
	"crypto/tls"
	"strings"

	"github.com/kanon/kanon/broker"
	"github.com/kanon/kanon/registry"
)

// KafkaAccess returns the same principals and rights for the bundled broker, or
// nil while access control is off.
func (a *Authority) KafkaAccess() broker.Access {
	if a == nil {
		return nil
	}
	return kafkaAccess{a}
}

type kafkaAccess struct{ authority *Authority }

func (k kafkaAccess) Password(ctx context.Context, user, password string) (broker.Principal, error) {
	if err := k.authority.current.Load().passwords.verify(ctx, user, password); err != nil {
		return nil, k.refused(err)
	}
	return kafkaClient{k.authority, userPrefix + user, nil}, nil
}

// Token lets a connection outlive its token, as Kafka does, unless the broker asks
// for a new one. Clients take a sudden lack of rights for fatal.
func (k kafkaAccess) Token(ctx context.Context, token string) (broker.Principal, error) {
	bearer, err := k.authority.tokens.verify(ctx, token)
	if err != nil {
		return nil, k.refused(err)
	}
	return kafkaClient{k.authority, bearer.name, bearer.groups}, nil
}

func (k kafkaAccess) refused(err error) error {
	Audit(k.authority.config.Logger, Denied, unknown, "request", "Kafka SASL", "reason", err)
	return err
}

func (k kafkaAccess) Certificate(state *tls.ConnectionState) (broker.Principal, bool) {
	name := certificateName(state)
	return kafkaClient{k.authority, name, nil}, name != Anonymous || k.authority.current.Load().anonymous.HasRights()
}

// kafkaClient is who is on one connection. Connections outlive reloads, so each
// request is judged by the files as they are then.
type kafkaClient struct {
	authority *Authority
	name      string
	groups    []string
}

var _ broker.AuditedPrincipal = kafkaClient{}

var kafkaRights = map[broker.Right]registry.Right{broker.Read: registry.Read, broker.Write: registry.Write, broker.Admin: registry.Admin}

func (c kafkaClient) Name() string { return c.name }

func (c kafkaClient) principal() *Principal {
	f := c.authority.current.Load()
	if user, ok := strings.CutPrefix(c.name, userPrefix); ok && f.passwords.hashes[user] == nil {
		return &Principal{Name: c.name}
	}
	return f.rights.principal(c.name, c.groups...)
}

func (c kafkaClient) Allow(topic string, right broker.Right) bool {
	granted := c.Holds(topic, right)
	if !granted {
		c.Denied(right.String(), topic)
	} else if right == broker.Admin {
		c.audit(allowed, right.String(), topic)
	}
	return granted
}

func (c kafkaClient) Visible(topic string) bool { return c.Holds(topic, broker.Read) }

func (c kafkaClient) Holds(topic string, right broker.Right) bool {
	return c.authority.AllowsTopic(c.principal(), kafkaRights[right], topic)
}

func (c kafkaClient) Denied(request, topic string) { c.audit(Denied, request, topic) }

func (c kafkaClient) audit(outcome, request, topic string) {
	Audit(c.authority.config.Logger, outcome, c.name, "request", "Kafka "+request, "topic", topic)
}
