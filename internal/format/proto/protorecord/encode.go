package protorecord

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/schemas"
)

// AppendBody appends the record that JSON text describes. Like Java and Python
// it writes fields by number, and map entries in the order given.
func (p *Plan) AppendBody(dst, text []byte) ([]byte, error) {
	out, ok := p.stream(dst, text)
	if ok && (len(out)-len(dst) <= p.safeSize() || p.Guard(out[len(dst):], 1) == nil) {
		return out, nil
	}
	return p.encodeTree(dst, text)
}

// encodeTree appends the record for any text that fits, and says why another does not.
func (p *Plan) encodeTree(dst, text []byte) ([]byte, error) {
	limits := p.planner.limits
	// A message in a list is two levels of JSON.
	tree, release, err := jsontree.Borrow(string(text), jsontree.Options{MaxDepth: 2*limits.RecordDepth + 1})
	defer release()
	if err != nil {
		return dst, &schemas.RecordError{Message: "the text is not JSON: " + err.Error()}
	}
	e := encoder{out: dst, depth: limits.RecordDepth}
	if err := e.message(p, tree); err != nil {
		return dst, err.asError()
	}
	if err := p.Guard(e.out[len(dst):], 1); err != nil {
		return dst, err
	}
	return e.out, nil
}

type encoder struct {
	out   []byte
	depth int // what is left
}

func mismatch(wanted string, v *jsontree.Value) *fault {
	if v.Kind == jsontree.Object || v.Kind == jsontree.Array {
		return faultf("expected %s but found an %s", wanted, v.Kind)
	}
	return faultf("expected %s but found %.60s", wanted, v.String())
}

func (e *encoder) message(p *Plan, v *jsontree.Value) *fault {
	e.depth--
	if e.depth < 0 {
		return tooDeep(p.planner.limits)
	}
	defer func() { e.depth++ }()
	if p.form != asObject {
		return e.wellKnown(p, v)
	}
	if v.Kind != jsontree.Object {
		return mismatch("an object", v)
	}
	members, err := p.match(v.Members)
	if err != nil {
		return err
	}
	for _, f := range p.fields {
		if len(members) == 0 || members[0].field != f {
			if f.isRequired {
				return faultf("the required field is missing").in(f)
			}
			continue
		}
		if err := e.field(f, members[0].value); err != nil {
			return err.in(f)
		}
		members = members[1:]
	}
	return nil
}

type member struct {
	field *field
	value *jsontree.Value
}

// match pairs an object's members with fields, in the order of their numbers.
func (p *Plan) match(object []jsontree.Member) ([]member, *fault) {
	members, chosen := make([]member, 0, len(object)), make([]*field, p.oneofs)
	for _, m := range object {
		f := p.byName[m.Key]
		if f == nil {
			return nil, faultf("%s has no such field", p.Descriptor.FullName()).under("." + m.Key)
		}
		if m.Value.Kind == jsontree.Null && !f.takesNull {
			continue
		}
		if oneof := f.ContainingOneof(); oneof != nil {
			if other := chosen[oneof.Index()]; other != nil && other != f {
				return nil, faultf("only one field of the oneof %s may be set, and %s is too", oneof.Name(), other.Name()).in(f)
			}
			chosen[oneof.Index()] = f
		}
		members = append(members, member{f, m.Value})
	}
	slices.SortFunc(members, func(a, b member) int { return cmp.Compare(a.field.number, b.field.number) })
	for i := 1; i < len(members); i++ {
		if members[i].field == members[i-1].field {
			return nil, faultf("the field is given under both of its names").in(members[i].field)
		}
	}
	return members, nil
}

func (e *encoder) field(f *field, v *jsontree.Value) *fault {
	switch {
	case f.isMap:
		return e.entries(f, v)
	case !f.repeated:
		return e.single(f, v, f.omitsZero)
	case v.Kind != jsontree.Array:
		return mismatch("an array", v)
	case f.IsPacked() && len(v.Items) > 0:
		start := e.open(f.number, protowire.BytesType)
		for i, item := range v.Items {
			if err := e.packedItem(f, item); err != nil {
				return err.at(i)
			}
		}
		e.close(f.number, protowire.BytesType, start)
		return nil
	}
	for i, item := range v.Items {
		if err := e.single(f, item, false); err != nil {
			return err.at(i)
		}
	}
	return nil
}

