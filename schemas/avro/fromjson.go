package avro

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro/wire"
)

// javaNaN is the NaN that Java writes; Go's has its lowest bit set.
var javaNaN = math.Float64frombits(0x7FF8_0000_0000_0000)

// AppendDefault appends the binary encoding of the field's default. It fails if
// there is none, or if it is one that a schema may hold but no reader can use,
// such as a string that is not a symbol of its enum.
func (f *Field) AppendDefault(dst []byte) ([]byte, error) {
	e := newEncoder(dst, schemas.Limits{}.WithDefaults())
	if err := e.fallback(f); err != nil {
		return dst, err
	}
	return e.out, nil
}

// encoder turns JSON values into their binary encoding.
type encoder struct {
	out []byte
	// readable takes the first branch that fits a value without a wrapper.
	readable bool
	// dropUnknown ignores the unknown members of a record that gives all its fields.
	dropUnknown bool
	// inDefault applies the rules of defaults: no wrappers, the first branch
	// that fits, and strings cut or padded to fit bytes.
	inDefault bool
	// depth and budget are the levels and the memory that remain. Work on a
	// branch that is then given up counts too.
	depth, budget int
}

func newEncoder(dst []byte, limits schemas.Limits) encoder {
	return encoder{out: dst, depth: limits.RecordDepth, budget: limits.RecordBytes}
}

// encodeTree appends the datum for any text that fits, and says why another does not.
func encodeTree(e encoder, root *Node, text []byte) ([]byte, error) {
	// A union's wrapper adds a level of JSON to each level of the record.
	tree, release, err := jsontree.Borrow(string(text), jsontree.Options{MaxDepth: 2*e.depth + 2})
	defer release()
	if err != nil {
		return nil, wire.Errorf("the text is not JSON: %v", err)
	}
	err = e.value(root, tree)
	return e.out, err
}

func mismatch(wanted string, found *jsontree.Value) error {
	if found.Kind == jsontree.Array || found.Kind == jsontree.Object {
		return wire.Errorf("expected %.200s, found an %s", wanted, found.Kind)
	}
	return wire.Errorf("expected %.200s, found %s", wanted, brief(found))
}

func (e *encoder) fallback(f *Field) error {
	if f.fallback == nil {
		return wire.Errorf("the field is missing and has no default")
	}
	outer := e.inDefault
	e.inDefault = true
	err := e.value(f.Type, f.fallback)
	e.inDefault = outer
	return err
}

// takes reports whether values of the type can be written as v's kind of JSON.
func (n *Node) takes(v *jsontree.Value) bool {
	switch n.Kind {
	case Null:
		return v.Kind == jsontree.Null
	case Boolean:
		return v.Kind == jsontree.Bool
	case Int, Long:
		return v.Kind == jsontree.Number || v.Kind == jsontree.String && n.timeForm() != ""
	case Float, Double:
		return v.Kind == jsontree.Number || v.Kind == jsontree.String && (v.Text == "NaN" || v.Text == "Infinity" || v.Text == "-Infinity")
	case Bytes, Fixed:
		return v.Kind == jsontree.String || isReadableBytes(n, v)
	case String, Enum:
		return v.Kind == jsontree.String
	case Array:
		return v.Kind == jsontree.Array
	default:
		return n.Kind == Union || v.Kind == jsontree.Object
	}
}

func (e *encoder) value(n *Node, v *jsontree.Value) (err error) {
	e.budget -= valueCost + len(v.Text) + len(v.Members) + n.Size
	if e.budget < 0 {
		return tooBig()
	}
	if !n.takes(v) {
		return mismatch(n.String(), v)
	}
	switch n.Kind {
	case Null:
	case Boolean:
		e.out = wire.AppendBool(e.out, v.Text == "true")
	case Int, Long:
		return e.integer(n, v)
	case Float, Double:
		return e.float(n, v)
	case String:
		e.out = wire.AppendString(e.out, v.Text)
	case Bytes, Fixed:
		return e.bytes(n, v)
	case Enum:
		i := n.SymbolIndex(v.Text)
		if i < 0 {
			return mismatch("a symbol of "+n.Name+" ("+strings.Join(n.Symbols[:min(len(n.Symbols), 50)], ", ")+")", v)
		}
		e.out = wire.AppendLong(e.out, int64(i))
	case Union:
		return e.union(n, v)
	default:
		if e.depth == 0 {
			return wire.TooDeep()
		}
		e.depth--
		err = e.nested(n, v)
		e.depth++
	}
	return err
}

func (e *encoder) integer(n *Node, v *jsontree.Value) error {
	value, err := strconv.ParseInt(v.Text, 10, n.bits())
	if v.Kind == jsontree.String {
		if value, err = parseTime(n.timeForm(), v); err != nil {
			return err
		}
	} else if err != nil {
		exact, ok := parseExact(v.Text)
		ok = ok && exact.IsInt() && exact.Num().IsInt64()
		if ok {
			value = exact.Num().Int64()
		}
		if !ok || n.Kind == Int && value != int64(int32(value)) {
			return mismatch("a whole number of "+strconv.Itoa(n.bits())+" bits", v)
		}
	}
	e.out = wire.AppendLong(e.out, value)
	return nil
}

func (e *encoder) float(n *Node, v *jsontree.Value) error {
	value, err := strconv.ParseFloat(v.Text, n.bits())
	if err != nil && !e.inDefault {
		return wire.Errorf("%s is outside the range of a %s", brief(v), n.Kind)
	}
	if math.IsNaN(value) {
		value = javaNaN
	}
	if n.Kind == Float {
		e.out = wire.AppendFloat(e.out, float32(value))
	} else {
		e.out = wire.AppendDouble(e.out, value)
	}
	return nil
}

