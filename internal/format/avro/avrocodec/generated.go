package avrocodec

import (
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/schemas/avro/wire"
)

// generated is what "kanon gen" gives the pointer to a record.
type generated interface {
	AvroSchema() string
	AppendAvro(dst []byte, depth int) ([]byte, error)
	ReadAvro(r *wire.Reader)
}

// reusable marks a generated type whose ReadAvro takes a value that is not zero. The
// code of the first release has no such mark.
type reusable interface{ AvroReusable() }

// decodeGenerated returns the decoder that runs t's generated methods.
func (c *decoders) decodeGenerated(t reflect.Type, methods generated) decodeFunc {
	c.usedGenerated = true
	decode := func(r *wire.Reader, p unsafe.Pointer) error {
		bind(methods, p).ReadAvro(r)
		return r.Err()
	}
	if _, ok := ownMethods[reusable](t); ok {
		return decode
	}
	return c.clearExcept(t, nil, decode)
}

// OwnSchema returns the schema that t, or what t points to, states in an
// AvroSchema method.
func OwnSchema(t reflect.Type) (string, bool) {
	if owner, ok := ownMethods[interface{ AvroSchema() string }](indirect(t)); ok {
		return owner.AvroSchema(), true
	}
	return "", false
}

// generatedRoots maps a generated type to the *avro.Node of its schema.
var generatedRoots sync.Map

// generatedFor returns t's generated methods if they handle exactly the
// encoding of each node, or else nil.
func generatedFor(t reflect.Type, nodes ...*avro.Node) generated {
	methods, ok := ownMethods[generated](t)
	if !ok {
		return nil
	}
	root, known := generatedRoots.Load(t)
	if !known {
		schema, err := avro.Format{}.Parse(schemas.Source{Text: methods.AvroSchema()}, schemas.ParseOptions{Lenient: true})
		if err != nil {
			return nil
		}
		root, _ = generatedRoots.LoadOrStore(t, schema.(*avro.Schema).Root())
	}
	for _, node := range nodes {
		if !SameEncoding(root.(*avro.Node), node) {
			return nil
		}
	}
	return methods
}

// bind returns methods with p for their receiver. The dynamic type of methods is
// a pointer to the type that p points to, so its second word is that pointer.
func bind(methods generated, p unsafe.Pointer) generated {
	(*[2]unsafe.Pointer)(unsafe.Pointer(&methods))[1] = p
	return methods
}

// SameEncoding reports whether two types differ at most in docs, aliases and
// defaults.
func SameEncoding(a, b *avro.Node) bool { return nodePairs{}.same(a, b) }

// nodePairs holds the pairs that have been compared or are being compared.
type nodePairs map[[2]*avro.Node]bool

func (seen nodePairs) same(a, b *avro.Node) bool {
	if a == b || seen[[2]*avro.Node{a, b}] {
		return true
	}
	seen[[2]*avro.Node{a, b}] = true
	return a.Kind == b.Kind && a.Name == b.Name && a.Size == b.Size &&
		a.AsTime().Logical == b.AsTime().Logical && a.Precision == b.Precision && a.Scale == b.Scale &&
		slices.Equal(a.Symbols, b.Symbols) && seen.same(a.Elem, b.Elem) &&
		slices.EqualFunc(a.Branches, b.Branches, seen.same) &&
		slices.EqualFunc(a.Fields, b.Fields, func(x, y *avro.Field) bool {
			return x.Name == y.Name && seen.same(x.Type, y.Type)
		})
}