func (e *encoder) packedItem(f *field, v *jsontree.Value) *fault {
	value, err := f.parse(v)
	if err == nil {
		e.out = AppendNumber(e.out, f.wireType, value.number)
	}
	return err
}

func (e *encoder) entries(f *field, v *jsontree.Value) *fault {
	if v.Kind != jsontree.Object {
		return mismatch("an object", v)
	}
	for _, m := range v.Members {
		start := e.open(f.number, protowire.BytesType)
		err := e.entryKey(f.message.fields[0], m.Key)
		if err == nil {
			err = e.single(f.message.fields[1], m.Value, false)
		}
		if err != nil {
			return err.at(strconv.Quote(m.Key))
		}
		e.close(f.number, protowire.BytesType, start)
	}
	return nil
}

// entryKey writes the key of a map's entry, which JSON gives as a string whatever its type.
func (e *encoder) entryKey(f *field, text string) *fault {
	key := jsontree.Value{Kind: jsontree.String, Text: text}
	if f.kind == protoreflect.BoolKind && (text == "true" || text == "false") {
		key.Kind = jsontree.Bool
	}
	return e.leaf(f, &key, false)
}

func (e *encoder) single(f *field, v *jsontree.Value, omitZero bool) *fault {
	if f.message != nil {
		return e.nested(f, func() *fault { return e.message(f.message, v) })
	}
	return e.leaf(f, v, omitZero)
}

// leaf writes a value of a field whose type is not a message.
func (e *encoder) leaf(f *field, v *jsontree.Value, omitZero bool) *fault {
	if f.kind == protoreflect.StringKind && v.Kind == jsontree.String && v.Text != "" {
		e.out = protowire.AppendString(protowire.AppendTag(e.out, f.number, f.wireType), v.Text)
		return nil
	}
	value, err := f.parse(v)
	if err == nil && (!omitZero || value.number != 0 || len(value.data) > 0) {
		e.scalar(f, value)
	}
	return err
}

func (e *encoder) scalar(f *field, v piece) {
	e.out = appendValue(protowire.AppendTag(e.out, f.number, f.wireType), f.wireType, v)
}

// nested frames what content appends as a message, a group or a packed list.
func (e *encoder) nested(f *field, content func() *fault) *fault {
	wireType := protowire.BytesType
	if f.kind == protoreflect.GroupKind {
		wireType = protowire.StartGroupType
	}
	start := e.open(f.number, wireType)
	err := content()
	e.close(f.number, wireType, start)
	return err
}

// open starts a group, or a value with a length, and returns where its content starts.
// It leaves one byte for the length, which is enough for most.
func (e *encoder) open(number protowire.Number, wireType protowire.Type) (start int) {
	e.out = protowire.AppendTag(e.out, number, wireType)
	if wireType == protowire.BytesType {
		e.out = append(e.out, 0)
	}
	return len(e.out)
}

// close ends what open started.
func (e *encoder) close(number protowire.Number, wireType protowire.Type, start int) {
	switch size := len(e.out) - start; {
	case wireType != protowire.BytesType:
		e.out = protowire.AppendTag(e.out, number, protowire.EndGroupType)
	case size < 0x80:
		e.out[start-1] = byte(size)
	default:
		var room [binary.MaxVarintLen64]byte
		e.out = slices.Replace(e.out, start-1, start, protowire.AppendVarint(room[:0], uint64(size))...)
	}
}

func appendValue(dst []byte, wireType protowire.Type, v piece) []byte {
	if wireType == protowire.BytesType {
		return protowire.AppendBytes(dst, v.data)
	}
	return AppendNumber(dst, wireType, v.number)
}

// AppendNumber appends a number's bits as a varint, or in four or eight bytes.
func AppendNumber(dst []byte, wireType protowire.Type, bits uint64) []byte {
	switch wireType {
	case protowire.Fixed32Type:
		return protowire.AppendFixed32(dst, uint32(bits))
	case protowire.Fixed64Type:
		return protowire.AppendFixed64(dst, bits)
	}
	return protowire.AppendVarint(dst, bits)
}

