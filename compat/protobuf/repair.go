package protobuf

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/format/proto/protofile"
	"github.com/kanon/kanon/schemas"
)

// Repair edits the new schema's own text, so comments and layout stay. It repairs
// refusals first, and hazards only when no refusal is left.
func (Checker) Repair(c compat.Comparison) string {
	p, err := newPair(c)
	if err != nil {
		return ""
	}
	changes := p.refusals()
	if len(changes) == 0 {
		changes, _ = p.hazards(nil)
	}
	old, proposed := p.sets()
	r := repairer{pair: p, old: old, file: proposed.Root, highest: map[*protofile.Message]int32{}}
	for _, c := range changes {
		r.repair(c)
	}
	if len(r.edits) == 0 {
		return ""
	}
	source := c.New().Source()
	source.Text = r.apply()
	if source.Text == proposed.Root.Text {
		return "" // the change lies in a feature, which no edit here touches
	}
	// The registry would take two fields of one name, but no compiler would.
	if _, err := c.New().Format().Parse(source, schemas.ParseOptions{ValidateFields: true, Limits: proposed.Limits}); err != nil {
		return ""
	}
	return source.Text
}

type edit struct {
	protofile.Span
	text string
}

type repairer struct {
	pair
	old   *protofile.Set
	file  *protofile.File
	edits []edit
	// highest is the last number handed out in each message.
	highest map[*protofile.Message]int32
}

func (r *repairer) replace(span protofile.Span, text string) {
	r.edits = append(r.edits, edit{span, text})
}

// apply leaves an edit that overlaps another to the next round.
func (r *repairer) apply() string {
	slices.SortStableFunc(r.edits, func(a, b edit) int { return cmp.Compare(a.Start, b.Start) })
	newline := strings.NewReplacer("\r\n", "\n")
	if strings.Contains(r.file.Text, "\r\n") {
		newline = strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
	}
	var out strings.Builder
	done := 0
	for _, e := range slices.Compact(r.edits) {
		if e.Start >= done {
			out.WriteString(r.file.Text[done:e.Start] + newline.Replace(e.text))
			done = e.End
		}
	}
	return out.String() + r.file.Text[done:]
}

func (r *repairer) repair(c change) {
	old, proposed := r.sides(c)
	switch {
	case c.rule == packageChanged:
		r.restorePackage()
	case proposed.file != r.file || len(c.causes) > 0:
	case c.rule == messageRemoved:
		if r.Direction != compat.OldReadsNew {
			r.restoreMessage(old.message, proposed.message)
		}
	case proposed.constant != nil:
		if c.rule == constantRenumbered {
			r.replace(proposed.constant.NumberSpan, itoa(old.constant.Number))
		}
	case proposed.oneof != nil:
		r.splitOneof(proposed.oneof, old.message)
	case proposed.field == nil:
		if old.field != nil && !r.restoreNumber(old, proposed.message) {
			r.restoreField(old, proposed.message)
		}
	case old.field == nil:
		r.repairNewField(c.rule, old.message, proposed)
	case c.rule == fieldRenumbered:
		r.replace(proposed.field.NumberSpan, itoa(old.field.Number))
	case c.rule != defaultChanged:
		r.replace(proposed.field.TypeSpan, r.label(old.field, proposed.field.Oneof != nil)+old.field.TypeText())
	}
}

func (r *repairer) repairNewField(rule string, old *protofile.Message, proposed declaration) {
	switch f, m := proposed.field, proposed.message; rule {
	case oneofFieldRemoved:
		r.moveOut(f)
	case reservedReused:
		if r.highest[m] == 0 {
			for _, f := range slices.Concat(m.FieldsAndGroups(), old.FieldsAndGroups()) {
				r.highest[m] = max(r.highest[m], f.Number)
			}
		}
		reservedBefore, reservedNow := old.Reserved(), m.Reserved()
		for range maxChanges {
			r.highest[m]++
			if n := r.highest[m]; !reservedBefore(n) && !reservedNow(n) && n < int32(protowire.FirstReservedNumber) {
				r.replace(f.NumberSpan, itoa(n))
				return
			}
		}
	default:
		r.replace(f.TypeSpan, protofile.Optional+" "+f.Type)
	}
}

