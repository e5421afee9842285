package avro

import (
	"maps"
	"slices"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/schemas/avro"
)

// maxZeroSize bounds a default that a repair makes up.
const maxZeroSize = 1024

// editor collects what is to be added to the arrays and objects of the new
// schema's text.
type editor struct {
	*outline
	old       *outline
	additions map[*jsontree.Value][]string
	// aliases are kept apart, since their array may have to be made.
	aliases map[*jsontree.Value][]string
}

// repair returns the new schema's text with the faults repaired that an addition
// can repair, or "" if there are none.
func repair(c compat.Comparison, faults []fault) string {
	e := editor{outline: newOutline(c.New()), additions: map[*jsontree.Value][]string{}, aliases: map[*jsontree.Value][]string{}}
	repairOne, old := e.repairReader, c.Writer
	if c.Direction == compat.OldReadsNew {
		repairOne, old = e.repairWriter, c.Reader
	}
	e.old = newOutline(old)
	for _, f := range faults {
		repairOne(f)
	}
	for object, aliases := range e.aliases {
		if list := object.Get("aliases"); list != nil {
			add(e.additions, list, aliases...)
		} else {
			add(e.additions, object, e.member("aliases", "["+strings.Join(aliases, ","+e.space())+"]"))
		}
	}
	if len(e.additions) == 0 {
		return ""
	}
	return e.apply()
}

// add notes items for a container, unless that is in a reference and so nil.
func add(lists map[*jsontree.Value][]string, container *jsontree.Value, items ...string) {
	for _, item := range items {
		if container != nil && len(lists[container]) < maxFindings && !slices.Contains(lists[container], item) {
			lists[container] = append(lists[container], item)
		}
	}
}

func quote(text string) string { return string(jsontree.AppendString(nil, text)) }

// space is what the text puts after a colon or a comma.
func (e *editor) space() string {
	if strings.Contains(e.text[:min(len(e.text), 200)], `": `) {
		return " "
	}
	return ""
}

func (e *editor) member(key, value string) string { return quote(key) + ":" + e.space() + value }

func (e *editor) repairReader(f fault) {
	reader, writer := f.at.reader, f.at.writer
	switch written := e.written[reader]; {
	case f.lacksDefault():
		if former := formerField(f); former != nil {
			add(e.aliases, e.field(reader, f.field), quote(former.Name))
		} else if room := maxZeroSize; written != nil {
			if zero := zeroValue(reader.Fields[f.field].Type, &room); room >= 0 {
				add(e.additions, e.field(reader, f.field), e.member("default", zero))
			}
		}
	case f.Rule == ruleNameMismatch:
		add(e.aliases, written, quote(writer.Name))
	case f.Rule == ruleMissingSymbols:
		for _, symbol := range missingSymbols(reader, writer) {
			add(e.additions, written.Get("symbols"), quote(symbol))
		}
	case f.Rule == ruleMissingBranch:
		add(e.additions, written, e.oldType(f.at))
	}
}

// oldType returns the old schema's text for the writer's type at a place, or only
// its name if the new schema defines that too.
func (e *editor) oldType(at *place) string {
	for n := range e.written {
		if n.Name != "" && n.Name == at.writer.Name {
			return quote(n.Name)
		}
	}
	v := e.old.written[at.writer]
	if union := e.old.written[at.declared(at.writer)]; v == nil && union != nil {
		v = union.Items[at.writerIndex]
	}
	if v == nil {
		return quote(at.writer.Label())
	}
	return e.old.text[v.Start:v.End]
}

// repairWriter keeps a field that the old reader needs. Any other change to a
// writer would undo what the new schema is for.
func (e *editor) repairWriter(f fault) {
	if !f.lacksDefault() {
		return
	}
	if kept := e.old.field(f.at.reader, f.field); kept != nil {
		add(e.additions, e.written[f.at.writer].Get("fields"), e.old.text[kept.Start:kept.End])
	}
}

// zeroValue returns the plainest default of a type, and takes its size from
// room. If there is none, it leaves room negative.
func zeroValue(n *avro.Node, room *int) string {
	*room -= 8 + min(n.Size, maxZeroSize)
	if *room < 0 || n.Kind == avro.Union && len(n.Branches) == 0 || n.Kind == avro.Enum && len(n.Symbols) == 0 {
		*room = -1
		return ""
	}
	switch {
	case n.Kind == avro.Union:
		// Only the first branch makes a default that every Avro library takes,
		// but a made-up value in place of null would pass for data.
		return zeroValue(n.Branches[max(slices.IndexFunc(n.Branches, func(b *avro.Node) bool { return b.Kind == avro.Null }), 0)], room)
	case n.Kind == avro.Enum:
		return quote(n.Symbols[max(n.SymbolIndex(n.DefaultSymbol), 0)])
	case n.Kind == avro.Fixed:
		return quote(strings.Repeat("\x00", n.Size))
	case n.Logical == "decimal":
		return `"\u0000"`
	case n.Logical == "big-decimal":
		return `"\u0002\u0000\u0000"`
	case n.Logical == "uuid":
		return `"00000000-0000-0000-0000-000000000000"`
	case n.Kind == avro.Record:
		var members []string
		for _, field := range n.Fields {
			if field.Default == "" {
				members = append(members, quote(field.Name)+":"+zeroValue(field.Type, room))
			}
		}
		return "{" + strings.Join(members, ",") + "}"
	}
	return map[avro.Kind]string{
		avro.Null: "null", avro.Boolean: "false", avro.Int: "0", avro.Long: "0", avro.Float: "0.0", avro.Double: "0.0",
		avro.Bytes: `""`, avro.String: `""`, avro.Array: "[]", avro.Map: "{}",
	}[n.Kind]
}

// apply puts each addition after its container's last element, laid out like it.
func (e *editor) apply() string {
	var out strings.Builder
	done := 0
	for _, container := range slices.SortedFunc(maps.Keys(e.additions), func(a, b *jsontree.Value) int { return a.End - b.End }) {
		start, end := lastElement(container)
		gap := e.text[len(strings.TrimRight(e.text[:start], " \t\r\n")):start]
		if gap == "" {
			gap = e.space()
		}
		out.WriteString(e.text[done:end])
		for i, item := range e.additions[container] {
			if i > 0 || start < end {
				out.WriteString("," + gap)
			}
			out.WriteString(item)
		}
		done = end
	}
	return out.String() + e.text[done:]
}

// lastElement returns the offsets of a container's last member or item. In an
// empty one, both are where the first would go.
func lastElement(container *jsontree.Value) (start, end int) {
	start, end = container.Start+1, container.Start+1
	for _, item := range container.Items {
		start, end = item.Start, item.End
	}
	for _, member := range container.Members {
		if member.Value.End > end {
			start, end = member.KeyStart, member.Value.End
		}
	}
	return start, end
}
