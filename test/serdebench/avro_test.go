package serdebench

import (
	"context"
	"encoding/json"
	"sync"
	"testing"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"
	confluentserde "github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde/avrov2"
	hamba "github.com/hamba/avro/v2"
	twmb "github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kanon/kanon/schemas"
	avroschema "github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/avro"
	"github.com/kanon/kanon/test/serdebench/avroreader"
	"github.com/kanon/kanon/test/serdebench/avrotypes"
)

// avroLibrary is one way to write and read a payload, bound to its value and frame.
type avroLibrary struct {
	name   string
	encode func() ([]byte, error)
	// appendTo is nil for a library that cannot use the caller's buffer.
	appendTo func(dst []byte) ([]byte, error)
	// decode returns a pointer to a new value.
	decode func(frame []byte) (any, error)
	// reuse decodes into the same value each time, in the library's fastest way.
	reuse func(frame []byte) (any, error)
}

// avroCase is a payload, registered under the topic of its name.
type avroCase struct {
	url, topic     string
	writer, reader string
	id             int
	codec          schemas.Codec
	frame          []byte
	libraries      []avroLibrary
	// want points to what the frame decodes to.
	want any
}

// newAvroCase takes the generated type G, and R with the same fields.
func newAvroCase[G, R any](b *testing.B, url, name, readerFile, recordFile string) *avroCase {
	c := &avroCase{url: url, topic: name, writer: payload(b, name+".avsc"), reader: payload(b, readerFile)}
	c.id = must(must(sr.NewClient(sr.URLs(url))).CreateSchema(b.Context(), name+"-value", sr.Schema{Schema: c.writer})).ID
	c.codec = must(must(avroschema.Format{}.Parse(schemas.Source{Text: c.writer}, schemas.ParseOptions{})).Codec(""))
	c.frame = c.frameOf([]byte(payload(b, recordFile)))

	value := must(avroWithTwmb[R](c, nil).decode(c.frame)).(*R)
	c.want = value
	c.libraries = []avroLibrary{
		avroWithKanon(c, "kanon-generated", must(avroWithTwmb[G](c, nil).decode(c.frame)).(*G)),
		avroWithKanon(c, "kanon-reflection", value, serde.Schema(c.reader)),
		avroWithTwmb(c, value), avroWithHamba(c, value), avroWithConfluent(c, value),
	}
	return c
}

func avroWithKanon[T any](c *avroCase, name string, value *T, options ...serde.Option) avroLibrary {
	ctx, client := context.Background(), must(serde.NewClient(c.url))
	serializer, deserializer := must(avro.NewSerializer[T](client, options...)), must(avro.NewDeserializer[T](client, options...))
	borrower, reused := must(avro.NewDeserializer[T](client, append(options, avro.BorrowInput())...)), new(T)
	return avroLibrary{
		name:     name,
		encode:   func() ([]byte, error) { return serializer.Serialize(ctx, c.topic, value) },
		appendTo: func(dst []byte) ([]byte, error) { return serializer.Append(ctx, dst, c.topic, value) },
		decode:   func(frame []byte) (any, error) { return deserializer.Deserialize(ctx, c.topic, frame) },
		reuse:    func(frame []byte) (any, error) { return reused, borrower.DeserializeInto(ctx, c.topic, frame, reused) },
	}
}

// avroWithSR gives a codec franz-go's framing, and a buffer that never has to grow.
func avroWithSR[T any](c *avroCase, name string, value *T, encode func([]byte, any) ([]byte, error), decode, reuse func([]byte, any) error) avroLibrary {
	framing, reusing, reused := sr.NewSerde(), sr.NewSerde(), new(T)
	framing.Register(c.id, new(T), sr.AppendEncodeFn(encode), sr.DecodeFn(decode))
	reusing.Register(c.id, new(T), sr.DecodeFn(reuse))
	return avroLibrary{
		name:     name,
		encode:   func() ([]byte, error) { return framing.AppendEncode(make([]byte, 0, len(c.frame)+8), value) },
		appendTo: func(dst []byte) ([]byte, error) { return framing.AppendEncode(dst, value) },
		decode: func(frame []byte) (any, error) {
			into := new(T)
			return into, framing.Decode(frame, into)
		},
		reuse: func(frame []byte) (any, error) { return reused, reusing.Decode(frame, reused) },
	}
}

