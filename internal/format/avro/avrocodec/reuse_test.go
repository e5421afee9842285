package avrocodec_test

import (
	"bytes"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"testing"

	"github.com/kanon/kanon/internal/format/avro/avrocodec"
	"github.com/kanon/kanon/internal/testkit/avrotest"
	"github.com/kanon/kanon/internal/testkit/testtypes"
	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/schemas/avro/wire"
	released "github.com/kanon/kanon/testdata/releases/generated-1"
)

func borrowing[T any](schema *avro.Schema) *avrocodec.Decoder[T] {
	return must(avrocodec.NewBorrowingDecoder[T](schema, schema, nil))
}

// reuser returns a function that reads bodies in turn into one value, through one
// buffer, and compares each outcome with that of the decoder for new values.
func reuser[T any](schema *avro.Schema) func(*testing.T, ...[]byte) {
	plain, decoder := codecFor[T](schema), borrowing[T](schema)
	return func(t *testing.T, bodies ...[]byte) {
		t.Helper()
		var got T
		var buffer []byte
		for _, body := range bodies {
			clear(buffer)
			buffer = append(buffer[:0], body...)
			want, wantErr := plain.read(body)
			err := decoder.Decode(buffer, &got)
			// A NaN makes a value differ even from itself.
			again, _ := plain.read(body)
			if fmt.Sprint(err) != fmt.Sprint(wantErr) || !reflect.DeepEqual(got, want) && reflect.DeepEqual(again, want) {
				t.Fatalf("got  %+v, %v\nwant %+v, %v", got, err, want, wantErr)
			}
			if !bytes.Equal(buffer, body) {
				t.Fatal("decoding changed the input")
			}
		}
	}
}

func FuzzReuse(f *testing.F) {
	schema := parse(f, everything)
	for seed := range uint64(60) {
		f.Add(sampleBody(schema, seed), sampleBody(schema, seed+1))
	}
	f.Add(sampleBody(schema, 0), sampleBody(schema, 1)[:40])
	reusers := []func(*testing.T, ...[]byte){
		reuser[testtypes.Everything](schema), reuser[reflected](schema), reuser[any](schema), reuser[map[string]any](schema),
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		for _, reuse := range reusers {
			reuse(t, first, second, first)
		}
	})
}

func TestTheFirstReleasesCodeCanBeReused(t *testing.T) {
	schema := parse(t, new(released.Everything).AvroSchema())
	var bodies [][]byte
	for seed := range uint64(50) {
		bodies = append(bodies, sampleBody(schema, seed))
	}
	reuser[released.Everything](schema)(t, bodies...)
}

// One struct takes the records of two versions in turn, with the reader's schema and
// without, so that fields come from the record, from a default or from nowhere.
func TestAReusedStructEqualsANewOneAcrossVersions(t *testing.T) {
	compared := 0
	for seed := range uint64(seeds) {
		pair := avrotest.Record(seed, true)
		older, newer := parse(t, pair.Writer), parse(t, pair.Reader)
		goType := structFor(newer.Root(), "root")
		got := reflect.New(goType)
		for i, way := range [][2]*avro.Schema{{newer, newer}, {newer, older}, {newer, older}, {newer, newer}, {older, older}, {newer, newer}} {
			reader, writer, want := way[0], way[1], reflect.New(goType)
			body := sampleBody(writer, uint64(i))
			wantErr := avrocodec.DecodeInto(want, reader, writer, body, false)
			err := avrocodec.DecodeInto(got, reader, writer, body, true)
			if fmt.Sprint(err) != fmt.Sprint(wantErr) || err == nil && !reflect.DeepEqual(got.Interface(), want.Interface()) {
				t.Fatalf("seed %d, record %d: got %+v, %v; want %+v, %v\n%+v", seed, i, got.Elem(), err, want.Elem(), wantErr, pair)
			}
			if err == nil {
				compared++
			}
			clear(body)
		}
	}
	if compared < 4*seeds {
		t.Errorf("only %d records could be compared", compared)
	}
}

// words adds to its receiver, and so counts on a zero one.
type words []string

func (w *words) UnmarshalText(text []byte) error {
	*w = append(*w, string(text))
	return nil
}

