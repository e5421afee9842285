package avrocodec_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	hamba "github.com/hamba/avro/v2"
	twmb "github.com/twmb/avro"

	"github.com/kanon/kanon/internal/format/avro/avrocodec"
	"github.com/kanon/kanon/internal/testkit/avrotest"
	"github.com/kanon/kanon/internal/testkit/testtypes"
	"github.com/kanon/kanon/schemas/avro"
)

const seeds = 300

var everything = new(testtypes.Everything).AvroSchema()

// reflected has the fields of a generated type without its methods.
type reflected testtypes.Everything

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sampleBody(schema *avro.Schema, seed uint64) []byte {
	return must(must(schema.Codec("")).Sample(rand.New(rand.NewPCG(seed, 1))))
}

func generic(schema *avro.Schema, body []byte) any { return must(decode[any](schema, schema, body)) }

// equal compares values as printed, so that a NaN equals itself.
func equal(a, b any) bool { return reflect.DeepEqual(a, b) || fmt.Sprint(a) == fmt.Sprint(b) }

// structFor builds a struct for a random record, with any for what is recursive
// or has several branches.
func structFor(node *avro.Node, name string) reflect.Type {
	switch {
	case name == "next", name == "" && node.Name == "top.R":
	case node.Kind == avro.Record:
		fields := make([]reflect.StructField, len(node.Fields))
		for i, field := range node.Fields {
			fields[i] = reflect.StructField{Name: "X" + field.Name, Type: structFor(field.Type, field.Name), Tag: reflect.StructTag(`avro:"` + field.Name + `"`)}
		}
		return reflect.StructOf(fields)
	case node.Kind == avro.Array:
		return reflect.SliceOf(structFor(node.Elem, ""))
	case node.Kind == avro.Map:
		return reflect.MapOf(reflect.TypeFor[string](), structFor(node.Elem, ""))
	case len(node.Branches) == 2 && node.Branches[0].Kind == avro.Null:
		return reflect.PointerTo(structFor(node.Branches[1], ""))
	case node.Logical == "" && node.Kind > avro.Null && node.Kind <= avro.String:
		return reflect.TypeOf([]any{nil, false, int32(0), int64(0), float32(0), 0.0, []byte{}, ""}[node.Kind])
	}
	return reflect.TypeFor[any]()
}

// The plain resolver's bytes, read with no resolution, say what each compiled
// decoder must give. Encoding that value must then lose nothing.
func TestCompiledCodecsAgreeWithThePlainResolver(t *testing.T) {
	compared := 0
	for seed := range uint64(2 * seeds) {
		pair := avrotest.Record(seed, true)
		if seed >= seeds {
			// These bring aliases. Only the compiled decoders convert units and scales.
			a, b := avrotest.Pair(rand.New(rand.NewPCG(seed, 0)))
			pair = avrotest.Evolved{Writer: strings.ReplaceAll(a, "logicalType", "x"), Reader: strings.ReplaceAll(b, "logicalType", "x")}
		}
		writer, reader := parse(t, pair.Writer), parse(t, pair.Reader)
		asStruct := avrocodec.Types{reader.Name(): structFor(reader.Root(), "root")}
		for i := range uint64(3) {
			body := sampleBody(writer, i)
			resolved, plainErr := must(avro.NewResolver(reader, writer)).Append(nil, body)
			for _, types := range []avrocodec.Types{nil, asStruct} {
				var got any
				decoder, err := avrocodec.NewDecoder[any](reader, writer, types)
				if err == nil {
					err = decoder.Decode(body, &got)
				}
				if (err == nil) != (plainErr == nil) {
					t.Fatalf("seed %d: the error is %v, and the plain resolver's %v\n%+v", seed, err, plainErr, pair)
				}
				if err != nil {
					continue
				}
				compared++
				again, err := must(avrocodec.NewEncoder[any](reader, types)).Append(nil, &got)
				if want := generic(reader, resolved); err != nil || !reflect.DeepEqual(generic(reader, again), want) || len(again) != len(resolved) {
					t.Fatalf("seed %d: got %v, %v; want %v\n%+v", seed, got, err, want, pair)
				}
			}
		}
	}
	if compared < 4*seeds {
		t.Errorf("only %d records could be compared", compared)
	}
}

// A peer reads Kanon's bytes and writes its own, which must hold the same value.
func TestPeersReadAndWriteTheSame(t *testing.T) {
	for seed := range uint64(seeds) {
		text := avrotest.Record(seed, true).Writer
		schema := parse(t, text)
		want := generic(schema, sampleBody(schema, seed))
		peer := twmb.MustParse(text)
		var value any
		must(peer.Decode(must(encode(schema, want)), &value, twmb.TaggedUnions()))
		if got := generic(schema, must(peer.Encode(value, twmb.TaggedUnions()))); !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: through twmb/avro, %v became %v", seed, want, got)
		}
	}
}

