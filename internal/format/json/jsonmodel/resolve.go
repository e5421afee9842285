package jsonmodel

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/schemas"
)

// recursiveAnchor is the dynamic anchor that $recursiveAnchor stands for.
const recursiveAnchor = "#"

// Resource is a document, or a part of one with an identifier of its own.
type Resource struct {
	// Dynamic holds the nodes that the resource offers to dynamic references.
	Dynamic map[string]*Node

	uri            *url.URL
	document       *Document
	root           *jsontree.Value
	anchors        map[string]*jsontree.Value
	dynamicAnchors map[string]*jsontree.Value
}

type pendingRef struct {
	ref      *Ref
	document *Document
	keyword  string
	value    *jsontree.Value
}

// index knows where identifiers and references stand in all documents.
type index struct {
	resources []*Resource
	byURI     map[string]*Resource
	// holders maps the value of each reference to the resource that holds it.
	holders map[*jsontree.Value]*Resource
	// siblings holds the resource of an identifier beside a $ref, up to draft 7.
	// It does not count there, but is tried if the reference resolves no other way.
	siblings map[*jsontree.Value]*Resource
	// members speeds up pointers into large objects.
	members map[*jsontree.Value]map[string]*jsontree.Value
}

func (d *Document) idKeyword() string {
	if d.Draft == Draft4 {
		return "id"
	}
	return "$id"
}

// resolveURI resolves a reference without fragment. What is no URI stands for itself.
func resolveURI(base *url.URL, reference string) *url.URL {
	if uri, err := base.Parse(reference); err == nil {
		return uri
	}
	return base.JoinPath("..", url.PathEscape(reference))
}

// buildIndex gives a reference's name precedence over any identifier, and a
// nearer reference over a farther one.
func (l *loader) buildIndex() {
	l.index = index{
		byURI:    map[string]*Resource{},
		holders:  map[*jsontree.Value]*Resource{},
		siblings: map[*jsontree.Value]*Resource{},
		members:  map[*jsontree.Value]map[string]*jsontree.Value{},
	}
	base := &url.URL{Scheme: "mem", Host: "input", Path: "/"}
	for i, d := range l.documents {
		uri := resolveURI(base, strings.TrimSuffix(d.Name, "#"))
		if id := d.identifier(d.root); id != "" {
			uri = resolveURI(uri, id)
		}
		if i == 0 {
			base = uri
		}
		d.resource = l.addResource(d, d.root, uri)
		l.scan(d.resource, d.root)
	}
	for _, d := range slices.Backward(l.documents) {
		for _, name := range slices.Sorted(maps.Keys(d.references)) {
			if uri := resolveURI(base, strings.TrimSuffix(name, "#")).String(); uri != base.String() {
				l.byURI[uri] = d.references[name].resource
			}
		}
	}
}

// identifier returns the part of v's identifier that comes before any fragment.
func (d *Document) identifier(v *jsontree.Value) string {
	id, _, _ := strings.Cut(stringAt(v, d.idKeyword()), "#")
	if len(id) > maxURI {
		return ""
	}
	return id
}

func stringAt(v *jsontree.Value, key string) string { return (&Node{Value: v}).Annotation(key) }

func (l *loader) addResource(d *Document, root *jsontree.Value, uri *url.URL) *Resource {
	r := &Resource{uri: uri, document: d, root: root, anchors: map[string]*jsontree.Value{}, dynamicAnchors: map[string]*jsontree.Value{}}
	l.resources = append(l.resources, r)
	l.byURI[uri.String()] = cmp.Or(l.byURI[uri.String()], r)
	return r
}

