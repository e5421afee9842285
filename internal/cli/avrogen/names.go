package avrogen

import (
	"go/token"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/kanon/kanon/schemas/avro"
)

// initialisms are the words that Go writes in capitals.
var initialisms = strings.Fields(`ACL API ASCII CPU CSS DB DNS EOF GID GUID HTML HTTP HTTPS ID IP JSON
	QPS RAM RPC SKU SLA SMTP SQL SSH TCP TLS TTL UDP UI UID URI URL UTF8 UUID VM XML`)

// exported turns any text into an exported identifier, which can be neither a
// keyword nor the name of an import.
func exported(name string) string {
	var id strings.Builder
	for _, word := range words(name) {
		upper := strings.ToUpper(word)
		if slices.Contains(initialisms, upper) {
			id.WriteString(upper)
			continue
		}
		if word == upper && !strings.ContainsFunc(word, unicode.IsDigit) {
			word = strings.ToLower(word)
		}
		letters := []rune(word)
		id.WriteString(string(unicode.ToUpper(letters[0])) + string(letters[1:]))
	}
	if !token.IsExported(id.String()) {
		return "X" + id.String()
	}
	return id.String()
}

// words splits a name at punctuation, and where a capital follows a small letter.
func words(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, c := range name {
		if !unicode.IsLetter(c) && !unicode.IsDigit(c) {
			c = ' '
		}
		if unicode.IsUpper(c) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(c)
		previous = c
	}
	return strings.Fields(spaced.String())
}

// scope holds the identifiers that are taken.
type scope map[string]bool

// structScope starts with the methods of a generated struct.
func structScope() scope {
	return scope{"AvroName": true, "AvroSchema": true, "AppendAvro": true, "ReadAvro": true, "AvroReusable": true}
}

// claim takes id or, if that is taken, id with the lowest free number.
func (s scope) claim(id string) string {
	free := id
	for n := 2; s[free]; n++ {
		free = id + strconv.Itoa(n)
	}
	s[free] = true
	return free
}

// nameTypes gives each type the name that was chosen for it. Any other type takes as
// much of its full name, from the end, as tells it from the rest.
func (g *generator) nameTypes() map[string]string {
	names := map[string]string{}
	var named []*avro.Node
	for _, node := range g.named {
		if chosen := g.chosenTypeName(node.Name); chosen != "" {
			names[node.Name] = g.claimChosen(g.scope, chosen, node.Name)
		} else {
			named = append(named, node)
		}
	}
	endings := make([][]string, len(named))
	users, chosen := map[string]int{}, maps.Clone(g.scope)
	for i, node := range named {
		parts := strings.Split(node.Name, ".")
		for first := range slices.Backward(parts) {
			ending := exported(strings.Join(parts[first:], "."))
			endings[i] = append(endings[i], ending)
			users[ending]++
		}
	}
	for i, node := range named {
		unique := slices.IndexFunc(endings[i], func(ending string) bool { return users[ending] == 1 && !chosen[ending] })
		names[node.Name] = g.scope.claim(endings[i][max(unique, 0)])
	}
	return names
}

// fieldsOf names a record's fields, first those whose names were chosen.
func (g *generator) fieldsOf(record *avro.Node) []member {
	names := structScope()
	fields := make([]member, len(record.Fields))
	for i, field := range record.Fields {
		fields[i] = member{name: field.Name, node: field.Type}
		key := record.Name + "." + field.Name
		if chosen := g.chosenName(key); chosen != "" {
			fields[i].goName = g.claimChosen(names, chosen, key)
		}
	}
	for i := range fields {
		if fields[i].goName == "" {
			fields[i].goName = names.claim(exported(fields[i].name))
		}
	}
	return fields
}

// comment writes text as a wrapped comment that nothing in the text can end or
// turn into a directive.
func (g *generator) comment(text string) {
	const width = 76
	line := "//"
	for _, word := range strings.FieldsFunc(text, func(c rune) bool { return c == ' ' || !unicode.IsPrint(c) }) {
		if line != "//" && len(line)+len(word) > width {
			g.line("%s", line)
			line = "//"
		}
		// At the start of a line, "+build" would be a build constraint.
		if line == "//" && word[0] == '+' {
			word = strconv.Quote(word)
		}
		line += " " + strings.ToValidUTF8(word, "?")
	}
	if line != "//" {
		g.line("%s", line)
	}
}

// literal quotes text, in backquotes if that hides nothing.
func literal(text string) string {
	hidden := func(c rune) bool { return c == '`' || c == unicode.ReplacementChar || c != '\n' && !unicode.IsPrint(c) }
	if strings.ContainsFunc(text, hidden) {
		return strconv.Quote(text)
	}
	return "`" + text + "`"
}
