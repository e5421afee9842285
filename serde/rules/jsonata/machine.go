package jsonata

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	library "github.com/xiatechs/jsonata-go"
	"github.com/xiatechs/jsonata-go/jparse"
)

// machineName is the variable under which a program finds its machine.
const machineName = "_kanon"

// valueCost is what each value counts against the cost limit, beside its text.
const valueCost = 16

// machine evaluates one program, on one record at a time.
type machine struct {
	expr   *library.Expr
	limits limits

	// The rest belongs to the evaluation that is under way.
	interrupted        func() error
	deadline           time.Time
	depth, cost, ticks int
	decoder            decoder
}

// abort is the panic that ends an evaluation. An error that is returned to the
// library instead would come back with the record's values in its text.
type abort struct{ err error }

func fail(format string, args ...any) { panic(abort{fmt.Errorf(format, args...)}) }

func newMachine(p *program, l limits) (*machine, error) {
	m := &machine{expr: library.MustCompile("null"), limits: l}
	// The library has no way to run a tree but one that it has parsed itself. The
	// unsafe write is valid because the field has the type jparse.Node, and nothing
	// else holds the new expression yet.
	tree := reflect.ValueOf(m.expr).Elem().FieldByName("node")
	*(*jparse.Node)(tree.Addr().UnsafePointer()) = p.tree
	variables := map[string]any{machineName: m}
	for _, name := range p.builtins {
		var err error
		if variables[name], err = m.builtin(name); err != nil {
			return nil, err
		}
	}
	return m, m.expr.RegisterVars(variables)
}

// run returns the result as JSON text, or nil if the expression has none.
func (m *machine) run(ctx context.Context, text []byte) (result []byte, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case abort:
			err = cause.err
		default:
			err = fmt.Errorf("the JSONata library cannot run the expression: %v", cause)
		}
	}()
	const passes = 16 // how often an expression may handle the whole record
	m.interrupted, m.deadline = ctx.Err, time.Time{}
	m.depth, m.cost, m.ticks = 0, m.limits.cost+passes*valueCost*len(text), 0
	record := m.decoder.document(text)
	if _, isArray := record.([]any); isArray {
		// The library would apply each path to the items instead.
		return nil, errors.New("JSONata rules do not support a record that is an array")
	}
	value, err := m.expr.Eval(record)
	if errors.Is(err, library.ErrUndefined) {
		return nil, nil
	}
	if failure, ok := errors.AsType[*library.EvalError](err); ok && failure.Type == library.ErrNonCallable {
		failure.Value = "" // It would show the record.
	}
	if err != nil {
		return nil, err
	}
	return m.appendJSON(make([]byte, 0, len(text)+len(text)/4), value), nil
}

// spend counts work, and now and then looks at the clock.
func (m *machine) spend(cost int) {
	const ticksPerLook = 256
	m.cost -= cost
	if m.cost < 0 || cost < 0 {
		fail("the expression needs more work than the setting jsonata.cost.limit allows")
	}
	m.ticks++
	if m.ticks%ticksPerLook != 0 {
		return
	}
	if m.deadline.IsZero() {
		m.deadline = time.Now().Add(m.limits.timeout)
	}
	if time.Now().After(m.deadline) {
		fail("the expression takes longer than the %v that the setting jsonata.timeout.ms allows", m.limits.timeout)
	}
	if err := m.interrupted(); err != nil {
		panic(abort{err})
	}
}

// charge spends the size of a value, so that sharing cannot make it grow for free.
func (m *machine) charge(value any) {
	switch value := value.(type) {
	case string:
		m.spend(valueCost + len(value))
	case map[string]any:
		m.spend(valueCost)
		for _, member := range value {
			m.charge(member)
		}
	default:
		m.spend(valueCost)
		for _, item := range asList(value) {
			m.charge(item)
		}
	}
}

// asList returns the items of any sort of array, and otherwise nil.
func asList(value any) []any {
	if items, ok := value.([]any); ok {
		return items
	}
	array := reflect.ValueOf(value)
	if array.Kind() != reflect.Slice {
		return nil
	}
	items := make([]any, array.Len())
	for i := range items {
		items[i] = array.Index(i).Interface()
	}
	return items
}

// plain returns what a value of the library holds, or nil if it is undefined.
func plain(value reflect.Value) any {
	if !value.IsValid() {
		return nil
	}
	return value.Interface()
}

// operation is the first argument with which a program calls its machine.
type operation int

const (
	opCharge operation = iota
	opEnter
	opLeave
	opArithmetic
	opRange
	opCompare
	opTransform
)

// Name implements jtypes.Callable.
func (*machine) Name() string { return machineName }

// ParamCount implements jtypes.Callable.
func (*machine) ParamCount() int { return 0 }

// Call implements jtypes.Callable.
func (m *machine) Call(args []reflect.Value) (result reflect.Value, _ error) {
	op, args := operation(args[0].Float()), args[1:]
	switch op {
	case opCharge:
		result = args[0]
		m.charge(plain(result))
	case opEnter:
		m.spend(valueCost)
		m.depth++
		if m.depth > m.limits.depth {
			fail("the expression recurses deeper than the %d levels that the setting jsonata.max.depth allows", m.limits.depth)
		}
	case opLeave:
		m.depth--
		result = args[1]
	case opArithmetic:
		result = reflect.ValueOf(arithmetic(args[0].String(), plain(args[1]), plain(args[2])))
	case opRange:
		result = reflect.ValueOf(m.span(plain(args[0]), plain(args[1])))
	case opCompare:
		result = reflect.ValueOf(m.compare(args[0].String(), plain(args[1]), plain(args[2])))
	case opTransform:
		result = reflect.ValueOf(m.transform(plain(args[0]), args[1], args[2], args[3]))
	}
	return result, nil
}
