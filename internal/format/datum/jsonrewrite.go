package datum

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/kanon/kanon/internal/base/jsonscan"
)

const (
	// A rule may scan baseWork bytes of a JSON record, and byteWork times the record.
	baseWork = 10_000_000
	byteWork = 64
	// maxNesting bounds the subschemas that are being applied at one time.
	maxNesting = 10_000
)

var errTangled = errors.New("the schema refers to itself without end, or applies too many subschemas to this record")

// Rewrite implements Records.
func (j *JSON) Rewrite(body []byte, selection *Selection, visit Visit) ([]byte, error) {
	text, err := j.check(body)
	if err != nil {
		return nil, err
	}
	w := jsonRewriter{json: j, selection: selection, visit: visit, work: baseWork + byteWork*len(body)}
	w.path = append(w.room[:0], '$')
	changed, err := w.value(j.Root, text, jsonPlace{})
	if changed == nil && err == nil {
		return body, nil
	}
	return changed, err
}

// jsonRewriter walks one document. Its methods take exactly one value, and return
// the new text, or nil if nothing changed.
type jsonRewriter struct {
	json      *JSON
	selection *Selection
	visit     Visit
	// path is the full name of the value at hand, such as $.a[0].b.
	path          []byte
	room          [64]byte
	work, nesting int
}

// jsonPlace is what a value inherits from the field that holds it.
type jsonPlace struct {
	site   *Site
	holder *Holder
	mixed  bool
}

func (w *jsonRewriter) value(t *Type, text []byte, at jsonPlace) (changed []byte, err error) {
	if at.site == nil && !w.selection.leads[t] {
		return nil, nil
	}
	w.work -= len(text)
	if w.work < 0 || w.nesting == maxNesting {
		return nil, errTangled
	}
	w.nesting++
	switch {
	case t.Branches != nil:
		changed, err = w.branches(t, text, at)
	case t.Kind == Record && text[0] == '{':
		changed, err = w.object(t, text, at.site)
	case t.Kind == Array && text[0] == '[':
		changed, err = w.array(t, text, at)
	case t.Kind == Unknown || text[0] == 'n' && t.Kind != Null:
		// Confluent's clients leave these alone.
	case !t.takes(text):
		// The value may hold what the rule is there to protect.
		err = fmt.Errorf("field %s: the value does not have the type that the schema gives it", w.path)
	case at.site != nil:
		changed, err = w.leaf(t, text, at)
	}
	w.nesting--
	return changed, err
}

func (w *jsonRewriter) leaf(t *Type, text []byte, at jsonPlace) ([]byte, error) {
	leaf := Leaf{Site: at.site, Kind: t.Kind, Mixed: at.mixed, Holder: at.holder}
	result, err := w.visit(leaf, jsonValue(t, text))
	if err != nil {
		return nil, leaf.At(err)
	}
	if result == (Keep{}) {
		return nil, nil
	}
	return AppendJSON(make([]byte, 0, 2*len(text)+64), result)
}

func (w *jsonRewriter) object(t *Type, text []byte, outer *Site) ([]byte, error) {
	splice := Splice{Body: text}
	holder := &Holder{Type: t, Data: text, Opener: w.json}
	parent := len(w.path)
	for i, more := jsonscan.First(text, 0, '}'); more; {
		key, start := jsonscan.Key(text, i)
		end := skipChecked(text, start)
		i, more = jsonscan.Next(text, end, '}')
		index := slices.IndexFunc(t.Fields, func(f *Field) bool { return f.Name == string(key) })
		if index < 0 {
			continue
		}
		w.path = append(append(w.path[:parent], '.'), key...)
		site, enter := w.selection.enterAt(t, index, w.path, outer)
		if !enter {
			continue
		}
		changed, err := w.value(t.Fields[index].Type, text[start:end], jsonPlace{site: site, holder: holder})
		if err != nil {
			return nil, err
		}
		splice.replace(start, end, changed)
	}
	w.path = w.path[:parent]
	return splice.changed(), nil
}

func (w *jsonRewriter) array(t *Type, text []byte, at jsonPlace) ([]byte, error) {
	splice := Splice{Body: text}
	parent := len(w.path)
	start, more := jsonscan.First(text, 0, ']')
	for index := int64(0); more; index++ {
		end := skipChecked(text, start)
		w.path = append(strconv.AppendInt(append(w.path[:parent], '['), index, 10), ']')
		changed, err := w.value(t.Elem, text[start:end], at)
		if err != nil {
			return nil, err
		}
		splice.replace(start, end, changed)
		start, more = jsonscan.Next(text, end, ']')
	}
	w.path = w.path[:parent]
	return splice.changed(), nil
}

// branches applies each branch that the value has to the result of the one before.
func (w *jsonRewriter) branches(t *Type, text []byte, at jsonPlace) (changed []byte, err error) {
	matching := t.matching(text, &w.work)
	if len(matching) == 0 && text[0] != 'n' {
		return nil, fmt.Errorf("field %s: the value fits none of the types that the schema gives it", w.path)
	}
	at.mixed = at.mixed || t.Mixed()
	for _, branch := range matching {
		next, err := w.value(branch, text, at)
		if err != nil {
			return nil, err
		}
		if next != nil {
			text, changed = next, next
		}
	}
	return changed, nil
}

// matching returns the branches that a JSON value has. It validates only where the
// sort of value leaves a choice, so that ciphertext need not fit a lone branch.
func (t *Type) matching(text []byte, work *int) []*Type {
	if t.Kind == AllOf {
		return t.Branches
	}
	var matching []*Type
	for _, branch := range t.Branches {
		if slices.ContainsFunc(branch.Variants(), func(v *Type) bool { return v.takes(text) }) {
			matching = append(matching, branch)
		}
	}
	if len(matching) < 2 {
		return matching
	}
	*work -= len(matching) * len(text)
	matching = slices.DeleteFunc(matching, func(branch *Type) bool { return branch.Accepts != nil && !branch.Accepts(text) })
	if t.Kind == Union {
		return matching[:min(len(matching), 1)]
	}
	return matching
}

// takes reports whether a type without branches has values of that sort of JSON.
func (t *Type) takes(text []byte) bool {
	if t.Kind == Unknown || t.Kind == Enum {
		return true
	}
	switch text[0] {
	case '"':
		return t.Kind == String
	case '{':
		return t.Kind == Record
	case '[':
		return t.Kind == Array
	case 't', 'f':
		return t.Kind == Boolean
	case 'n':
		return t.Kind == Null
	}
	return t.Kind == Int || t.Kind == Double
}

func (s *Splice) replace(start, end int, changed []byte) {
	if changed != nil {
		s.Cut(start, end)
		s.Out = append(s.Out, changed...)
	}
}

func (s *Splice) changed() []byte {
	if s.Out == nil {
		return nil
	}
	return s.Result()
}
