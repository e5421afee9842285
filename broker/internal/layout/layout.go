// Package layout measures a request before it is decoded. Decoding allocates by
// the counts on the wire, which can take a hundred times the request's size.
package layout

import (
	"math"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type kind int

const (
	kindFixed kind = iota
	kindString
	kindBytes
	kindArray
	kindStruct
)

// field is a part of a request, in the versions from first to last.
type field struct {
	kind        kind
	size        int
	parts       []field
	first, last int16
}

var (
	text = field{kind: kindString, last: math.MaxInt16}
	blob = field{kind: kindBytes, last: math.MaxInt16}
)

// fixed stands for any numbers, flags and IDs that take so many bytes together.
func fixed(size int) field { return field{kind: kindFixed, size: size, last: math.MaxInt16} }

func arrayOf(item field) field {
	return field{kind: kindArray, parts: []field{item}, last: math.MaxInt16}
}

func structOf(parts ...field) field {
	return field{kind: kindStruct, parts: parts, last: math.MaxInt16}
}

// list is an array of structs.
func list(parts ...field) field { return arrayOf(structOf(parts...)) }

func (f field) from(version int16) field {
	f.first = version
	return f
}

func (f field) upTo(version int16) field {
	f.last = version
	return f
}

// Entries counts the array items in the body of a request of a served kind and
// version. A tagged field, which may hold others, counts once and for each of its
// bytes. The result is false if the body is cut short.
func Entries(request kmsg.Request, body []byte) (int, bool) {
	w := walker{Reader: kbin.Reader{Src: body}, version: request.GetVersion(), flexible: request.IsFlexible()}
	layout := requests[kmsg.Key(request.Key())]
	w.walk(&layout)
	return w.entries, w.Ok()
}

type walker struct {
	kbin.Reader
	version  int16
	flexible bool
	entries  int
}

func (w *walker) walk(f *field) {
	if w.version < f.first || w.version > f.last {
		return
	}
	switch f.kind {
	case kindFixed:
		w.Span(f.size)
	case kindString, kindBytes:
		w.Span(w.length(f.kind))
	case kindArray:
		for n := w.length(f.kind); n > 0 && w.Ok(); n-- {
			w.entries++
			w.walk(&f.parts[0])
		}
	case kindStruct:
		for i := range f.parts {
			w.walk(&f.parts[i])
		}
		if w.flexible {
			w.walkTags()
		}
	}
}

// length is 0 for null.
func (w *walker) length(of kind) int {
	switch {
	case w.flexible:
		return int(min(max(w.Uvarint(), 1)-1, math.MaxInt32))
	case of == kindString:
		return int(max(w.Int16(), 0))
	}
	return int(max(w.Int32(), 0))
}

func (w *walker) walkTags() {
	for n := w.Uvarint(); n > 0 && w.Ok(); n-- {
		w.Uvarint()
		w.entries += 1 + len(w.Span(int(w.Uvarint())))
	}
}
