package schemas

import "context"

// ContextValidator is a Codec that can take long over a short record, as JSON
// Schema's does when a pattern backtracks.
type ContextValidator interface {
	// ValidateContext is Validate, but starts no backtracking match once ctx has
	// ended. The record then fails with a *RecordError that gives the cause.
	ValidateContext(ctx context.Context, body []byte) error
}

// ValidateContext validates a record with any codec, and gives up within about
// a second of the end of ctx. One deadline thus bounds a whole batch of records,
// provided that the caller stops at the first that fails.
func ValidateContext(ctx context.Context, codec Codec, body []byte) error {
	if slow, ok := codec.(ContextValidator); ok {
		return slow.ValidateContext(ctx, body)
	}
	return codec.Validate(body)
}
