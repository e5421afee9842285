package avrotest

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Evolved is a type as a writer has it, and as a reader has it after some
// evolution. The reader may be unable to read some values, or all.
type Evolved struct {
	Writer, Reader string
}

// Record returns a record in a namespace of the seed's own. Without
// logical, it has no logical types.
func Record(seed uint64, logical bool) Evolved {
	g := &evolver{Rand: rand.New(rand.NewPCG(seed, 0)), logical: logical}
	return g.record(fmt.Sprintf("random.s%d.Root%d", seed, seed), 3)
}

type evolver struct {
	*rand.Rand
	logical bool
	names   int
}

var (
	primitives = []string{"boolean", "int", "long", "float", "double", "bytes", "string"}
	promotions = map[string][]string{
		"int": {"long", "float", "double"}, "long": {"float", "double"}, "float": {"double"},
		"bytes": {"string"}, "string": {"bytes"},
	}
	logicalTypes = []string{
		`"int","logicalType":"date"`, `"int","logicalType":"time-millis"`, `"long","logicalType":"time-micros"`,
		`"long","logicalType":"timestamp-millis"`, `"long","logicalType":"timestamp-nanos"`,
		`"long","logicalType":"local-timestamp-micros"`, `"string","logicalType":"uuid"`,
		`"bytes","logicalType":"decimal","precision":24,"scale":3`,
	}
	defaults = []string{
		`"string","default":"web"`, `"long","default":-7`, `["null","int"],"default":null`, `["double","null"],"default":0.5`,
		`{"type":"map","values":{"type":"array","items":"bytes"}},"default":{"k":["\u00ff"]}`,
	}
)

func (g *evolver) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *evolver) pick(from []string) string { return from[g.IntN(len(from))] }

func (g *evolver) name() string {
	g.names++
	return fmt.Sprint("N", g.names)
}

func (p Evolved) in(format string) Evolved {
	return Evolved{fmt.Sprintf(format, p.Writer), fmt.Sprintf(format, p.Reader)}
}

func same(text string) Evolved { return Evolved{text, text} }

// join lists the writer's parts in order and the reader's in any order, without
// those that are empty.
func (g *evolver) join(parts []Evolved) Evolved {
	var writer, reader []string
	for _, part := range parts {
		if part.Writer != "" {
			writer = append(writer, part.Writer)
		}
		if part.Reader != "" {
			reader = append(reader, part.Reader)
		}
	}
	if g.oneIn(3) {
		g.Shuffle(len(reader), func(i, j int) { reader[i], reader[j] = reader[j], reader[i] })
	}
	return Evolved{strings.Join(writer, ","), strings.Join(reader, ",")}
}

func (g *evolver) value(depth int) Evolved {
	switch kind := g.IntN(10); {
	case kind < 2:
		return g.union(depth)
	case kind < 5:
		return g.composite(g.IntN(compositeKinds), depth)
	case kind < 7 && g.logical:
		return same(`{"type":` + g.pick(logicalTypes) + `}`)
	}
	name := g.pick(primitives)
	pair := same(name)
	if wider := promotions[name]; len(wider) > 0 && g.oneIn(4) {
		pair.Reader = g.pick(wider)
	}
	pair = pair.in("%q")
	if g.oneIn(8) {
		pair.Reader = `["null",` + pair.Reader + `]`
	}
	return pair
}

const compositeKinds = 6

func (g *evolver) composite(kind, depth int) Evolved {
	switch {
	case kind == 0:
		return same(fmt.Sprintf(`{"type":"fixed","name":%q,"size":%d}`, g.name(), 1+g.IntN(3)))
	case kind == 1 || depth == 0:
		symbols := g.join([]Evolved{same(`"A"`), same(`"B"`), {Writer: `"C"`}, {Reader: `"D"`}})
		return symbols.in(`{"type":"enum","name":"` + g.name() + `","symbols":[%s],"default":"A"}`)
	case kind == 2:
		return g.value(depth - 1).in(`{"type":"array","items":%s}`)
	case kind == 3:
		return g.value(depth - 1).in(`{"type":"map","values":%s}`)
	}
	return g.record(g.name(), depth-1)
}

func (g *evolver) union(depth int) Evolved {
	branches := []Evolved{same(`"null"`)}
	count := 1 + g.IntN(2)*g.IntN(5)
	for _, kind := range g.Perm(len(primitives) + compositeKinds)[:count] {
		if kind < len(primitives) {
			branches = append(branches, same(primitives[kind]).in("%q"))
		} else {
			branches = append(branches, g.composite(kind-len(primitives), depth))
		}
	}
	if g.oneIn(3) {
		branches = append(branches[1:], branches[0])
	}
	if g.oneIn(10) {
		branches[len(branches)-1].Reader = ""
	}
	return g.join(branches).in("[%s]")
}

func (g *evolver) record(name string, depth int) Evolved {
	var fields []Evolved
	for i := range 1 + g.IntN(6) {
		field := g.value(depth).in(fmt.Sprintf(`{"name":"f%d","type":%%s}`, i))
		if i > 0 && g.oneIn(6) {
			field.Reader = ""
		}
		fields = append(fields, field)
	}
	if g.oneIn(3) {
		fields = append(fields, Evolved{Reader: `{"name":"added","type":` + g.pick(defaults) + `}`})
	}
	if g.oneIn(6) {
		fields = append(fields, same(`{"name":"next","type":["null","`+name+`"]}`))
	}
	return g.join(fields).in(`{"type":"record","name":"` + name + `","fields":[%s]}`)
}
