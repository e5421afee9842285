package avrogen

import (
	"cmp"
	"fmt"
	"go/doc"
	"go/token"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kanon/kanon/schemas/avro"
)

// Options add to the generated code. Each could clash with what a program has
// written around that code, so the zero value asks for none.
type Options struct {
	// JSON adds json tags, and types for decimals, dates and times of day that read well in JSON.
	JSON bool
	// Constructors adds a function for each record that fills in its defaults.
	Constructors bool
	// ConnectTimes makes times of the numbers that Kafka Connect and Debezium mark as such.
	ConnectTimes bool
	// Names maps the full name of a type, or that with a dot and a field's name, to
	// a Go name. The entry "shop.v2.*": "V2*" renames all types of a namespace.
	Names map[string]string
	// Types maps "uuid", "decimal", or the logicalType or connect.name of strings,
	// to a Go type such as "github.com/google/uuid.UUID".
	Types map[string]string
}

// goTypePattern matches an optional import path, whose last element but for a major
// version is the second group, and a type's name.
var goTypePattern = regexp.MustCompile(`^(?:((?:[\w.~-]+/)*?([\w.~-]+)(?:/v\d+)?)\.)?([\pL_][\pL\d_]*)$`)

// locals are the names in generated code that an import must not have.
const locals = "big depth dst err i item key optional r set time v value wire"

// importedType is a Go type as the generated code spells it.
type importedType struct{ path, spelling string }

// readTypes checks the chosen types, and names their imports.
func (g *generator) readTypes() error {
	taken := scope{}
	for _, name := range strings.Fields(locals) {
		taken.claim(name)
	}
	for _, key := range slices.Sorted(maps.Keys(g.options.Types)) {
		match := goTypePattern.FindStringSubmatch(g.options.Types[key])
		if match == nil {
			return fmt.Errorf("%q is not a Go type such as github.com/google/uuid.UUID", g.options.Types[key])
		}
		path, name := match[1], match[3]
		switch path {
		case "":
			g.scope[name] = true
		case "time", "math/big", wirePath:
			name = match[2] + "." + name
		default:
			alias := strings.ToLower(exported(match[2]))
			if token.IsKeyword(alias) || doc.IsPredeclared(alias) {
				alias += "pkg"
			}
			if g.aliases[path] == "" {
				g.aliases[path] = taken.claim(alias)
			}
			name = g.aliases[path] + "." + name
		}
		g.chosenTypes[key] = importedType{path, name}
	}
	return nil
}

// chosenType returns the Go type that was chosen for a type, or "".
func (g *generator) chosenType(node *avro.Node) string {
	keys := []string{strings.TrimPrefix(node.Logical, "big-")}
	if node.Kind == avro.String {
		keys = []string{node.Property("logicalType"), node.Property("connect.name")}
		if keys[0] == "decimal" {
			keys = keys[1:] // A string is no valid decimal.
		}
	} else if keys[0] != "uuid" && keys[0] != "decimal" {
		return ""
	}
	for _, key := range keys {
		if chosen, ok := g.chosenTypes[key]; ok {
			g.usedTypes[key], g.imports[chosen.path] = true, true
			return chosen.spelling
		}
	}
	return ""
}

func (g *generator) chosenName(key string) string {
	g.usedNames[key] = true
	return g.options.Names[key]
}

// chosenTypeName prefers a type's own entry, and then that of the nearest namespace.
func (g *generator) chosenTypeName(full string) string {
	chosen := g.chosenName(full)
	parts := strings.Split(full, ".")
	for i := range slices.Backward(parts) {
		pattern := g.chosenName(strings.Join(append(parts[:i:i], "*"), "."))
		if chosen == "" && pattern != "" {
			chosen = strings.Replace(pattern, "*", exported(strings.Join(parts[i:], ".")), 1)
		}
	}
	return chosen
}

// claimChosen takes a name that was chosen, which must be free and exported.
func (g *generator) claimChosen(s scope, name, owner string) string {
	if s[name] || !token.IsIdentifier(name) || !token.IsExported(name) {
		g.err = cmp.Or(g.err, fmt.Errorf("%s cannot be named %q, which is taken or is no exported Go name", owner, name))
	}
	s[name] = true
	return name
}

// checkChoices refuses a choice that applied to nothing, which is probably misspelt.
func (g *generator) checkChoices() error {
	for _, key := range slices.Sorted(maps.Keys(g.options.Names)) {
		if !g.usedNames[key] {
			return fmt.Errorf("the schemas have no type or field %q to name; give its full name, with the namespace", key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(g.options.Types)) {
		if !g.usedTypes[key] && key != "uuid" && key != "decimal" {
			return fmt.Errorf("%q is not uuid, decimal, or the logicalType or connect.name of a string in the schemas", key)
		}
	}
	return g.err
}