var standardAlphabet = strings.NewReplacer("-", "+", "_", "/")

// parse turns a JSON value into a scalar's form on the wire.
func (f *field) parse(v *jsontree.Value) (piece, *fault) {
	var out piece
	var ok bool
	var wanted string
	switch f.kind {
	case protoreflect.StringKind:
		out.data, ok, wanted = []byte(v.Text), v.Kind == jsontree.String, "a string"
	case protoreflect.BytesKind:
		data, err := base64.RawStdEncoding.DecodeString(standardAlphabet.Replace(strings.TrimRight(v.Text, "=")))
		out.data, ok, wanted = data, err == nil && v.Kind == jsontree.String, "bytes in base64"
	case protoreflect.BoolKind:
		out.number, ok, wanted = protowire.EncodeBool(v.Text == "true"), v.Kind == jsontree.Bool, "true or false"
	case protoreflect.EnumKind:
		out.number, ok = f.parseEnum(v)
		if !ok {
			wanted = "a constant of the enum " + strings.TrimSuffix(string(f.Enum().Name()), "_")
		}
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		out.number, ok = parseFloat(v.Text, f.kind)
	default:
		out.number, ok = parseInteger(v.Text, f.kind)
	}
	if !ok {
		return out, mismatch(cmp.Or(wanted, "a number that fits "+f.kind.String()), v)
	}
	return out, nil
}

func (f *field) parseEnum(v *jsontree.Value) (uint64, bool) {
	if v.Kind == jsontree.Null {
		return 0, f.isNull()
	}
	values := f.Enum().Values()
	if constant := values.ByName(protoreflect.Name(v.Text)); constant != nil {
		return uint64(constant.Number()), true
	}
	number, ok := parseInteger(v.Text, protoreflect.Int32Kind)
	return number, ok && (!f.Enum().IsClosed() || values.ByNumber(protoreflect.EnumNumber(number)) != nil)
}

// isDecimal reports whether a text has only the characters of a JSON number.
func isDecimal(text string) bool {
	for _, c := range []byte(text) {
		if c-'0' > 9 && c != '.' && c != '-' && c != '+' && c|0x20 != 'e' {
			return false
		}
	}
	return text != ""
}

func parseFloat(text string, kind protoreflect.Kind) (uint64, bool) {
	ok := isDecimal(text) || text == "NaN" || text == "Infinity" || text == "-Infinity"
	if kind == protoreflect.FloatKind {
		number, err := strconv.ParseFloat(text, 32)
		return uint64(math.Float32bits(float32(number))), ok && err == nil
	}
	if text == "NaN" {
		return 0x7ff8 << 48, true // Java's bits, not those of math.NaN
	}
	number, err := strconv.ParseFloat(text, 64)
	return math.Float64bits(number), ok && err == nil
}

func parseInteger(text string, kind protoreflect.Kind) (uint64, bool) {
	number, ok := parseDigits(text, kind)
	if ok || !isDecimal(text) || !strings.ContainsAny(text, ".eE") {
		return number, ok
	}
	// 1.0 and 1e3 are integers too. The bounds keep the exact arithmetic small.
	mantissa, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	if len(mantissa) >= 100 || len(exponent) >= 4 {
		return 0, false
	}
	exact, ok := new(big.Rat).SetString(text)
	if !ok || !exact.IsInt() {
		return 0, false
	}
	return parseDigits(exact.Num().String(), kind)
}

// parseDigits reads an integer that has no fraction and no exponent.
func parseDigits(text string, kind protoreflect.Kind) (uint64, bool) {
	bits := 64
	switch kind {
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind, protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		bits = 32
	}
	switch kind {
	case protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.Fixed32Kind, protoreflect.Fixed64Kind:
		number, err := strconv.ParseUint(text, 10, bits)
		return number, err == nil
	}
	number, err := strconv.ParseInt(text, 10, bits)
	if kind == protoreflect.Sint32Kind || kind == protoreflect.Sint64Kind {
		return protowire.EncodeZigZag(number), err == nil
	}
	return uint64(number), err == nil
}
