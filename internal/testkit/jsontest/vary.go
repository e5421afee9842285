package jsontest

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"unicode/utf16"

	"github.com/kanon/kanon/internal/base/jsontree"
)

// strangers are values that Vary puts where they may not belong.
var strangers = []string{`null`, `true`, `1`, `1.0`, `-0`, `1e2`, `4294967296`, `"1"`, `""`, `"NaN"`, `"\ud800"`, `[]`, `{}`, `[null]`, `{"null":null}`, `01`, `tru`, `"`, ``}

// Vary writes a JSON text another way. Mostly it changes only white space, escapes and
// the order of members. Now and then it also drops or repeats a member, strips an object
// of one member to its value, or puts in a value of another type or a syntax error.
func Vary(random *rand.Rand, text []byte) []byte {
	tree, err := jsontree.Parse(string(text), jsontree.Options{MaxDepth: 1000})
	if err != nil {
		panic(err)
	}
	v := varier{Rand: random, rarity: 8 + len(text)>>random.IntN(4), strips: random.IntN(4) == 0}
	v.value(tree)
	return v.out
}

// Damaged gives a text cut short at each offset, and without each of its bytes.
func Damaged(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := range text {
			if !yield(text[:i]) || !yield(slices.Concat(text[:i], text[i+1:])) {
				return
			}
		}
	}
}

type varier struct {
	*rand.Rand
	// One place in rarity gets each change that may alter the meaning.
	rarity int
	// strips lets objects of one member lose their wrapper often.
	strips bool
	out    []byte
}

func (v *varier) rarely() bool { return v.IntN(v.rarity) == 0 }

// write appends a token, with or without white space around it.
func (v *varier) write(token string) {
	spaces := [...]string{"", "", "", "", " ", "\t\r\n"}
	v.out = append(v.out, spaces[v.IntN(len(spaces))]+token+spaces[v.IntN(len(spaces))]...)
}

func (v *varier) value(value *jsontree.Value) {
	switch {
	case v.rarely():
		v.write(strangers[v.IntN(len(strangers))])
	case len(value.Members) == 1 && v.strips && v.IntN(2) == 0:
		v.value(value.Members[0].Value)
	case value.Kind == jsontree.Object:
		v.object(slices.Clone(value.Members))
	case value.Kind == jsontree.Array:
		v.write("[")
		for i, item := range value.Items {
			v.comma(i)
			v.value(item)
		}
		v.write("]")
	case value.Kind == jsontree.String:
		v.text(value.Text)
	default:
		v.write(value.Text)
	}
}

func (v *varier) comma(index int) {
	if index > 0 {
		v.write(",")
	}
}

func (v *varier) object(members []jsontree.Member) {
	members = slices.DeleteFunc(members, func(jsontree.Member) bool { return v.rarely() })
	if len(members) > 0 && v.rarely() {
		members = append(members, jsontree.Member{Key: members[v.IntN(len(members))].Key, Value: members[v.IntN(len(members))].Value})
	}
	if v.IntN(3) == 0 {
		v.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	}
	v.write("{")
	for i, member := range members {
		v.comma(i)
		v.text(member.Key)
		v.write(":")
		v.value(member.Value)
	}
	v.write("}")
}

func (v *varier) text(content string) {
	if v.IntN(8) > 0 {
		v.write(string(jsontree.AppendString(nil, content)))
		return
	}
	escaped := ""
	for _, unit := range utf16.Encode([]rune(content)) {
		escaped += fmt.Sprintf(`\u%04x`, unit)
	}
	v.write(`"` + escaped + `"`)
}
