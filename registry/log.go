package registry

import (
	"context"
	"errors"
)

// Record is one record of the schemas topic. A nil Value is a tombstone.
type Record struct {
	Key, Value []byte
	// Offset and Timestamp, in milliseconds, are set on records that were read.
	Offset, Timestamp int64
	// Author says who asked for the record, and may be nil. A log may keep it in a
	// header, which other registries ignore.
	Author []byte
}

// Log is the schemas topic. It hands every committed record to the registry's
// Apply, in order and never half a batch or transaction, from one goroutine.
type Log interface {
	// Lead returns nil if this node may append now. It waits briefly through
	// an election, and names another leader with a *NotLeaderError.
	Lead(ctx context.Context) error
	// Append writes records as one batch or transaction and returns once they
	// have been applied. They were decided on the log up to and including
	// offset after; if another writer's record, other than a NOOP, lies between
	// that and them, Append fails. A *NotLeaderError or ErrTooLarge means that
	// nothing was written; after any other error the outcome is unknown, and
	// Lead does not return nil until it is known. Calls never overlap.
	Append(ctx context.Context, after int64, records []Record) error
	// CatchUp returns once everything committed before the call has been
	// applied. It is free where this node is the only writer, shared between
	// callers elsewhere, and fails at once while the log is known to be away.
	CatchUp(ctx context.Context) error
	// MaxAppendBytes is the most that keys and values, with RecordOverhead for
	// each record, may add up to in one Append. A delete or undelete is appended even
	// if it is larger, and the log may then compress it or give ErrTooLarge.
	MaxAppendBytes() int
}

// RecordOverhead is what a record may take beyond its key and value.
const RecordOverhead = 32

// Errors that a Log wraps.
var (
	ErrTooLarge = errors.New("the write is too large for the schemas topic")
	ErrNoLeader = errors.New("no leader is known")
)

// NotLeaderError says that a write belongs to another node.
type NotLeaderError struct {
	// URL is the leader's base URL, or "" if it is not known yet.
	URL string
}

func (e *NotLeaderError) Error() string { return "this node is not the leader" }
