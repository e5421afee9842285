package proxy

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/allrules"
	"github.com/kanon/kanon/internal/client/encryption"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/format/rulechain"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/rules"
)

// Rules run with the proxy's KMS credentials and its connection to Kafka. This
// file keeps them from doing for a caller what that caller may not do.

func (p *Proxy) rulesConfig(client *serde.Client, qualify func(subject string) string) rulechain.Config {
	config := allrules.Config(allrules.Options{DeadLetters: deadLetters{p}, Settings: p.config.ruleSettings})
	for _, executor := range encryption.Executors(guardedKeys{encryption.Remote(client)}, p.config.KMSDrivers...) {
		config.Executors = append(config.Executors, guardedDecryption{executor, qualify})
	}
	return config
}

var errMayNotDecrypt = errors.New("the caller may not decrypt")

// guardedKeys lends a data key only to a caller who may decrypt the key's own subject.
type guardedKeys struct{ encryption.Source }

func (guardedKeys) Permit(ctx context.Context, subject string) error {
	if httpd.Caller(ctx).Principal.MayDecrypt(subject) {
		return nil
	}
	return errMayNotDecrypt
}

// guardedDecryption decrypts only for a caller who has that right on the rule's subject too.
type guardedDecryption struct {
	rules.Executor
	qualify func(subject string) string
}

func (g guardedDecryption) Compile(c *rules.Context) (rules.Func, error) {
	run, err := g.Executor.Compile(c)
	if run == nil || c.Mode != rules.Read {
		return run, err
	}
	subject := g.qualify(c.Subject)
	return func(ctx context.Context, body []byte) ([]byte, error) {
		var plain []byte
		err := errMayNotDecrypt
		if httpd.Caller(ctx).Principal.MayDecrypt(subject) {
			plain, err = run(ctx, body)
		}
		switch {
		case !errors.Is(err, errMayNotDecrypt):
			return plain, err
		case g.Type() == "ENCRYPT":
			// The other fields can still be read.
			return body, nil
		}
		return nil, records.Markf(records.ErrUnauthorized, "this needs the decrypt right on the subject %q, and on any whose keys it uses", subject)
	}, err
}

// deadLetters writes what the action DLQ sends, if the caller may write to that topic.
type deadLetters struct{ proxy *Proxy }

func (d deadLetters) Produce(ctx context.Context, record *kgo.Record, promise func(*kgo.Record, error)) {
	c := &call{Call: httpd.Caller(ctx), Proxy: d.proxy, context: ctx}
	e := &entry{record: record, failure: c.requireTopic(registry.Write, record.Topic)}
	record.Partition = anyPartition
	c.sendEntry(e)
	promise(record, c.outcome(ctx, e))
}