// scan indexes v, which may be a schema, and all that may be one below it.
func (l *loader) scan(r *Resource, v *jsontree.Value) {
	for _, item := range v.Items {
		l.scan(r, item)
	}
	d, outer := r.document, r
	if id := d.identifier(v); id != "" && v != r.root && len(r.uri.Path) <= maxURI {
		r = l.addResource(d, v, resolveURI(r.uri, id))
	}
	for _, member := range v.Members {
		switch value := member.Value; member.Key {
		case "enum", "const", "default", "examples":
		case "$ref", "$dynamicRef", "$recursiveRef":
			l.holders[value] = r
			if d.Draft <= Draft7 && r != outer {
				l.holders[value], l.siblings[value] = outer, r
			}
		case d.idKeyword():
			if _, anchor, _ := strings.Cut(value.Text, "#"); anchor != "" {
				r.anchors[anchor] = v
			}
		case "$anchor":
			r.anchors[value.Text] = v
		case "$dynamicAnchor":
			r.anchors[value.Text], r.dynamicAnchors[value.Text] = v, v
		case "$recursiveAnchor":
			if value.Text == "true" && v == r.root {
				r.dynamicAnchors[recursiveAnchor] = v
			}
		case "properties", "patternProperties", "definitions", "$defs", "dependencies", "dependentSchemas":
			for _, entry := range value.Members {
				l.scan(r, entry.Value)
			}
		default:
			l.scan(r, value)
		}
	}
}

// maxURI is the longest identifier that counts, as each reference below it copies it.
const maxURI = 2048

// resolveAll follows references in a loop, so that a long chain needs no stack.
func (l *loader) resolveAll() {
	if len(l.pending) == 0 {
		return
	}
	l.buildIndex()
	offered := false
	for i := 0; i < len(l.pending) && l.err == nil; i++ {
		p := l.pending[i]
		l.resolve(p)
		if p.ref.Anchor != "" && !offered {
			offered = true
			l.loadDynamicAnchors()
		}
	}
}

func (l *loader) loadDynamicAnchors() {
	for _, r := range l.resources {
		r.Dynamic = make(map[string]*Node, len(r.dynamicAnchors))
		for _, name := range slices.Sorted(maps.Keys(r.dynamicAnchors)) {
			r.Dynamic[name] = l.node(r.document, r.dynamicAnchors[name])
		}
	}
}

func (l *loader) resolve(p pendingRef) {
	ref := p.ref
	ref.From = cmp.Or(l.holders[p.value], p.document.resource)
	name, fragment, _ := strings.Cut(ref.URI, "#")
	r := l.resourceNamed(ref.From, name)
	if sibling := l.siblings[p.value]; sibling != nil && (r == nil || l.find(r, fragment) == nil) {
		r = cmp.Or(l.resourceNamed(sibling, name), r)
	}
	if r == nil && isMetaSchema(name) {
		ref.Target = new(Node)
		if fragment == "" {
			ref.Meta = draftsByPath[officialPath(name)]
		}
		return
	}
	target := l.target(p, r, fragment)
	if target == nil {
		ref.Target, ref.Missing = new(Node), true
		return
	}
	ref.Target = l.node(r.document, target)
	if anchor := cmp.Or(fragment, recursiveAnchor); p.keyword != "$ref" && r.dynamicAnchors[anchor] == target {
		ref.Anchor = anchor
	}
}

// maxWarnings bounds the warnings of a document, each of which takes a pass over its text.
const maxWarnings = 20

// target returns what a reference leads to in its resource, which may be nil.
// If there is nothing, it notes the fault and returns nil.
func (l *loader) target(p pendingRef, r *Resource, fragment string) *jsontree.Value {
	if r == nil {
		l.refuse(p.document, p.value, "%s %.200q names a schema that is not among the references; files and URLs are never opened", p.keyword, p.ref.URI)
		return nil
	}
	target := l.find(r, fragment)
	if target != nil {
		return target
	}
	// Confluent's loader of the older drafts skips whatever stands before the
	// first slash of a fragment, so an unknown anchor means the root.
	d := p.document
	if anchor, _, _ := strings.Cut(fragment, "/"); anchor != "" && d.Draft <= Draft7 {
		target = l.find(r.document.resource, fragment[len(anchor):])
	}
	if target == nil {
		l.refuse(d, p.value, "%s %.200q points at nothing", p.keyword, p.ref.URI)
	} else if len(d.Warnings) < maxWarnings {
		d.Warnings = append(d.Warnings, schemas.Warning{
			Rule: "UNKNOWN_ANCHOR", Position: schemas.PositionAt(d.Text, p.value.Start),
			Message: fmt.Sprintf("Nothing declares the anchor in $ref %.200q, so it is taken for the root of the document, as in Confluent's registry; other validators refuse the schema", p.ref.URI),
			Fix:     `Point at the subschema with a JSON pointer, such as "#/definitions/name".`,
		})
	}
	return target
}

