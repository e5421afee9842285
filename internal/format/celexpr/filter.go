package celexpr

import (
	"fmt"
	"strings"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/kanon/kanon/internal/format/datum"
	"github.com/kanon/kanon/schemas"
)

// noSuchKey starts CEL's error for an absent field, and the field's name follows it.
const noSuchKey = "no such key: "

// Filter tests records of any schema with one expression, in which message is the
// record. It is safe for concurrent use.
type Filter struct {
	text     string
	compiled *lru.Cache[schemas.Codec, *compiledFilter]
	// lacked is what Lacked returns, or nil.
	lacked atomic.Pointer[string]
}

type compiledFilter struct {
	records datum.Records
	program *Program
	err     error
}

// NewFilter returns an error if the text is not CEL. Its matches() searches, as the
// CEL specification says.
func NewFilter(text string) (*Filter, error) {
	if err := CheckSyntax(text); err != nil {
		return nil, fmt.Errorf("the filter is not a CEL expression: %w", err)
	}
	const schemasKept = 256
	compiled, err := lru.New[schemas.Codec, *compiledFilter](schemasKept)
	return &Filter{text: text, compiled: compiled}, err
}

// Holds reports whether the expression is true of a body. A record without a field
// that the expression needs gives false, since a topic's versions differ. An error
// means that the record cannot be read, or that the expression makes no sense on it.
func (f *Filter) Holds(codec schemas.Codec, body []byte) (bool, error) {
	c, ok := f.compiled.Get(codec)
	if !ok {
		c = f.compile(codec)
		f.compiled.Add(codec, c)
	}
	if c.err != nil {
		return false, fmt.Errorf("the filter cannot run: %w", c.err)
	}
	record, err := c.records.Open(body)
	if err != nil {
		return false, err
	}
	result, err := c.program.Eval(&Input{Message: record})
	if err != nil && strings.HasPrefix(err.Error(), noSuchKey) {
		f.lacked.CompareAndSwap(nil, new(strings.TrimPrefix(err.Error(), noSuchKey)))
		return false, nil
	}
	holds, isBool := result.(bool)
	if err == nil && !isBool {
		err = datum.Mismatch("true or false", result)
	}
	if err != nil {
		return false, fmt.Errorf("the filter failed: %w", err)
	}
	return holds, nil
}

// Lacked names the first field for whose absence Holds has given false, if there is one.
func (f *Filter) Lacked() (field string, ok bool) {
	if lacked := f.lacked.Load(); lacked != nil {
		return *lacked, true
	}
	return "", false
}

func (f *Filter) compile(codec schemas.Codec) *compiledFilter {
	records, err := datum.Of(codec)
	if err != nil {
		return &compiledFilter{err: err}
	}
	program, err := NewCompiler(records.Type(), Options{Search: true}).Compile(f.text, Scope{Message: records.Type()})
	return &compiledFilter{records, program, err}
}
