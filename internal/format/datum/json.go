package datum

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/kanon/kanon/internal/base/javafloat"
	"github.com/kanon/kanon/internal/base/jsonscan"
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/schemas"
)

// JSON is the Records of bodies that are JSON text.
type JSON struct {
	Root   *Type
	Limits schemas.Limits
}

// Type returns Root.
func (j *JSON) Type() *Type { return j.Root }

// Open implements Records.
func (j *JSON) Open(body []byte) (any, error) {
	text, err := j.check(body)
	if err != nil {
		return nil, err
	}
	return jsonValue(j.Root, text), nil
}

// OpenPart decodes a Holder.
func (j *JSON) OpenPart(t *Type, text []byte) (any, error) { return jsonValue(t, text), nil }

// Encode implements Records. It does not validate.
func (j *JSON) Encode(value any) ([]byte, error) { return AppendJSON(nil, value) }

// check returns the document without the space around it, if it is well-formed and
// within the limits. All other functions here take that for granted.
func (j *JSON) check(body []byte) ([]byte, error) {
	const valueCost = 64
	scan := jsonScan{depth: j.Limits.RecordDepth, values: j.Limits.RecordBytes / valueCost}
	start := jsonscan.Space(body, 0)
	end := scan.skip(body, start)
	switch {
	case scan.depth < 0:
		return nil, &schemas.RecordError{Message: fmt.Sprintf("the record is nested deeper than the limit of %d", j.Limits.RecordDepth)}
	case scan.values < 0:
		return nil, &schemas.RecordError{Message: fmt.Sprintf("the record needs more memory than the limit of %d bytes", j.Limits.RecordBytes)}
	case end == jsonscan.Bad || jsonscan.Space(body, end) != len(body):
		return nil, &schemas.RecordError{Message: "the record is not JSON"}
	}
	return body[start:end], nil
}

// jsonScan holds the levels and the values that a document may still have.
type jsonScan struct{ depth, values int }

// skipChecked returns the end of a value in a document that has been checked.
func skipChecked(text []byte, start int) int {
	scan := jsonScan{depth: math.MaxInt, values: math.MaxInt}
	return scan.skip(text, start)
}

func (s *jsonScan) skip(text []byte, i int) int {
	s.values--
	if s.values < 0 {
		return jsonscan.Bad
	}
	switch jsonscan.At(text, i) {
	case '{':
		return s.skipContainer(text, i, '}')
	case '[':
		return s.skipContainer(text, i, ']')
	}
	return jsonscan.Scalar(text, i)
}

func (s *jsonScan) skipContainer(text []byte, i int, closing byte) int {
	s.depth--
	if s.depth < 0 {
		return jsonscan.Bad
	}
	i, more := jsonscan.First(text, i, closing)
	for more {
		if closing == '}' {
			_, i = jsonscan.Key(text, i)
		}
		if i == jsonscan.Bad {
			return i
		}
		i, more = jsonscan.Next(text, s.skip(text, i), closing)
	}
	if i != jsonscan.Bad {
		s.depth++
	}
	return i
}

// jsonValue decodes exactly one value. Its type, which may be nil, says whether a
// number without a fraction is a double.
func jsonValue(t *Type, text []byte) any {
	switch text[0] {
	case '"':
		return string(jsonscan.Content(text, bytes.IndexByte(text, '\\') >= 0))
	case '{':
		return newJSONObject(t, text)
	case '[':
		return jsonList(t, text)
	case 't', 'f':
		return text[0] == 't'
	case 'n':
		return nil
	}
	variants := t.Variants()
	double := slices.ContainsFunc(variants, func(v *Type) bool { return v.Kind == Double })
	integer := slices.ContainsFunc(variants, func(v *Type) bool { return v.Kind == Int })
	if (integer || !double) && !bytes.ContainsAny(text, ".eE") {
		if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			return n
		}
	}
	// A number beyond the range of a double becomes an infinity.
	f, _ := strconv.ParseFloat(string(text), 64)
	if n, whole := AsInt(f, 53); whole && integer && !double {
		return n
	}
	return f
}

func jsonList(t *Type, text []byte) []any {
	var elem *Type
	for _, variant := range t.Variants() {
		if variant.Kind == Array {
			elem = variant.Elem
		}
	}
	items := []any{}
	for i, more := jsonscan.First(text, 0, ']'); more; {
		end := skipChecked(text, i)
		items = append(items, jsonValue(elem, text[i:end]))
		i, more = jsonscan.Next(text, end, ']')
	}
	return items
}

type jsonObject struct {
	of   *Type
	text []byte
	// members is filled on first use, and places indexes it if it is long.
	members []Member
	places  map[string]int
}

// Member is one member of a JSON object, with its value as text.
type Member struct {
	Key, Text []byte
	// value is the decoded Text, once that was asked for.
	value any
}