// avroWithTwmb lets the strings of a reused value borrow the input, as Kanon's do.
func avroWithTwmb[T any](c *avroCase, value *T) avroLibrary {
	schema := twmb.MustParse(c.writer)
	if c.reader != c.writer {
		schema = must(twmb.Resolve(schema, twmb.MustParse(c.reader)))
	}
	decodeWith := func(options ...twmb.Opt) func([]byte, any) error {
		return func(body []byte, v any) error {
			_, err := schema.Decode(body, v, options...)
			return err
		}
	}
	encode := func(dst []byte, v any) ([]byte, error) { return schema.AppendEncode(dst, v) }
	return avroWithSR(c, "twmb", value, encode, decodeWith(), decodeWith(twmb.AliasInput()))
}

func avroWithHamba[T any](c *avroCase, value *T) avroLibrary {
	parse := func(text string) hamba.Schema { return must(hamba.ParseWithCache(text, "", &hamba.SchemaCache{})) }
	api, schema := hamba.Config{DisableBlockSizeHeader: true}.Freeze(), parse(c.writer)
	if c.reader != c.writer {
		schema = must(hamba.NewSchemaCompatibility().Resolve(parse(c.reader), schema))
	}
	// A pooled Writer saves the copy that Marshal makes.
	writers := sync.Pool{New: func() any { return hamba.NewWriter(nil, 1024, hamba.WithWriterConfig(api)) }}
	encode := func(dst []byte, v any) ([]byte, error) {
		w := writers.Get().(*hamba.Writer)
		defer writers.Put(w)
		w.Reset(nil)
		w.WriteVal(schema, v)
		return append(dst, w.Buffer()...), w.Error
	}
	decode := func(body []byte, v any) error { return api.Unmarshal(schema, body, v) }
	return avroWithSR(c, "hamba", value, encode, decode, decode)
}

// avroWithConfluent uses the settings that derive no schema and ask for no association.
func avroWithConfluent[T any](c *avroCase, value *T) avroLibrary {
	client := must(schemaregistry.NewClient(schemaregistry.NewConfig(c.url)))
	writing, reading := avrov2.NewSerializerConfig(), avrov2.NewDeserializerConfig()
	writing.AutoRegisterSchemas, writing.UseSchemaID = false, c.id
	writing.SubjectNameStrategyType = confluentserde.TopicNameStrategyType
	reading.SubjectNameStrategyType = confluentserde.TopicNameStrategyType
	topic := c.topic
	if c.reader != c.writer {
		// Its reader schema can only be a subject's latest.
		topic, reading.UseLatestVersion = "reader", true
		must(client.UpdateCompatibility("reader-value", schemaregistry.None))
		must(client.Register("reader-value", schemaregistry.SchemaInfo{Schema: c.writer}, false))
		must(client.Register("reader-value", schemaregistry.SchemaInfo{Schema: c.reader}, false))
	}
	serializer := must(avrov2.NewSerializer(client, confluentserde.ValueSerde, writing))
	deserializer := must(avrov2.NewDeserializer(client, confluentserde.ValueSerde, reading))
	reused := new(T)
	return avroLibrary{
		name:   "confluent",
		encode: func() ([]byte, error) { return serializer.Serialize(topic, value) },
		decode: func(frame []byte) (any, error) {
			into := new(T)
			return into, deserializer.DeserializeInto(topic, frame, into)
		},
		reuse: func(frame []byte) (any, error) { return reused, deserializer.DeserializeInto(topic, frame, reused) },
	}
}

// check fails unless decode gives the case's value for the frame.
func (c *avroCase) check(b *testing.B, decode func([]byte) (any, error), frame []byte) {
	b.Helper()
	got, want := must(json.Marshal(must(decode(frame)))), must(json.Marshal(c.want))
	if string(got) != string(want) {
		b.Fatalf("got %s, want %s", got, want)
	}
}

