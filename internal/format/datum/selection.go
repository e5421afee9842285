package datum

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
)

// Selection says which fields of a type a rule acts on. It is safe for concurrent use.
type Selection struct {
	root *Type
	// tags is empty if the rule acts on every field.
	tags     []string
	patterns []pattern
	// byPath says that a pattern can select a JSON field, so that each field has to
	// be decided by its path.
	byPath bool
	// records holds a Choice for each field of each record type.
	records map[*Type][]Choice
	leads   map[*Type]bool
}

// pattern is one entry of a schema's metadata.tags.
type pattern struct {
	matches func(fullName string) bool
	tags    []string
}

// Choice is what a Selection decided about one field.
type Choice struct {
	// site is nil unless the field's own tags select it.
	site *Site
	// below says that a selected field may lie within this one.
	below, inherits bool
}

// Site is a selected field.
type Site struct {
	Name, FullName string
	// Tags joins the field's inline tags and those from the metadata.
	Tags []string
}

// Leaf tells a Visit where a value stands.
type Leaf struct {
	*Site
	Kind Kind
	// Mixed says that the field also takes other types than this one and null.
	Mixed bool
	// Holder is the record that has the field.
	Holder *Holder
}

// Holder is a record that is decoded only if a rule asks for it.
type Holder struct {
	Type *Type
	// Data starts with the record's bytes, which Opener decodes.
	Data   []byte
	Opener interface {
		OpenPart(t *Type, data []byte) (any, error)
	}
	value any
}

// Value returns the record as it was before the rule changed any of it.
func (h *Holder) Value() (value any, err error) {
	if h.value == nil {
		h.value, err = h.Opener.OpenPart(h.Type, h.Data)
	}
	return h.value, err
}

// Visit is given a value of a primitive kind, an enum's symbol or a fixed's bytes.
// It returns the value that takes its place, or [Keep].
type Visit func(leaf Leaf, value any) (any, error)

// Keep is the result of a Visit that leaves a value as it is.
type Keep struct{}

// Select decides which fields of root share one of the tags, inline or by the
// metadata, which may be nil. Without tags it selects every field.
func Select(root *Type, metadata *contract.Metadata, tags []string) *Selection {
	s := &Selection{root: root, tags: tags, records: map[*Type][]Choice{}}
	if metadata != nil {
		for _, text := range slices.Sorted(maps.Keys(metadata.Tags)) {
			s.patterns = append(s.patterns, pattern{Matcher(text), metadata.Tags[text]})
		}
	}
	patternSelects := slices.ContainsFunc(s.patterns, func(p pattern) bool { return s.shares(p.tags) })
	s.leads = leadingTo(root, func(t *Type) (holdsSelected bool) {
		for _, f := range t.Fields {
			site := s.site(f, f.FullName)
			s.records[t] = append(s.records[t], Choice{site: site, inherits: f.Inherits})
			s.byPath = s.byPath || patternSelects && f.FullName == ""
			holdsSelected = holdsSelected || site != nil || s.byPath
		}
		return holdsSelected
	})
	for t, choices := range s.records {
		for i, f := range t.Fields {
			choices[i].below = s.leads[f.Type]
		}
	}
	return s
}

