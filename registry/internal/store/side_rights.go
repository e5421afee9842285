package store

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Denied reports whether Kafka keeps this node from the topic. Kafka does not
// say then whether the topic exists.
func (t *Side) Denied(ctx context.Context) bool {
	_, err := t.open(ctx, false)
	return errors.Is(err, kerr.TopicAuthorizationFailed)
}
