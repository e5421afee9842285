package auth

import (
	"context"
	"crypto/tls"
	"strings"
	"sync"

	"github.com/kanon/kanon/broker"
	"github.com/kanon/kanon/registry"
)

// KafkaAccess returns the same principals and rights for the bundled broker, or
// nil while access control is off. Connections outlive reloads, so each request
// is judged by the files as they are then.
func (a *Authority) KafkaAccess() broker.Access {
	if a == nil {
		return nil
	}
	return &kafkaAccess{authority: a}
}

type kafkaAccess struct {
	authority *Authority
	// bearers maps a principal's name to what its latest token said.
	bearers sync.Map
}

var kafkaRights = map[broker.Right]registry.Right{broker.Read: registry.Read, broker.Write: registry.Write, broker.Admin: registry.Admin}

func (k *kafkaAccess) Password(ctx context.Context, user, password string) (string, error) {
	if err := k.authority.current.Load().passwords.verify(ctx, user, password); err != nil {
		return "", k.refused(err)
	}
	return userPrefix + user, nil
}

func (k *kafkaAccess) Token(ctx context.Context, token string) (string, error) {
	bearer, err := k.authority.tokens.verify(ctx, token)
	if err != nil {
		return "", k.refused(err)
	}
	k.bearers.Store(bearer.name, bearer)
	return bearer.name, nil
}

func (k *kafkaAccess) refused(err error) error {
	k.authority.Audit(Denied, nil, "request", "Kafka SASL", "reason", err)
	return err
}

func (k *kafkaAccess) Certificate(state *tls.ConnectionState) (string, bool) {
	name := certificateName(state)
	return name, name != Anonymous || k.authority.current.Load().anonymous.HasRights()
}

func (k *kafkaAccess) principal(name string) *Principal {
	f := k.authority.current.Load()
	if user, ok := strings.CutPrefix(name, userPrefix); ok && f.passwords.hashes[user] == nil {
		return &Principal{Name: name}
	}
	known, _ := k.bearers.Load(name)
	// As in Kafka, a connection outlives its token unless the broker asks for a new
	// one. Clients take a sudden lack of rights for fatal.
	token, _ := known.(bearer)
	return f.rights.principal(name, token.groups...)
}

func (k *kafkaAccess) Allow(name, topic string, right broker.Right) bool {
	p := k.principal(name)
	granted := k.authority.AllowsTopic(p, kafkaRights[right], topic)
	if !granted {
		k.authority.Audit(Denied, p, "request", "Kafka "+right.String(), "topic", topic)
	} else if right == broker.Admin {
		k.authority.Audit(allowed, p, "request", "Kafka "+right.String(), "topic", topic)
	}
	return granted
}

func (k *kafkaAccess) Visible(name, topic string) bool {
	return k.authority.AllowsTopic(k.principal(name), registry.Read, topic)
}
