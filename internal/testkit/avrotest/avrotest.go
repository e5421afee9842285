// Package avrotest makes Avro schemas for tests. Pair makes changes of any kind,
// most of which break a reader, to try verdicts. Record makes many changes that
// resolve, such as promotions and new defaults, to try decoders.
package avrotest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// Pair returns a random record and a variation of it. A few are not valid.
func Pair(random *rand.Rand) (first, second string) {
	seed := random.Uint64()
	plain, varied := generator{seed: seed}, generator{seed: seed, noise: random}
	return plain.record("", 0), varied.record("", 0)
}

// generator derives each choice from the seed and the choice's place, so a
// change in one place leaves the others alone.
type generator struct {
	seed uint64
	// noise, if set, overturns some choices.
	noise *rand.Rand
}

func (g generator) choose(place string, n int) int {
	if g.noise != nil && g.noise.IntN(30) == 0 {
		return g.noise.IntN(n)
	}
	hash := g.seed
	for _, c := range place {
		hash = hash*131 + uint64(c)
	}
	return rand.New(rand.NewPCG(g.seed, hash)).IntN(n)
}

func (g generator) pick(place string, options ...string) string {
	return options[g.choose(place, len(options))]
}

// leaves holds types with a default for each.
var leaves = [][2]string{
	{`"boolean"`, `true`}, {`"int"`, `7`}, {`"long"`, `9007199254740993`}, {`"float"`, `1.50`}, {`"double"`, `1e-4`},
	{`"bytes"`, `"\u00ff"`}, {`"string"`, `"é\n"`}, {`{"type":"int","logicalType":"date"}`, `0`},
	{`{"type":"long","logicalType":"timestamp-millis"}`, `1`}, {`{"type":"long","logicalType":"timestamp-micros"}`, `-1`},
	{`{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}`, `"\u0001"`},
	{`{"scale":4,"type":"bytes","precision":9,"logicalType":"decimal"}`, `"\u0001"`},
}

// typeAt returns a type, and a default for it or "".
func (g generator) typeAt(place string, depth int) (text, fallback string) {
	switch kind := g.choose(place+"k", 11); {
	case kind < 4 || depth > 3:
		leaf := leaves[g.choose(place+"l", len(leaves))]
		return leaf[0], leaf[1]
	case kind == 4:
		return g.enum(place), `"A"`
	case kind == 5:
		return fmt.Sprintf(`{"type":"fixed",%s,"size":%d}`, g.name("F", place), 1+g.choose(place+"s", 2)), ""
	case kind == 6:
		return g.record(place, depth+1), ""
	case kind == 7:
		elem, _ := g.typeAt(place+"e", depth+1)
		if g.choose(place+"m", 2) == 0 {
			return `{"type":"map","values":` + elem + `}`, `{}`
		}
		return `{"type":"array","items":` + elem + `}`, `[]`
	default:
		return g.union(place, depth+1), `null`
	}
}

func (g generator) union(place string, depth int) string {
	branches := []string{`"null"`}
	for _, slot := range []string{"x", "y", "z"} {
		var branch string
		switch place := place + slot; g.choose(place+"b", 6) {
		case 0:
			branch = g.pick(place, `"int"`, `"long"`, `"double"`, `"string"`, `"bytes"`, `"float"`)
		case 1:
			branch = g.enum(place)
		case 2:
			branch = g.record(place, depth+1)
		case 3:
			branch = g.pick(place+"r", `"top.R"`, `"string"`, `{"type":"array","items":"top.R"}`)
		}
		if branch != "" && !slices.Contains(branches, branch) {
			branches = append(branches, branch)
		}
	}
	return "[" + strings.Join(branches, ",") + "]"
}

func (g generator) name(prefix, place string) string {
	if place == "" {
		return `"name":"top.R"`
	}
	name := prefix + place
	return g.pick(place+"n", `"name":"`+name+`"`, `"name":"`+name+`","namespace":"other"`, `"name":"`+name+`2"`,
		`"name":"`+name+`2","aliases":["top.`+name+`","other.`+name+`"],"doc":""`)
}

func (g generator) enum(place string) string {
	return `{"type":"enum",` + g.name("E", place) + `,"symbols":` +
		g.pick(place+"s", `["A"]`, `["A","B"]`, `["B","C","A"]`, `["A","C"],"default":"C"`) + `}`
}