// Members returns the members of a JSON object, whose syntax it checks.
func Members(text []byte) ([]Member, error) {
	const usual = 16
	members, scan := make([]Member, 0, usual), jsonScan{depth: maxNesting, values: math.MaxInt}
	i, more := jsonscan.Bad, false
	if start := jsonscan.Space(text, 0); jsonscan.At(text, start) == '{' {
		i, more = jsonscan.First(text, start, '}')
	}
	for more {
		key, start := jsonscan.Key(text, i)
		end := start
		if start != jsonscan.Bad {
			end = scan.skip(text, start)
		}
		if end != jsonscan.Bad {
			members = append(members, Member{Key: key, Text: text[start:end]})
		}
		i, more = jsonscan.Next(text, end, '}')
	}
	if i == jsonscan.Bad || jsonscan.Space(text, i) != len(text) {
		return nil, &schemas.RecordError{Message: "the record is not a JSON object"}
	}
	return members, nil
}

func newJSONObject(t *Type, text []byte) *jsonObject { return &jsonObject{of: t, text: text} }

func (o *jsonObject) split() {
	const many = 32
	o.members, _ = Members(o.text) // The text has been checked.
	if len(o.members) > many {
		o.places = make(map[string]int, len(o.members))
		for i, member := range o.members {
			o.places[string(member.Key)] = i
		}
	}
}

// find returns the last member of that name, or nil.
func (o *jsonObject) find(name string) *Member {
	if o.members == nil {
		o.split()
	}
	if i, ok := o.places[name]; ok {
		return &o.members[i]
	}
	for i := len(o.members) - 1; i >= 0 && o.places == nil; i-- {
		if string(o.members[i].Key) == name {
			return &o.members[i]
		}
	}
	return nil
}

func (o *jsonObject) Type() *Type          { return nil }
func (o *jsonObject) Has(name string) bool { return o.find(name) != nil }

func (o *jsonObject) Get(name string) (any, bool, error) {
	member := o.find(name)
	if member == nil {
		return nil, false, nil
	}
	if member.value == nil {
		var t *Type
		if f := o.of.Field(name); f != nil {
			t = f.Type
		}
		member.value = jsonValue(t, member.Text)
	}
	return member.value, true, nil
}

func (o *jsonObject) Names() []string {
	if o.members == nil {
		o.split()
	}
	var names []string
	for i := range o.members {
		if name := string(o.members[i].Key); o.find(name) == &o.members[i] {
			names = append(names, name)
		}
	}
	return names
}

func (o *jsonObject) AppendJSON(dst []byte) ([]byte, error) { return append(dst, o.text...), nil }

// AppendJSON appends a value as JSON, with bytes, times and durations in the
// notation of Protobuf's JSON. An Object with a method AppendJSON prints itself.
func AppendJSON(dst []byte, value any) ([]byte, error) {
	switch value := value.(type) {
	case nil:
		return append(dst, "null"...), nil
	case bool:
		return strconv.AppendBool(dst, value), nil
	case int64:
		return strconv.AppendInt(dst, value, 10), nil
	case uint64:
		return strconv.AppendUint(dst, value, 10), nil
	case float64:
		return javafloat.AppendJSON(dst, value, 64), nil
	case string:
		return jsontree.AppendString(dst, value), nil
	case []byte:
		return jsontree.AppendString(dst, base64.StdEncoding.EncodeToString(value)), nil
	case Instant:
		return jsontree.AppendString(dst, value.Time.UTC().Format(time.RFC3339Nano)), nil
	case time.Duration:
		return jsontree.AppendString(dst, big.NewRat(int64(value), int64(time.Second)).FloatString(9)+"s"), nil
	case Decimal:
		return append(dst, value.Rat().FloatString(max(value.Scale, 0))...), nil
	case []any:
		return appendJSONList(dst, value)
	case interface{ AppendJSON([]byte) ([]byte, error) }:
		return value.AppendJSON(dst)
	}
	return appendJSONObject(dst, value)
}

func appendJSONList(dst []byte, items []any) (_ []byte, err error) {
	dst = append(dst, '[')
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = AppendJSON(dst, item); err != nil {
			return dst, err
		}
	}
	return append(dst, ']'), nil
}

func appendJSONObject(dst []byte, value any) ([]byte, error) {
	entries, ok, err := Entries(value)
	if err != nil {
		return dst, err
	}
	if !ok {
		return dst, fmt.Errorf("JSON has no value for a %T", value)
	}
	dst = append(dst, '{')
	for i, entry := range entries {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(jsontree.AppendString(dst, fmt.Sprint(entry.Key)), ':')
		if dst, err = AppendJSON(dst, entry.Value); err != nil {
			return dst, err
		}
	}
	return append(dst, '}'), nil
}
