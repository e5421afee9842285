package serde

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/kanon/kanon/internal/client/readerset"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/format/binding"
)

// DeclareReader makes a deserializer tell a Kanon registry that the application of
// this name reads with its schema, so that a check of a new version names the
// application if the version would break it. The deserializer needs a schema of its
// own, from its type or from [Schema].
//
// It declares itself for each subject at the first record of that subject. A failure,
// as with another make of registry, never fails a record. It goes to
// [Hooks.Undeclared], or without such a hook to the default logger.
func DeclareReader(name string) Option { return func(s *binding.Settings) { s.ReaderName = name } }

// declarer declares one deserializer's schema, once for each subject.
type declarer struct {
	client   *Client
	local    *records.Local
	declared *records.Cache[struct{}]
}

// newDeclarer returns nil if the deserializer has no name to declare.
func newDeclarer(client *Client, local *records.Local) (*declarer, error) {
	if local.Settings.ReaderName == "" {
		return nil, nil
	}
	if local.Settings.Schema == nil {
		return nil, errors.New("serde.DeclareReader needs the schema that the deserializer reads with: give serde.Schema, or use a generated type")
	}
	return &declarer{client, local, records.NewCache[struct{}](client.path)}, readerset.CheckName(local.Settings.ReaderName)
}

// declare tries again after an outage or a lack of rights, the next time that the
// deserializer meets a new topic or schema.
func (d *declarer) declare(ctx context.Context, subject string) {
	if d == nil || subject == "" {
		return
	}
	_, _ = d.declared.Load(ctx, subject, records.Forever, func(ctx context.Context) (struct{}, error) {
		err := d.send(ctx, readerset.Key{Subject: subject, Name: d.local.Settings.ReaderName})
		if err != nil {
			d.client.config.observers.undeclared(subject, err)
		}
		if records.Transient(err) {
			return struct{}{}, err
		}
		return struct{}{}, nil
	})
}

func (d *declarer) send(ctx context.Context, key readerset.Key) error {
	schema, _, err := d.local.Load(ctx)
	if err != nil {
		return err
	}
	return d.client.call(ctx, fmt.Sprintf("declaring the %v", key), http.MethodPut, key.Path(), nil, readerset.New(key, schema), nil)
}

func (o observers) undeclared(subject string, err error) {
	told := false
	for _, hooks := range o {
		if hooks.Undeclared != nil {
			hooks.Undeclared(subject, err)
			told = true
		}
	}
	if !told {
		logUndeclared(slog.Default(), subject, err)
	}
}

func logUndeclared(log *slog.Logger, subject string, err error) {
	log.Warn("the schema registry does not know of this reader", "subject", subject, "error", err)
}
