package encryption

import (
	"context"
	"errors"
	"net/http"

	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/serde"
)

// Source is a key registry. With deleted, a read also finds a soft-deleted key.
// Its errors are given their meaning by [Classify].
type Source interface {
	KEK(ctx context.Context, name string, deleted bool) (keyset.KEK, error)
	DEK(ctx context.Context, id keyset.DEKID, deleted bool) (keyset.DEK, error)
	CreateKEK(ctx context.Context, kek keyset.KEK) (keyset.KEK, error)
	CreateDEK(ctx context.Context, dek keyset.DEK) (keyset.DEK, error)
}

// Guard is a [Source] whose keys serve callers with different rights.
type Guard interface {
	// Permit is asked before each decryption. The subject is the qualified one that owns
	// the data key, which an alias makes another than the rule's.
	Permit(ctx context.Context, subject string) error
}

var (
	errNoKey    = errors.New("no such key")
	errConflict = errors.New("the key exists")
)

// Classify gives an error of a key registry the meaning of its HTTP status
// and error_code, which are 0 if the registry gave no answer.
func Classify(status, code int, err error) error {
	switch {
	case err == nil:
		return nil
	case code == keyset.CodeNotFound:
		return mark(errNoKey, err)
	case status == http.StatusConflict:
		return mark(errConflict, err)
	case status == http.StatusUnauthorized || status == http.StatusForbidden || errors.Is(err, serde.ErrUnauthorized):
		return mark(serde.ErrUnauthorized, err)
	case status == 0 || status == http.StatusNotFound || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		// A 404 without the key registry's code says nothing about the key.
		return unavailable(err)
	default:
		return err
	}
}

// markedError matches a sentinel, and has the text of its cause alone.
type markedError struct{ kind, cause error }

func (e markedError) Error() string   { return e.cause.Error() }
func (e markedError) Unwrap() []error { return []error{e.kind, e.cause} }

func mark(kind, cause error) error { return markedError{kind, cause} }

func unavailable(cause error) error { return mark(serde.ErrUnavailable, cause) }

// Remote returns the key registry at a client's URLs.
func Remote(client *serde.Client) Source { return remoteSource{remote.New(client)} }

type remoteSource struct{ client *remote.Client }

func classified[T any](result T, err error) (T, error) {
	return result, Classify(remote.Status(err), remote.Code(err), err)
}

func (s remoteSource) KEK(ctx context.Context, name string, deleted bool) (keyset.KEK, error) {
	return classified(s.client.KEK(ctx, name, deleted))
}

func (s remoteSource) DEK(ctx context.Context, id keyset.DEKID, deleted bool) (keyset.DEK, error) {
	return classified(s.client.DEK(ctx, id, deleted))
}

func (s remoteSource) CreateKEK(ctx context.Context, kek keyset.KEK) (keyset.KEK, error) {
	return classified(s.client.CreateKEK(ctx, kek, false))
}

func (s remoteSource) CreateDEK(ctx context.Context, dek keyset.DEK) (keyset.DEK, error) {
	return classified(s.client.CreateDEK(ctx, dek, false))
}
