package avrocodec_test

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/format/avro/avrocodec"
	"github.com/kanon/kanon/internal/testkit/testtypes"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/schemas/avro/wire"
)

const memoryLimit = 4 << 20

func limited(t *testing.T, text string) *avro.Schema {
	t.Helper()
	schema, err := avro.Format{}.Parse(schemas.Source{Text: text}, schemas.ParseOptions{Limits: schemas.Limits{RecordBytes: memoryLimit}})
	if err != nil {
		t.Fatal(err)
	}
	return schema.(*avro.Schema)
}

// refusesWithin checks that a record is refused before it takes more memory
// than the limit, give or take the allocator's rounding.
func refusesWithin[T any](t *testing.T, schema *avro.Schema, body []byte, want string) {
	t.Helper()
	decoder, err := avrocodec.NewDecoder[T](schema, schema, nil)
	if err != nil {
		t.Fatal(err)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err = decoder.Decode(body, new(T))
	runtime.ReadMemStats(&after)
	wantError(t, err, want)
	if used := after.TotalAlloc - before.TotalAlloc; used > memoryLimit*5/4 {
		t.Errorf("decoding a %T allocated %d bytes", *new(T), used)
	}
}

// refusesField tries a record's one field as generic, as a T and skipped.
func refusesField[T any](t *testing.T, name, fieldType string, body []byte, want string) {
	t.Run(name, func(t *testing.T) {
		schema := limited(t, record("R", "Field", fieldType))
		refusesWithin[any](t, schema, body, want)
		refusesWithin[struct{ Field T }](t, schema, body, want)
		refusesWithin[struct{}](t, schema, body, want)
	})
}

type link struct{ Next *link }

func TestHostileRecords(t *testing.T) {
	huge := wire.AppendLong(nil, 1<<40)
	someNulls := append(wire.AppendLong(nil, 10_000), 0)
	refusesField[[]*int](t, "zero-width items", array(`"null"`), huge, "memory")
	refusesField[[]struct{}](t, "empty records", array(record("E")), huge, "memory")
	refusesField[map[string]*int](t, "map count", mapOf(`"null"`), huge, "ends too early")
	refusesField[string](t, "string length", `"string"`, huge, "ends too early")
	refusesField[[][]*int](t, "nested arrays of null", array(array(`"null"`)),
		slices.Concat(wire.AppendLong(nil, 7500), bytes.Repeat(someNulls, 7500), []byte{0}), "memory")
	refusesField[link](t, "linked list", record("L", "Next", `["null","L"]`), bytes.Repeat([]byte{2}, 8<<20), "nested deeper")
	refusesField[link](t, "record that holds itself", record("L", "Next", `"L"`), nil, "nested deeper")
}

func TestGeneratedCodeKeepsTheLimits(t *testing.T) {
	tree := limited(t, new(testtypes.Tree).AvroSchema())
	refusesWithin[testtypes.Tree](t, tree, bytes.Repeat([]byte{0, 2}, 4<<20), "nested deeper")
	refusesWithin[testtypes.Tree](t, tree, slices.Concat([]byte{0, 0}, bytes.Repeat([]byte{2, 0, 0, 0}, 1<<20)), "memory")
	nulls := wire.AppendLong([]byte{0, 0, 0, 0, 0, 0, 0}, 1<<40)
	refusesWithin[testtypes.AFunc](t, limited(t, new(testtypes.AFunc).AvroSchema()), nulls, "field nulls: the record needs more memory")
}

func TestGeneratedCodeAppendsWithoutAllocating(t *testing.T) {
	encoder := must(avrocodec.NewEncoder[testtypes.Tree](parse(t, new(testtypes.Tree).AvroSchema()), nil))
	tree, buffer := &testtypes.Tree{Label: "root", Children: make([]testtypes.Tree, 3)}, make([]byte, 0, 64)
	if count := testing.AllocsPerRun(10, func() { must(encoder.Append(buffer, tree)) }); count != 0 {
		t.Errorf("%v allocations", count)
	}
}

func TestSmallValuesAddUp(t *testing.T) {
	const count = 1 << 20
	items := func(item ...byte) []byte {
		return slices.Concat(wire.AppendLong(nil, count/8), bytes.Repeat(item, count/8), []byte{0})
	}
	refusesWithin[any](t, limited(t, array(mapOf(`"int"`))), items(0), "memory")
	refusesWithin[[]map[string]string](t, limited(t, array(mapOf(`"string"`))), items(2, 0, 0, 0), "memory")
	refusesWithin[any](t, limited(t, array(money)), items(0), "memory")
	refusesWithin[any](t, limited(t, array(logical("bytes", "big-decimal"))), items(8, 2, 1, 0xfe, 0x7f), "memory")
	refusesWithin[[]int64](t, limited(t, array(`"long"`)), bytes.Repeat([]byte{2, 0}, count), "memory")
	refusesWithin[any](t, limited(t, `{"type":"fixed","name":"F","size":2000000000}`), nil, "memory")

	var keys []byte
	for i := range count / 8 {
		keys = append(wire.AppendString(append(keys, 2), fmt.Sprint(i)), 0)
	}
	refusesWithin[map[string]string](t, limited(t, mapOf(`"string"`)), keys, "memory")
}

func TestRecordsThatDoubleWithoutInput(t *testing.T) {
	text := record("R0", "a", `"null"`)
	for i := 1; i <= 60; i++ {
		text = record(fmt.Sprint("R", i), "a", text, "b", fmt.Sprintf(`"R%d"`, i-1))
	}
	refusesWithin[any](t, limited(t, text), nil, "memory")
	resolves(t, text, text, "", struct{}{})
}

func TestDefaultsCountAgainstTheLimit(t *testing.T) {
	reader := limited(t, array(record("R", "a", array(`"long"`)+`,"default":[1,2,3,4,5,6,7,8]`)))
	_, err := decode[[]struct {
		A []int64 `avro:"a"`
	}](reader, limited(t, array(record("R"))), append(wire.AppendLong(nil, 100_000), 0))
	wantError(t, err, "memory")
}

func TestCyclicValuesAreRefused(t *testing.T) {
	list := record("L", "Next", `["null","L"]`)
	loop := &link{}
	loop.Next = loop
	cannotWrite(t, list, loop, "nested deeper")
	generic := object{}
	generic["Next"] = generic
	cannotWrite(t, list, generic, "nested deeper")
	var self any
	self = &self
	cannotWrite(t, list, self, "does not fit")

	schema := parse(t, everything)
	value := must(decode[testtypes.Everything](schema, schema, sampleBody(schema, 1)))
	value.Tree.Next = &value.Tree
	cannotWrite(t, everything, value, "nested deeper")
}

func TestEveryTruncationIsRefused(t *testing.T) {
	schema := parse(t, everything)
	for seed := range uint64(3) {
		body := sampleBody(schema, seed)
		refusesTruncations[testtypes.Everything](t, schema, body)
		refusesTruncations[reflected](t, schema, body)
		refusesTruncations[any](t, schema, body)
		refusesTruncations[struct{}](t, schema, body)
	}
}

func refusesTruncations[T any](t *testing.T, schema *avro.Schema, body []byte) {
	t.Helper()
	decoder, err := avrocodec.NewDecoder[T](schema, schema, nil)
	if err != nil {
		t.Fatal(err)
	}
	for size := range body {
		if err := decoder.Decode(body[:size], new(T)); err == nil || !strings.HasPrefix(err.Error(), "field ") {
			t.Fatalf("a %T from %d of %d bytes gives the error %v", *new(T), size, len(body), err)
		}
	}
}