var wildcards = strings.NewReplacer(
	"**.*", ".*", "**", ".*", "*", "[^.]*", "?", "[^.]",
	".", `\.`, "+", `\+`, "{", `\{`, "}", `\}`, "(", `\(`, ")", `\)`, "|", `\|`, "^", `\^`, "$", `\$`, `\`, `\\`,
)

// Matcher returns a test for the full names that a tag pattern matches. It leaves
// square brackets to the regular expression, as Confluent's Java client does, and a
// pattern that they make invalid matches nothing.
func Matcher(pattern string) func(fullName string) bool {
	names, err := regexp.Compile("^(?s:" + wildcards.Replace(pattern) + ")$")
	if err != nil {
		return func(string) bool { return false }
	}
	return names.MatchString
}

func (s *Selection) shares(tags []string) bool {
	return len(s.tags) == 0 || slices.ContainsFunc(tags, func(tag string) bool { return slices.Contains(s.tags, tag) })
}

// site returns nil if the field is not selected under that full name.
func (s *Selection) site(f *Field, fullName string) *Site {
	tags := slices.Clip(f.Tags)
	for _, p := range s.patterns {
		if fullName == "" || !p.matches(fullName) {
			continue
		}
		for _, tag := range p.tags {
			if !slices.Contains(tags, tag) {
				tags = append(tags, tag)
			}
		}
	}
	if !s.shares(tags) {
		return nil
	}
	return &Site{Name: f.Name, FullName: fullName, Tags: tags}
}

// Empty reports whether no record can hold a selected field.
func (s *Selection) Empty() bool { return !s.leads[s.root] }

// Tagged reports whether fields are selected by tag, and not all alike.
func (s *Selection) Tagged() bool { return len(s.tags) > 0 }

// Fields returns the choice for each field of a record type.
func (s *Selection) Fields(record *Type) []Choice { return s.records[record] }

// Enter takes the site that applies to the field's record, which may be nil. It
// returns the one that applies to the field's value, and whether the rule has any
// business with that value.
func (c *Choice) Enter(outer *Site) (site *Site, enter bool) {
	site = c.site
	if site == nil && c.inherits {
		site = outer
	}
	return site, site != nil || c.below
}

// enterAt is Enter for the field at an index of a JSON object, given its path.
func (s *Selection) enterAt(record *Type, index int, path []byte, outer *Site) (*Site, bool) {
	choice := s.records[record][index]
	if choice.site != nil || s.byPath {
		choice.site = s.site(record.Fields[index], string(path))
	}
	return choice.Enter(outer)
}

// Shadowed reports whether a field rule does not run, because a transform before it
// in the list has the same tags, mode and type.
func Shadowed(rule contract.Rule, list []contract.Rule) bool {
	if rule.Kind != contract.Transform || len(rule.Tags) == 0 {
		return false
	}
	tags := slices.Sorted(slices.Values(rule.Tags))
	first := slices.IndexFunc(list, func(other contract.Rule) bool {
		return other.Kind == rule.Kind && other.Mode == rule.Mode && other.Type == rule.Type &&
			slices.Equal(slices.Sorted(slices.Values(other.Tags)), tags)
	})
	return first >= 0 && list[first].Name != rule.Name
}

// FieldRule is a rule of a schema, prepared to run on the fields that it selects.
type FieldRule struct {
	Records
	Selection *Selection
}

// NewFieldRule returns nil if the rule has nothing to do: it selects no field, or
// it is shadowed by another in the set. The set and the metadata may be nil.
func NewFieldRule(codec schemas.Codec, metadata *contract.Metadata, set *contract.RuleSet, rule contract.Rule) (*FieldRule, error) {
	if set != nil && slices.ContainsFunc(slices.Concat(set.MigrationRules, set.EncodingRules), func(other contract.Rule) bool { return other.Name == rule.Name }) {
		return nil, errors.New("a rule that works on fields must be one of the domainRules")
	}
	records, err := Of(codec)
	if err != nil {
		return nil, err
	}
	selection := Select(records.Type(), metadata, rule.Tags)
	if selection.Empty() || Shadowed(rule, set.Rules()) {
		return nil, nil
	}
	return &FieldRule{records, selection}, nil
}

// Run rewrites the selected values of a body.
func (r *FieldRule) Run(body []byte, visit Visit) ([]byte, error) {
	return r.Rewrite(body, r.Selection, visit)
}

// Splice builds a copy of a body in which some ranges are replaced.
type Splice struct {
	Body []byte
	// Out is the result so far. After Cut, the caller appends the replacement to it.
	Out    []byte
	copied int
}

// Cut drops a range of Body, which must lie after the ranges cut before.
func (s *Splice) Cut(start, end int) {
	if s.Out == nil {
		const roomToGrow = 160 // enough for a few ciphertexts
		s.Out = make([]byte, 0, len(s.Body)+roomToGrow)
	}
	s.Out = append(s.Out, s.Body[s.copied:start]...)
	s.copied = end
}

// Result returns the new body, or Body itself if nothing was cut.
func (s *Splice) Result() []byte {
	if s.Out == nil {
		return s.Body
	}
	return append(s.Out, s.Body[s.copied:]...)
}

// At names the field in an error of a Visit, whose cause stays visible to errors.Is.
func (l Leaf) At(err error) error { return fmt.Errorf("field %s: %w", l.FullName, err) }
