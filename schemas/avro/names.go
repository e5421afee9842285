package avro

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/kanon/kanon/internal/base/jsontree"
)

// maxName bounds the bytes of a name and of a namespace. One namespace is part
// of the full name of every type that is defined or used in it.
const maxName = 512

// earlyUse is the first use of a name whose definition is not yet complete.
// Its node acts as a record without fields until the definition fills it in.
type earlyUse struct {
	node *Node
	at   *jsontree.Value
}

func splitName(full string) (namespace, name string) {
	dot := strings.LastIndexByte(full, '.')
	return full[:max(dot, 0)], full[dot+1:]
}

// qualify puts a name that has no dot into the namespace.
func qualify(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

// use returns the type that a name stands for.
func (p *parser) use(name *jsontree.Value, namespace string) *Node {
	if n := primitive(name.Text); n != nil {
		return n
	}
	full := qualify(name.Text, namespace)
	if n := p.defined[full]; n != nil {
		return n
	}
	if n := p.defined[name.Text]; n != nil {
		return n
	}
	use, known := p.early[full]
	if !known {
		if !p.usedEarly {
			p.early, p.usedEarly = map[string]earlyUse{}, true
		}
		use = earlyUse{&Node{Kind: Record, Name: full}, name}
		p.early[full] = use
	}
	return use.node
}

// define enters a complete named type, and returns the node that stands for it.
func (p *parser) define(n *Node) (*Node, error) {
	if first := p.defined[n.Name]; first != nil {
		if !sameDefinition(first, n) {
			return nil, p.fail(n.written, "the type %q is already defined differently", n.Name)
		}
		return first, nil
	}
	if use, ok := p.early[n.Name]; ok {
		*use.node, n = *n, use.node
		delete(p.early, n.Name)
	}
	p.defined[n.Name] = n
	p.definitions = append(p.definitions, n)
	return n, nil
}

// undefined lists the names that the text never defined, in reading order.
func (p *parser) undefined() []earlyUse {
	if len(p.early) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Values(p.early), func(a, b earlyUse) int { return a.at.Start - b.at.Start })
}

// sameDefinition compares two definitions, less their docs and aliases.
func sameDefinition(a, b *Node) bool {
	sameField := func(f, g *Field) bool {
		return f.Name == g.Name && sameType(f.Type, g.Type) && f.sorts() == g.sorts() &&
			bytes.Equal(sortedJSON(f.fallback), sortedJSON(g.fallback)) && sameProperties(f.written, g.written, fieldKey)
	}
	return a.Kind == b.Kind && a.Size == b.Size && slices.Equal(a.Symbols, b.Symbols) &&
		(a.Elem == nil || sameType(a.Elem, b.Elem)) &&
		slices.EqualFunc(a.Branches, b.Branches, sameType) && slices.EqualFunc(a.Fields, b.Fields, sameField) &&
		sameProperties(a.written, b.written, a.reserves)
}

func sameType(a, b *Node) bool {
	return a == b || a.Name == "" && b.Name == "" && sameDefinition(a, b)
}

func sameProperties(a, b *jsontree.Value, reserved func(string) bool) bool {
	of := func(v *jsontree.Value) []byte {
		return sortedJSON(&jsontree.Value{Kind: jsontree.Object, Members: properties(v, reserved)})
	}
	return bytes.Equal(of(a), of(b))
}

// readNames sets a named type's full name and aliases.
func (p *parser) readNames(n *Node, namespace string) error {
	name, err := p.member(n.written, n.Kind.String(), "name", jsontree.String)
	if err != nil {
		return err
	}
	place := name
	if own, given := optionalText(n.written, "namespace"); given && !strings.Contains(name.Text, ".") {
		namespace, place = own, n.written.Get("namespace")
	}
	if n.Name, err = p.fullName(name, "name", namespace); err != nil {
		return err
	}
	if own, _ := splitName(n.Name); len(own) > maxName {
		return p.fail(place, "the namespace is longer than the limit of %d bytes", maxName)
	}
	if primitive(n.Name) != nil {
		return p.fail(name, "a type cannot be named after the primitive %q", n.Name)
	}
	namespace, _ = splitName(n.Name)
	if namespace != "" && !p.lenient {
		for part := range strings.SplitSeq(namespace, ".") {
			if err := p.checkName(place, "namespace part", part); err != nil {
				return err
			}
		}
	}
	n.Aliases, err = p.aliases(n.written, func(alias *jsontree.Value) (string, error) { return p.fullName(alias, "alias", namespace) })
	return err
}

func (p *parser) fullName(v *jsontree.Value, role, namespace string) (string, error) {
	own, name := splitName(v.Text)
	if len(name) < len(v.Text) {
		namespace = own
	}
	return qualify(name, namespace), p.checkName(v, role, name)
}

// aliases reads an object's aliases, without repeats.
func (p *parser) aliases(object *jsontree.Value, name func(*jsontree.Value) (string, error)) ([]string, error) {
	list := object.Get("aliases")
	if list == nil {
		return nil, nil
	}
	if list.Kind != jsontree.Array {
		return nil, p.fail(list, "aliases must be a JSON array, not %s", brief(list))
	}
	var aliases []string
	seen := map[string]bool{}
	for _, item := range list.Items {
		if item.Kind != jsontree.String {
			return nil, p.fail(item, "an alias must be a JSON string, not %s", brief(item))
		}
		alias, err := name(item)
		if err != nil {
			return nil, err
		}
		if !seen[alias] {
			aliases, seen[alias] = append(aliases, alias), true
		}
	}
	return aliases, nil
}

func (p *parser) checkName(at *jsontree.Value, role, name string) error {
	if len(name) > maxName {
		return p.fail(at, "the %s is longer than the limit of %d bytes", role, maxName)
	}
	valid := name != ""
	for i, c := range name {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', c == '_', i > 0 && '0' <= c && c <= '9':
		case p.lenient && (unicode.IsLetter(c) || i > 0 && unicode.IsDigit(c)):
		default:
			valid = false
		}
	}
	if !valid {
		return p.fail(at, "the %s %.100q must start with A-Z, a-z or _ and hold only those and digits", role, name)
	}
	return nil
}