func isMetaSchema(uri string) bool {
	path := officialPath(uri)
	return draftsByPath[path] != 0 || strings.HasPrefix(path, "draft/2019-09/meta/") || strings.HasPrefix(path, "draft/2020-12/meta/")
}

func (l *loader) resourceNamed(from *Resource, name string) *Resource {
	if name == "" {
		return from
	}
	if d := from.document.references[name]; d != nil {
		return d.resource
	}
	return l.byURI[resolveURI(from.uri, name).String()]
}

// find returns what a fragment names in a resource, or nil.
func (l *loader) find(r *Resource, fragment string) *jsontree.Value {
	if decoded, err := url.PathUnescape(fragment); err == nil {
		fragment = decoded
	}
	pointer, isPointer := strings.CutPrefix(fragment, "/")
	switch {
	case fragment == "":
		return r.root
	case !isPointer:
		return r.anchors[fragment]
	}
	target := l.follow(r.root, pointer)
	if rest, ok := strings.CutPrefix(pointer, "$defs/"); ok && target == nil {
		target = l.follow(r.root, "definitions/"+rest)
	}
	if target == nil && r.root != r.document.root {
		// Generators put identifiers on subschemas yet point from the top.
		return l.find(r.document.resource, fragment)
	}
	return cmp.Or(target, r.anchors[fragment])
}

var unescapeToken = strings.NewReplacer("~1", "/", "~0", "~")

func (l *loader) follow(v *jsontree.Value, pointer string) *jsontree.Value {
	for token := range strings.SplitSeq(pointer, "/") {
		if i, err := strconv.Atoi(token); err == nil && 0 <= i && i < len(v.Items) {
			v = v.Items[i]
		} else {
			v = l.member(v, unescapeToken.Replace(token))
		}
		if v == nil {
			return nil
		}
	}
	return v
}

func (l *loader) member(v *jsontree.Value, key string) *jsontree.Value {
	if len(v.Members) < indexedProperties {
		return v.Get(key)
	}
	if l.members[v] == nil {
		l.members[v] = make(map[string]*jsontree.Value, len(v.Members))
		for _, member := range v.Members {
			l.members[v][member.Key] = member.Value
		}
	}
	return l.members[v][key]
}

// Names returns a text's identifier, and the other documents that it names.
func Names(text string) (schemas.Names, error) {
	l := newLoader(schemas.ParseOptions{Lenient: true})
	d, err := l.read(text, "", Draft7)
	if err != nil {
		return schemas.Names{}, err
	}
	l.buildIndex()
	var names schemas.Names
	if id := d.identifier(d.root); id != "" {
		names.Defined = []string{id}
	}
	seen := map[string]bool{}
	for _, value := range slices.SortedFunc(maps.Keys(l.holders), func(a, b *jsontree.Value) int { return a.Start - b.Start }) {
		name, _, _ := strings.Cut(value.Text, "#")
		known := l.resourceNamed(l.holders[value], name) != nil || l.siblings[value] != nil && l.resourceNamed(l.siblings[value], name) != nil
		if value.Kind == jsontree.String && !seen[name] && !isMetaSchema(name) && !known {
			names.Needed, seen[name] = append(names.Needed, name), true
		}
	}
	return names, nil
}