// label returns a field's label, with its space, as the new file must spell it.
func (r *repairer) label(f *protofile.Field, inOneof bool) string {
	switch {
	case inOneof || f.Key != "" || r.file.Edition != "" && f.Label != protofile.Repeated:
		return ""
	case f.Label != "":
		return f.Label + " "
	case f.Oneof != nil || !r.file.IsProto3():
		return protofile.Optional + " "
	}
	return ""
}

func (r *repairer) restorePackage() {
	span, statement := r.file.PackageSpan, ""
	if name := r.old.Root.Package; name != "" {
		statement = "package " + name + ";"
	}
	if span.End == 0 {
		after := max(r.file.SyntaxSpan.End, len(r.file.Text)-len(strings.TrimPrefix(r.file.Text, "\ufeff")))
		span, statement = protofile.Span{Start: after, End: after}, "\n"+statement+"\n"
	}
	r.replace(span, statement)
}

// restoreMessage puts a message back last in its scope, so that no index moves.
func (r *repairer) restoreMessage(m, parent *protofile.Message) {
	text := m.File.Text[m.Start:m.End]
	if parent != nil {
		r.appendTo(parent.Span, text)
		return
	}
	end := len(r.file.Text)
	r.replace(protofile.Span{Start: end, End: end}, "\n"+text+"\n")
}

// restoreNumber reports whether a field that is missed had only moved to a new number.
func (r *repairer) restoreNumber(old declaration, m *protofile.Message) bool {
	for f := range m.AllFields() {
		if f.Name == old.field.Name {
			r.replace(f.NumberSpan, itoa(old.field.Number))
			return true
		}
	}
	return false
}

func (r *repairer) restoreField(old declaration, m *protofile.Message) {
	f, block, inOneof := old.field, m.Span, false
	if f.Oneof != nil {
		siblings := byNumber(old.message)
		for member := range m.AllFields() {
			if sibling := siblings[member.Number]; member.Oneof != nil && (member.Oneof.Name == f.Oneof.Name || sibling != nil && sibling.Oneof == f.Oneof) {
				block, inOneof = member.Oneof.Span, true
				break
			}
		}
	}
	r.appendTo(block, r.label(f, inOneof)+f.TypeText()+old.file.Text[f.TypeSpan.End:f.End])
}

// splitOneof keeps the new members and those of one origin, by choice an old oneof.
func (r *repairer) splitOneof(oneof *protofile.Oneof, old *protofile.Message) {
	before := byNumber(old)
	var kept *protofile.Field
	for _, f := range oneof.Fields {
		if was := before[f.Number]; was != nil && (kept == nil || kept.Oneof == nil && was.Oneof != nil) {
			kept = was
		}
	}
	for _, f := range oneof.Fields {
		if was := before[f.Number]; was != nil && was != kept && (was.Oneof == nil || was.Oneof != kept.Oneof) {
			r.moveOut(f)
		}
	}
}

// moveOut makes a oneof's member a plain field, just after the oneof.
func (r *repairer) moveOut(f *protofile.Field) {
	text := r.file.Text
	r.replace(protofile.Span{Start: r.lineStart(f.Start), End: f.End}, "")
	r.replace(protofile.Span{Start: f.Oneof.End, End: f.Oneof.End}, "\n"+r.indentAt(f.Oneof.Start)+r.label(f, false)+text[f.Start:f.End])
}

// appendTo adds a statement before the closing brace of a block.
func (r *repairer) appendTo(block protofile.Span, statement string) {
	indent, brace := r.indentAt(block.Start), block.End-1
	r.replace(protofile.Span{Start: r.lineStart(brace), End: r.lineStart(brace)}, "\n"+indent+"  "+statement)
}

// lineStart steps back over the indent before an offset, and over the line
// break too, unless that ends a comment which would swallow what follows.
func (r *repairer) lineStart(offset int) int {
	before := strings.TrimRight(r.file.Text[:offset], " \t")
	after, _, _ := strings.Cut(r.file.Text[offset:], "\n")
	if previous, ok := strings.CutSuffix(before, "\n"); ok && strings.Count(after, ";")+strings.Count(after, "}") <= 1 {
		return len(strings.TrimSuffix(previous, "\r"))
	}
	return offset
}

func (r *repairer) indentAt(offset int) string {
	line := r.file.Text[strings.LastIndexByte(r.file.Text[:offset], '\n')+1 : offset]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}
