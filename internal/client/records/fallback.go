package records

import (
	"context"
	"errors"

	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/schemas"
)

// publishEither is publish for a type that may have a fallback schema, as a
// Protobuf type with an edition has one in proto2. A subject that holds either
// form gets no new version. Otherwise the type's own form is registered, or the
// fallback if the registry finds that one invalid.
func (l *Local) publishEither(ctx context.Context, subject string, local schemas.Schema) (*Schema, error) {
	if l.fallback == nil {
		return l.publish(ctx, subject, local)
	}
	lookup := *l
	lookup.Settings.Choice = binding.Lookup
	found, err := lookup.publish(ctx, subject, local)
	if isRefusal(ctx, err) {
		found, err = lookup.publish(ctx, subject, l.fallback)
	}
	if !isRefusal(ctx, err) || l.Settings.Choice == binding.Lookup {
		return found, err
	}
	found, err = l.publish(ctx, subject, local)
	if isRefusal(ctx, err) && !errors.Is(err, ErrIncompatible) && !errors.Is(err, ErrUnsupportedRule) {
		return l.publish(ctx, subject, l.fallback)
	}
	return found, err
}

// isRefusal reports whether an error is the registry's answer about a schema.
func isRefusal(ctx context.Context, err error) bool {
	return err != nil && !Transient(err) && ctx.Err() == nil
}