func TestStructsDecodeAsInHamba(t *testing.T) {
	compared := 0
	for seed := range uint64(seeds) {
		text := avrotest.Record(seed, false).Writer
		schema := parse(t, text)
		goType := structFor(schema.Root(), "")
		if strings.Contains(goType.String(), "interface") {
			continue // The libraries wrap generic unions differently.
		}
		compared++
		body, peer, want := sampleBody(schema, seed), must(hamba.ParseWithCache(text, "", &hamba.SchemaCache{})), reflect.New(goType)
		if err := hamba.Unmarshal(peer, body, want.Interface()); err != nil {
			t.Fatal(err)
		}
		var got any
		decoder := must(avrocodec.NewDecoder[any](schema, schema, avrocodec.Types{schema.Name(): goType}))
		if err := decoder.Decode(must(hamba.Marshal(peer, want.Interface())), &got); err != nil || !reflect.DeepEqual(got, want.Elem().Interface()) {
			t.Fatalf("seed %d: got %+v, %v; want %+v", seed, got, err, want.Elem())
		}
	}
	if compared < seeds/10 {
		t.Errorf("only %d records could be compared", compared)
	}
}

func TestLogicalValuesAgreeWithTwmb(t *testing.T) {
	for _, text := range []string{
		logical("int", "date"), logical("int", "time-millis"), logical("long", "time-micros"), money,
		logical("long", "timestamp-millis"), logical("long", "timestamp-nanos"), logical("long", "local-timestamp-micros"),
		logical("bytes", "big-decimal"), `{"type":"fixed","name":"F","size":16,"logicalType":"decimal","precision":38,"scale":9}`,
	} {
		schema, peer := parse(t, array(text)), twmb.MustParse(array(text))
		for seed := range uint64(20) {
			var want any
			body := sampleBody(schema, seed)
			must(peer.Decode(body, &want))
			if got := generic(schema, body); fmt.Sprint(got) != fmt.Sprint(want) {
				t.Fatalf("%s: %x is %v, want %v", text, body, got, want)
			}
		}
	}
}

// FuzzDecode holds generated code, reflection, generic values, skipping and the
// validator to one verdict and one value.
func FuzzDecode(f *testing.F) {
	schema := parse(f, everything)
	for seed := range uint64(40) {
		f.Add(sampleBody(schema, seed))
	}
	generated, plain := codecFor[testtypes.Everything](schema), codecFor[reflected](schema)
	generic, skipping := codecFor[any](schema), must(avrocodec.NewDecoder[struct{}](schema, schema, nil))
	f.Fuzz(func(t *testing.T, body []byte) {
		want, wantErr := generic.read(body)
		fast, fastErr := generated.read(body)
		slow, slowErr := plain.read(body)
		if (fastErr == nil) != (wantErr == nil) || (slowErr == nil) != (wantErr == nil) {
			t.Fatalf("generated: %v\nreflection: %v\ngeneric: %v", fastErr, slowErr, wantErr)
		}
		if err := must(schema.Codec("")).Validate(body); err == nil && skipping.Decode(body, new(struct{})) != nil {
			t.Fatal("a valid record cannot be skipped")
		}
		if wantErr != nil {
			return
		}
		if err := skipping.Decode(body, new(struct{})); err != nil {
			t.Fatalf("skipping: %v", err)
		}
		first, err := generic.Append(nil, &want)
		second, fastErr := generated.Append(nil, &fast)
		third, slowErr := plain.Append(nil, &slow)
		if fmt.Sprint(fastErr) != fmt.Sprint(err) || fmt.Sprint(slowErr) != fmt.Sprint(err) {
			t.Fatalf("encoding: generated: %v\nreflection: %v\ngeneric: %v", fastErr, slowErr, err)
		}
		for _, again := range [][]byte{first, second, third} {
			if got, _ := generic.read(again); err == nil && !equal(got, want) {
				t.Fatalf("got  %v\nwant %v", got, want)
			}
		}
	})
}

// FuzzResolve reads any bytes under a random pair of schemas.
func FuzzResolve(f *testing.F) {
	for seed := range uint64(10) {
		f.Add(seed, sampleBody(parse(f, avrotest.Record(seed, false).Writer), seed))
	}
	f.Fuzz(func(t *testing.T, seed uint64, body []byte) {
		pair := avrotest.Record(seed, false)
		writer, reader := parse(t, pair.Writer), parse(t, pair.Reader)
		resolved, err := must(avro.NewResolver(reader, writer)).Append(nil, body)
		var got any
		decoder, gotErr := avrocodec.NewDecoder[any](reader, writer, nil)
		if gotErr == nil {
			gotErr = decoder.Decode(body, &got)
		}
		if err == nil && (gotErr != nil || !equal(got, generic(reader, resolved))) {
			t.Fatalf("got %v, %v; want %v", got, gotErr, generic(reader, resolved))
		}
	})
}

type codec[T any] struct {
	*avrocodec.Encoder[T]
	decoder *avrocodec.Decoder[T]
}

func codecFor[T any](schema *avro.Schema) codec[T] {
	return codec[T]{must(avrocodec.NewEncoder[T](schema, nil)), must(avrocodec.NewDecoder[T](schema, schema, nil))}
}

func (c codec[T]) read(body []byte) (value T, err error) {
	err = c.decoder.Decode(body, &value)
	return value, err
}