func (g generator) record(place string, depth int) string {
	var fields []string
	for _, name := range []string{"a", "b", "c", "d"} {
		place := place + name
		if place != "a" && g.choose(place+"p", 3) == 0 {
			continue
		}
		text, fallback := g.typeAt(place, depth)
		if fallback != "" && g.choose(place+"d", 2) == 0 {
			text += `,"default":` + fallback
		}
		names := g.pick(place+"f", `"`+name+`"`, `"`+name+`","order":"IGNORE","x":[1.10]`, `"`+name+`2","aliases":["`+name+`"]`)
		fields = append(fields, `{"name":`+names+`,"type":`+text+`}`)
	}
	if g.choose(place+"o", 2) == 0 {
		slices.Reverse(fields)
	}
	return `{"type":"record",` + g.name("R", place) + `,"fields":[` + strings.Join(fields, ",") + `]}`
}

// OddTexts lists texts on both sides of the edge of what Avro accepts.
func OddTexts() []string {
	field := func(rest string) string {
		return `{"type":"record","name":"R","namespace":"n","fields":[{"name":"f","type":` + rest + `}]}`
	}
	const enum = `{"type":"enum","name":"E","symbols":["A"]}`
	texts := []string{
		`string`, `null`, `1`, `"int" x`, `/* c */ "int"`, `{}`, `[]`, `[[]]`, `{"type":["int"]}`, `{"type":{"type":"int"}}`,
		`{"type":"long","type":"int"}`, `{"type":"int","doc":"x","size":1}`, `{"type":"int","default":1,"p":[-0,1e2,1E400,0.00001,12345678.9]}`,
		`["int",{"type":"int","logicalType":"date"}]`, `"Nowhere"`, `{"type":"array"}`, `{"type":"map","items":"int"}`,
		`{"type":"error","name":"X","fields":[],"doc":1,"namespace":2}`, `{"type":"record","name":"int","fields":[]}`,
		`{"type":"record","name":"a.int","fields":[{"name":"f","type":["null","a.int"]}]}`, `{"type":"record","name":".X","namespace":"a","fields":[]}`,
		`{"type":"record","name":"a..X","fields":[]}`, `{"type":"record","name":"é","fields":[]}`, `{"type":"record","name":"X","fields":[1]}`,
		`{"type":"record","name":"a.X","fields":[],"aliases":["Y","a.Y",".Z","b-c.W"]}`, `{"type":"record","name":"X","fields":[],"aliases":["a-b"]}`,
		`{"type":"enum","name":"E","symbols":[],"default":1}`, `{"type":"enum","name":"E","symbols":["A","A"]}`, `{"type":"enum","name":"E","symbols":["A"],"default":"B"}`,
		`{"type":"fixed","name":"F","size":0}`, `{"type":"fixed","name":"F","size":-1}`, `{"type":"fixed","name":"F","size":1.0}`, `{"type":"fixed","name":"F","size":"1"}`,
		`["E",` + enum + `]`, `[{"type":"array","items":"E"},` + enum + `]`, `[{"type":"array","items":{"type":"E"}},` + enum + `]`,
		`[` + enum + `,` + field(`"E"`) + `]`, `[` + field(`"E"`) + `,` + enum + `]`,
	}
	for _, rest := range []string{
		`"int","default":1.0`, `"int","default":2147483648`, `"long","default":2147483648`, `"int","default":null`, `"string","default":1`,
		`"double","default":"NaN"`, `"float","default":" 1.5f"`, `"double","default":"-Infinity"`, `"double","default":"inf"`, `["double"],"default":"1"`,
		`"double","default":1`, `["null","string"],"default":"x"`, `[],"default":null`, enum + `,"default":"Z"`, `"R","default":{}`, `["null","R"],"default":null`,
		`{"type":"record","name":"S","fields":[{"name":"g","type":"int"}]},"default":{}`, `{"type":"map","values":"int"},"default":{"b":1,"a":2}`,
		`"int","order":"DESCENDING"`, `"int","order":"up"`, `"int","order":1`, `"int","aliases":["a-b","a-b"]`, `"int","aliases":"a"`, `"int"},{"name":"f","type":"int"`,
		enum + `},{"name":"g","type":` + enum, enum + `},{"name":"g","type":{"type":"enum","name":"E","symbols":["B"]}`,
		`"E"},{"name":"g","type":` + enum, `"E","default":"A"},{"name":"g","type":` + enum, `{"type":"fixed","name":"F","namespace":"","size":1}`,
	} {
		texts = append(texts, field(rest))
	}
	return texts
}
