package jsonschema

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
)

// editBytes bounds the text that an editor reads, as each edit reads all of it again.
const editBytes = 8 << 20

// editor changes parts of a JSON text. A route is the keys and indexes that lead
// to a value; an edit whose route leads nowhere does nothing.
type editor struct {
	text string
	// root is text parsed, or nil after an edit.
	root      *jsontree.Value
	bytesLeft int
	// space is what the text puts after a colon or comma.
	space string
}

func newEditor(text string) *editor {
	e := &editor{text: text, bytesLeft: editBytes}
	if strings.Contains(text, `": `) {
		e.space = " "
	}
	return e
}

// routeTo returns the route to a value that lies within root.
func routeTo(root, target *jsontree.Value) (route []string) {
	holds := func(v *jsontree.Value) bool { return v.Start <= target.Start && target.End <= v.End }
	for root != target {
		if i := slices.IndexFunc(root.Items, holds); i >= 0 {
			root, route = root.Items[i], append(route, strconv.Itoa(i))
			continue
		}
		member := root.Members[slices.IndexFunc(root.Members, func(m jsontree.Member) bool { return holds(m.Value) })]
		root, route = member.Value, append(route, member.Key)
	}
	return route
}

func (e *editor) find(route []string) *jsontree.Value {
	if e.bytesLeft <= 0 {
		return nil
	}
	if e.root == nil {
		e.bytesLeft -= len(e.text)
		e.root, _ = jsontree.Parse(e.text, jsontree.Options{MaxDepth: math.MaxInt}) // edits keep the text well-formed
	}
	v := e.root
	for _, key := range route {
		if i, err := strconv.Atoi(key); err == nil && v != nil && 0 <= i && i < len(v.Items) {
			v = v.Items[i]
		} else {
			v = v.Get(key)
		}
	}
	return v
}

func (e *editor) splice(start, end int, text string) {
	e.text, e.root = e.text[:start]+text+e.text[end:], nil
}

// extent is where one element of a container stands, its key included.
type extent struct{ start, end int }

func extentsOf(container *jsontree.Value) (extents []extent) {
	for _, item := range container.Items {
		extents = append(extents, extent{item.Start, item.End})
	}
	for _, member := range container.Members {
		extents = append(extents, extent{member.KeyStart, member.Value.End})
	}
	slices.SortFunc(extents, func(a, b extent) int { return a.start - b.start })
	return extents
}

// add appends an element, set off as the last one is.
func (e *editor) add(container *jsontree.Value, text string) {
	extents := extentsOf(container)
	if extents == nil {
		e.splice(container.Start+1, container.Start+1, text)
		return
	}
	last := extents[len(extents)-1]
	indent := e.text[len(strings.TrimRight(e.text[:last.start], " \t\r\n")):last.start]
	e.splice(last.end, last.end, ","+cmp.Or(indent, e.space)+text)
}

// remove deletes the element that starts at an offset, with one comma.
func (e *editor) remove(container *jsontree.Value, start int) {
	extents := extentsOf(container)
	switch i := slices.IndexFunc(extents, func(x extent) bool { return x.start == start }); {
	case i > 0:
		e.splice(extents[i-1].end, extents[i].end, "")
	case len(extents) > 1:
		e.splice(start, extents[1].start, "")
	default:
		e.splice(container.Start+1, container.End-1, "")
	}
}

// print writes a value on one line, spaced as the text is.
func (e *editor) print(v *jsontree.Value) string {
	var parts []string
	for _, item := range v.Items {
		parts = append(parts, e.print(item))
	}
	for _, member := range v.Members {
		parts = append(parts, e.printKey(member.Key)+e.print(member.Value))
	}
	switch inside := strings.Join(parts, ","+e.space); v.Kind {
	case jsontree.Array:
		return "[" + inside + "]"
	case jsontree.Object:
		return "{" + inside + "}"
	}
	return v.String()
}

func (e *editor) printKey(key string) string {
	return string(jsontree.AppendString(nil, key)) + ":" + e.space
}

// set gives an object's key a value, or removes the key for a nil one.
func (e *editor) set(route []string, key string, value *jsontree.Value) {
	object := e.find(route)
	if object == nil || object.Kind != jsontree.Object {
		return
	}
	switch i := slices.IndexFunc(object.Members, func(m jsontree.Member) bool { return m.Key == key }); {
	case i < 0 && value != nil:
		e.add(object, e.printKey(key)+e.print(value))
	case i < 0:
	case value == nil:
		e.remove(object, object.Members[i].KeyStart)
	case jsonmodel.Sorted(value) != jsonmodel.Sorted(object.Members[i].Value):
		e.splice(object.Members[i].Value.Start, object.Members[i].Value.End, e.print(value))
	}
}

// ensure gives an object's key an empty container unless it has a value.
func (e *editor) ensure(route []string, key string, kind jsontree.Kind) {
	if e.find(route).Get(key) == nil {
		e.set(route, key, &jsontree.Value{Kind: kind})
	}
}

// item returns the array at route, or nil, and the index in it of a value, or -1.
func (e *editor) item(route []string, value *jsontree.Value) (*jsontree.Value, int) {
	array := e.find(route)
	if array == nil || array.Kind != jsontree.Array {
		return nil, -1
	}
	e.bytesLeft -= array.End - array.Start
	wanted := jsonmodel.Sorted(value)
	return array, slices.IndexFunc(array.Items, func(item *jsontree.Value) bool { return jsonmodel.Sorted(item) == wanted })
}

func (e *editor) addItem(route []string, value *jsontree.Value) {
	if array, i := e.item(route, value); array != nil && i < 0 {
		e.add(array, e.print(value))
	}
}

func (e *editor) removeItem(route []string, value *jsontree.Value) {
	if array, i := e.item(route, value); i >= 0 {
		e.remove(array, array.Items[i].Start)
	}
}