// compare measures the work that prepare returns for each library, which is nil if
// the library cannot do it.
func (c *avroCase) compare(b *testing.B, name string, prepare func(*testing.B, avroLibrary) func()) {
	var contenders []contender
	for _, library := range c.libraries {
		if work := prepare(b, library); work != nil {
			contenders = append(contenders, contender{name: library.name, work: work})
		}
	}
	compare(b, c.topic+"/"+name, contenders...)
}

func (c *avroCase) encoding(b *testing.B, library avroLibrary) func() {
	c.check(b, c.libraries[0].decode, must(library.encode()))
	return func() { must(library.encode()) }
}

func (c *avroCase) appending(b *testing.B, library avroLibrary) func() {
	if library.appendTo == nil {
		return nil
	}
	buffer := must(library.appendTo(nil))
	c.check(b, c.libraries[0].decode, buffer)
	return func() { buffer = must(library.appendTo(buffer[:0])) }
}

func (c *avroCase) decoding(b *testing.B, library avroLibrary) func() {
	c.check(b, library.decode, c.frame)
	return func() { must(library.decode(c.frame)) }
}

func (c *avroCase) reusing(b *testing.B, library avroLibrary) func() {
	must(library.reuse(c.frame))
	c.check(b, library.reuse, c.frame)
	return func() { must(library.reuse(c.frame)) }
}

func (c *avroCase) roundTrip(b *testing.B, library avroLibrary) func() {
	c.check(b, library.decode, must(library.encode()))
	return func() { must(library.decode(must(library.encode()))) }
}

func avroOrders(b *testing.B, url string) *avroCase {
	return newAvroCase[avrotypes.Order, avroOrder](b, url, "order", "order.avsc", "order.avro.json")
}

func BenchmarkAvro(b *testing.B) {
	url := registryURL(b)
	for _, c := range []*avroCase{
		avroOrders(b, url),
		newAvroCase[avrotypes.Position, avroPosition](b, url, "position", "position.avsc", "position.json"),
		newAvroCase[avrotypes.Wide, avroWide](b, url, "wide", "wide.avsc", "wide.avro.json"),
	} {
		c.compare(b, "encode", c.encoding)
		c.compare(b, "append", c.appending)
		c.compare(b, "decode", c.decoding)
		c.compare(b, "reuse", c.reusing)
		c.compareToJSON(b)
	}
}

// BenchmarkAvroResolve reads an order with a schema that reorders, drops, widens
// and adds fields.
func BenchmarkAvroResolve(b *testing.B) {
	c := newAvroCase[avroreader.Order, avroReaderOrder](b, registryURL(b), "order", "order-reader.avsc", "order.avro.json")
	c.compare(b, "decode", c.decoding)
	c.compare(b, "reuse", c.reusing)
}

// BenchmarkAvroParallel compares round trips on two cores with those on one.
func BenchmarkAvroParallel(b *testing.B) {
	c := avroOrders(b, registryURL(b))
	work := c.roundTrip(b, c.libraries[0])
	compare(b, "order/round-trip", contender{name: "kanon-two-cores", work: work, extraCores: 1}, contender{name: "one-core", work: work})
}

// compareToJSON prints the body in Avro's JSON encoding, into a buffer that is used
// again. twmb/avro has no direct way, so it decodes and then encodes.
func (c *avroCase) compareToJSON(b *testing.B) {
	_, body, _ := new(sr.ConfluentHeader).DecodeID(c.frame)
	schema := twmb.MustParse(c.writer)
	var text []byte
	var value any
	contenders := []contender{
		{name: "kanon", work: func() { text = must(c.codec.AppendJSON(text[:0], body, schemas.JSONOptions{})) }},
		{name: "twmb", work: func() {
			must(schema.Decode(body, &value, twmb.AliasInput()))
			text = must(schema.AppendEncodeJSON(text[:0], value, twmb.TaggedUnions()))
		}},
	}
	for _, printer := range contenders {
		printer.work()
		c.check(b, c.libraries[0].decode, c.frameOf(text))
	}
	compare(b, c.topic+"/to-json", contenders...)
}

// frameOf returns the frame of a record that is given in Avro's JSON encoding.
func (c *avroCase) frameOf(record []byte) []byte {
	head := must(new(sr.ConfluentHeader).AppendEncode(nil, c.id, nil))
	return must(c.codec.AppendBody(head, record, schemas.JSONOptions{}))
}
