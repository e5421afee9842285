// Package jsonata runs the rules of the type JSONATA, which convert records between
// the versions of a subject:
//
//	deserializer, err := avro.NewDeserializer[Order](client, serde.UseLatest(), serde.Executors(jsonata.Executors()...))
//
// An expression sees a record in the JSON notation of the console tools. If it has
// no result, the record stays as it is. The language is JSONata 1.5 with a few later
// functions; an expression that needs more is an error.
//
// Three settings bound the work on one record: jsonata.timeout.ms (60000),
// jsonata.max.depth (1000) and jsonata.cost.limit (67108864), which counts about
// one for each byte that the expression makes.
package jsonata

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/kanon/kanon/internal/format/datum"
	"github.com/kanon/kanon/schemas/contract"
	"github.com/kanon/kanon/serde/rules"
)

// Executors returns the executor of JSONATA.
func Executors() []rules.Executor { return []rules.Executor{executor{}} }

type executor struct{}

func (executor) Type() string { return "JSONATA" }

// limits bound one evaluation.
type limits struct {
	timeout     time.Duration
	depth, cost int
}

func readLimits(c *rules.Context) (l limits, err error) {
	read := func(name string, fallback int) int {
		text := c.Setting(name)
		if text == "" {
			return fallback
		}
		n, parseErr := strconv.ParseInt(text, 10, 32)
		if parseErr != nil || n <= 0 {
			err = fmt.Errorf("the setting %s is %q, which is not a positive whole number", name, text)
		}
		return int(n)
	}
	l.timeout = time.Duration(read("jsonata.timeout.ms", 60_000)) * time.Millisecond
	l.depth, l.cost = read("jsonata.max.depth", 1000), read("jsonata.cost.limit", 64<<20)
	return l, err
}

func (executor) Compile(c *rules.Context) (rules.Func, error) {
	limits, err := readLimits(c)
	if err != nil {
		return nil, err
	}
	program, err := parse(c.Rule.Expr)
	if err != nil {
		return nil, fmt.Errorf("its expression does not compile: %w", err)
	}
	r := &rule{Context: c, program: program, limits: limits}
	return r.run, nil
}

type rule struct {
	*rules.Context
	program *program
	limits  limits
	// machines holds idle machines, since each runs one evaluation at a time.
	machines sync.Pool
}

// evaluate runs the program's tree.
func (r *rule) evaluate(ctx context.Context, text []byte) ([]byte, error) {
	m, ok := r.machines.Get().(*machine)
	if !ok {
		var err error
		if m, err = newMachine(r.program, r.limits); err != nil {
			return nil, err
		}
	}
	defer r.machines.Put(m)
	return m.run(ctx, text)
}

func (r *rule) run(ctx context.Context, body []byte) ([]byte, error) {
	// Between two versions, a body is JSON text already.
	_, isText := r.Codec.(datum.AnyJSON)
	text := body
	var err error
	if !isText {
		if text, err = datum.AppendText(r.Codec, nil, body); err != nil {
			return nil, err
		}
	}
	var result []byte
	if patch := r.program.patch; patch != nil {
		result, err = patch.apply(text, func() ([]byte, error) { return r.evaluate(ctx, text) })
	} else {
		result, err = r.evaluate(ctx, text)
	}
	switch {
	case err != nil:
		return nil, err
	case r.Rule.Kind == contract.Condition && string(result) == "false":
		return nil, fmt.Errorf("%w: %s", rules.ErrFalse, r.Rule.Expr)
	case r.Rule.Kind == contract.Condition || result == nil:
		return body, nil
	case string(result) == "null":
		return nil, errors.New("the transform gave null")
	case isText:
		return result, nil
	}
	if body, err = datum.AppendBody(r.Codec, nil, result); err != nil {
		return nil, datum.Misfit(err)
	}
	return body, nil
}