func (e *encoder) bytes(n *Node, v *jsontree.Value) (err error) {
	if isReadableBytes(n, v) && !e.inDefault {
		e.out, err = appendFromReadable(e.out, n, v)
		return err
	}
	size := utf8.RuneCountInString(v.Text)
	switch {
	case v.Kind != jsontree.String:
		return mismatch("a string of bytes", v)
	case n.Kind == Bytes:
		e.out = wire.AppendLong(e.out, int64(size))
	case size != n.Size && !e.inDefault:
		return wire.Errorf("expected the %d bytes of %s, found %d", n.Size, n.Name, size)
	default:
		size = n.Size
	}
	end := len(e.out) + size
	for _, c := range v.Text {
		if c > math.MaxUint8 {
			if !e.inDefault {
				return wire.Errorf("bytes are written as code points up to U+00FF, not %U", c)
			}
			c = '?'
		}
		e.out = append(e.out, byte(c))
	}
	e.out = append(e.out, make([]byte, max(end-len(e.out), 0))...)[:end]
	return nil
}

func (e *encoder) nested(n *Node, v *jsontree.Value) error {
	if n.Kind == Record {
		return e.record(n, v)
	}
	if count := len(v.Items) + len(v.Members); count > 0 {
		e.out = wire.AppendLong(e.out, int64(count))
	}
	for i, item := range v.Items {
		if err := e.value(n.Elem, item); err != nil {
			return wire.InItem(err, i)
		}
	}
	for _, member := range v.Members {
		e.out, e.budget = wire.AppendString(e.out, member.Key), e.budget-len(member.Key)
		if err := e.value(n.Elem, member.Value); err != nil {
			return wire.InKey(err, member.Key)
		}
	}
	e.out = append(e.out, 0)
	return nil
}

func (e *encoder) record(n *Node, v *jsontree.Value) error {
	var small [32]*jsontree.Value
	values := slices.Grow(small[:0], len(n.Fields))[:len(n.Fields)]
	e.budget -= len(values)
	var unknown *string
	for place, member := range v.Members {
		if i := n.placeOf(member.Key, place); i >= 0 {
			values[i] = member.Value
		} else if unknown == nil {
			unknown = &v.Members[place].Key
		}
	}
	// Beside a field that is left to its default, an unknown member is probably a typo.
	if unknown != nil && !e.inDefault && (!e.dropUnknown || slices.Contains(values, nil)) {
		return wire.Errorf("%s has no field %.64q", n.Name, *unknown)
	}
	for i, f := range n.Fields {
		var err error
		if values[i] == nil {
			err = e.fallback(f)
		} else {
			err = e.value(f.Type, values[i])
		}
		if err != nil {
			return wire.InField(err, f.Name)
		}
	}
	return nil
}

// placeOf is FieldIndex, but first tries the index at which the field is expected.
func (n *Node) placeOf(name string, expected int) int {
	if expected < len(n.Fields) && n.Fields[expected].Name == name {
		return expected
	}
	return n.FieldIndex(name)
}

// labelled returns the index of the union's branch that a wrapper's key names, or -1.
func (n *Node) labelled(key string) int {
	return slices.IndexFunc(n.Branches, func(b *Node) bool { return b.Label() == key })
}

// failedBranchCost counts the error that a branch was given up with.
const failedBranchCost = 512

// branch encodes v as one branch of a union, or else leaves the output as it was.
func (e *encoder) branch(union *Node, index int, v *jsontree.Value) error {
	start := len(e.out)
	e.out = wire.AppendLong(e.out, int64(index))
	err := e.value(union.Branches[index], v)
	if err != nil {
		e.out, e.budget = e.out[:start], e.budget-failedBranchCost
	}
	return err
}

func (e *encoder) union(n *Node, v *jsontree.Value) error {
	e.budget -= len(n.Branches) / valueCost
	var wrappedErr error
	if len(v.Members) == 1 && !e.inDefault {
		if i := n.labelled(v.Members[0].Key); i >= 0 {
			wrappedErr = e.branch(n, i, v.Members[0].Value)
			if wrappedErr == nil {
				return nil
			}
		}
	}
	err := e.unwrapped(n, v)
	if err != nil && wrappedErr != nil {
		return wrappedErr
	}
	return err
}

// unwrapped finds the branch of a value that does not name one.
func (e *encoder) unwrapped(n *Node, v *jsontree.Value) error {
	// Unknown members are what tells one record branch from another.
	defer func(outer bool) { e.dropUnknown = outer }(e.dropUnknown)
	e.dropUnknown = false
	var chosen *Node
	var failures []error
	for i, branch := range n.Branches {
		if !branch.takes(v) {
			continue
		}
		switch err := e.branch(n, i, v); {
		case err != nil && e.budget < 0:
			return err
		case err != nil:
			failures = append(failures, err)
		case e.inDefault || e.readable:
			return nil
		case chosen != nil:
			return wire.Errorf(`the value fits both %s and %s; name one, as in {"%[1]s": ...}`, chosen.Label(), branch.Label())
		default:
			chosen = branch
		}
	}
	switch {
	case chosen != nil:
		return nil
	case len(failures) == 1:
		return failures[0]
	default:
		return mismatch(n.String(), v)
	}
}