func TestReuseClearsWhatTheRecordLacks(t *testing.T) {
	type Near struct{ A, Absent int }
	type Far struct{ B, Missing int }
	type value struct {
		Near
		*Far
		Null    string
		Words   words
		Tier    string `avro:"tier,default=free"`
		Ignored string `avro:"-"`
		private []int
	}
	schema := parse(t, record("R", "A", `"int"`, "B", `"int"`, "Null", `["null","string"]`, "Words", `"string"`))
	got := value{Near{9, 9}, &Far{9, 9}, "old", words{"old"}, "old", "old", []int{9}}
	want := value{Near: Near{A: 1}, Far: &Far{B: 2}, Words: words{"x"}, Tier: "free"}
	if err := borrowing[value](schema).Decode(unhex(t, "02 04 00 0278"), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestReuseAllocatesNothing(t *testing.T) {
	type line struct {
		Name  *string
		Count *int32
	}
	type cart struct {
		Lines  []line
		Labels map[string]string
		Total  *big.Rat
		Photo  []byte
		Origin *string
	}
	wideDecimal := `{"type":"fixed","name":"F","size":16,"logicalType":"decimal","precision":38,"scale":2}`
	fields := []string{
		"Lines", array(record("L", "Name", `["null","string"]`, "Count", `["null","int"]`)),
		"Labels", mapOf(`"string"`), "Total", wideDecimal, "Photo", `"bytes"`,
	}
	writer := parse(t, record("R", fields...))
	reader := parse(t, record("R", append(fields, "Origin", `["string","null"],"default":"web"`)...))
	body := must(encode(writer, cart{Lines: []line{{new("a"), new(int32(1))}}, Labels: map[string]string{"k": "v"}, Total: big.NewRat(-5, 4), Photo: []byte{1}}))
	allocatesNothing(t, must(avrocodec.NewBorrowingDecoder[cart](reader, writer, nil)), body)

	schema := parse(t, new(testtypes.Tree).AvroSchema())
	tree := testtypes.Tree{Label: "root", Children: make([]testtypes.Tree, 3), Next: &testtypes.Tree{Label: "next"}}
	allocatesNothing(t, borrowing[testtypes.Tree](schema), must(encode(schema, tree)))
}

func allocatesNothing[T any](t *testing.T, decoder *avrocodec.Decoder[T], body []byte) {
	t.Helper()
	value := new(T)
	if count := testing.AllocsPerRun(100, func() { must(0, decoder.Decode(body, value)) }); count != 0 {
		t.Errorf("a reused %T takes %v allocations", value, count)
	}
}

func TestBorrowedBytesAreNeverWritten(t *testing.T) {
	type value struct{ B []byte }
	var got value
	input := unhex(t, "00 04 0102")
	decoder := borrowing[value](parse(t, record("R", "B", `["bytes",`+array(`"int"`)+`]`)))
	must(0, decoder.Decode(input, &got))
	if &got.B[0] != &input[2] || cap(got.B) != 2 {
		t.Errorf("the bytes %x with the capacity %d are not exactly those of the input", got.B, cap(got.B))
	}
	must(0, decoder.Decode(unhex(t, "02 02 0e 00"), &got))
	if !bytes.Equal(got.B, []byte{7}) || !bytes.Equal(input, unhex(t, "00 04 0102")) {
		t.Errorf("an array gave %x, and left the earlier input as %x", got.B, input)
	}

	decoder = must(avrocodec.NewBorrowingDecoder[value](parse(t, record("R", "B", `"bytes","default":"a"`)), parse(t, record("R")), nil))
	for range 2 {
		must(0, decoder.Decode(nil, &got))
		if string(got.B) != "a" {
			t.Errorf("the default is %q after the program changed an earlier value", got.B)
		}
		got.B[0] = 'z'
	}
}

// Each record here is within the limit, and puts its large slice in another place.
func TestAReusedValueKeepsLittleUnusedRoom(t *testing.T) {
	const places = 8
	type plainTree struct {
		Children []plainTree `avro:"children"`
	}
	schema := limited(t, new(testtypes.Tree).AvroSchema())
	var generated testtypes.Tree
	var plain plainTree
	large := memoryLimit / 2 / int(reflect.TypeOf(generated).Size())
	for place := range places {
		tree := testtypes.Tree{Children: make([]testtypes.Tree, places)}
		tree.Children[place].Children = make([]testtypes.Tree, large)
		body := must(encode(schema, tree))
		must(0, borrowing[testtypes.Tree](schema).Decode(body, &generated))
		must(0, borrowing[plainTree](schema).Decode(body, &plain))
	}
	for _, value := range []any{generated.Children, plain.Children} {
		room := 0
		for _, child := range reflect.ValueOf(value).Seq2() {
			room += child.FieldByName("Children").Cap() * int(child.Type().Size())
		}
		if room > 2*memoryLimit {
			t.Errorf("a %T holds %d bytes", value, room)
		}
	}

	leaf := must(encode(schema, testtypes.Tree{}))
	must(0, borrowing[testtypes.Tree](schema).Decode(leaf, &generated))
	must(0, borrowing[plainTree](schema).Decode(leaf, &plain))
	if generated.Children[:places][places-1].Children != nil || plain.Children[:places][places-1].Children != nil {
		t.Error("an item beyond a slice's length still holds its memory")
	}
}

func TestReusedMemoryCountsAgainstTheLimit(t *testing.T) {
	const count = memoryLimit / 10
	body := slices.Concat(wire.AppendLong(nil, count), make([]byte, count+1))
	var value []*int64
	must(0, borrowing[[]*int64](parse(t, array(`"long"`))).Decode(body, &value))
	wantError(t, borrowing[[]*int64](limited(t, array(`"long"`))).Decode(body, &value), "memory")
}

func TestArraysAndMapsInSeveralBlocksAreReused(t *testing.T) {
	arrays := [][]byte{unhex(t, "02 02 02 04 00"), unhex(t, "02 06 04 08 0a 02 0c 00"), unhex(t, "01 02 0e 00"), {0}}
	reuser[[]*int64](parse(t, array(`"long"`)))(t, arrays...)
	maps := [][]byte{unhex(t, "02 0261 02 02 0262 04 00"), unhex(t, "02 0263 06 00"), {0}}
	reuser[map[string]int64](parse(t, mapOf(`"long"`)))(t, maps...)

	var items []int64
	for i, want := range [][]int64{{1, 2}, {3, 4, 5, 6}, {7}, {}} {
		r := wire.NewReader(arrays[i], parse(t, `"long"`).Limits())
		r.Borrow()
		items = wire.RefillArray(&r, items, 1, func(item *int64) { *item = r.Long() })
		if r.Err() != nil || !reflect.DeepEqual(items, want) {
			t.Errorf("got %v, %v; want %v", items, r.Err(), want)
		}
	}
}
