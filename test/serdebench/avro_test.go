package serdebench

import (
	"context"
	"encoding/json"
	"sync"
	"syscall"
	"testing"
	"time"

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
}

// avroCase is a payload, registered under the topic of its name.
type avroCase struct {
	url, topic     string
	writer, reader string
	id             int
	frame          []byte
	libraries      []avroLibrary
	// want points to what the frame decodes to.
	want any
}

// newAvroCase takes the generated type G, and R with the same fields.
func newAvroCase[G, R any](b *testing.B, url, name, readerFile, recordFile string) *avroCase {
	c := &avroCase{url: url, topic: name, writer: payload(b, name+".avsc"), reader: payload(b, readerFile)}
	c.id = must(must(sr.NewClient(sr.URLs(url))).CreateSchema(b.Context(), name+"-value", sr.Schema{Schema: c.writer})).ID
	codec := must(must(avroschema.Format{}.Parse(schemas.Source{Text: c.writer}, schemas.ParseOptions{})).Codec(""))
	head := must(new(sr.ConfluentHeader).AppendEncode(nil, c.id, nil))
	c.frame = must(codec.AppendBody(head, []byte(payload(b, recordFile)), schemas.JSONOptions{}))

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
	return avroLibrary{
		name:     name,
		encode:   func() ([]byte, error) { return serializer.Serialize(ctx, c.topic, value) },
		appendTo: func(dst []byte) ([]byte, error) { return serializer.Append(ctx, dst, c.topic, value) },
		decode:   func(frame []byte) (any, error) { return deserializer.Deserialize(ctx, c.topic, frame) },
	}
}

// avroWithSR gives a codec franz-go's framing, and a buffer that never has to grow.
func avroWithSR[T any](c *avroCase, name string, value *T, encode func([]byte, any) ([]byte, error), decode func([]byte, any) error) avroLibrary {
	framing := sr.NewSerde()
	framing.Register(c.id, new(T), sr.AppendEncodeFn(encode), sr.DecodeFn(decode))
	return avroLibrary{
		name:     name,
		encode:   func() ([]byte, error) { return framing.AppendEncode(make([]byte, 0, len(c.frame)+8), value) },
		appendTo: func(dst []byte) ([]byte, error) { return framing.AppendEncode(dst, value) },
		decode: func(frame []byte) (any, error) {
			into := new(T)
			return into, framing.Decode(frame, into)
		},
	}
}

func avroWithTwmb[T any](c *avroCase, value *T) avroLibrary {
	schema := must(twmb.Resolve(twmb.MustParse(c.writer), twmb.MustParse(c.reader)))
	return avroWithSR(c, "sr-twmb", value,
		func(dst []byte, v any) ([]byte, error) { return schema.AppendEncode(dst, v) },
		func(body []byte, v any) error {
			_, err := schema.Decode(body, v)
			return err
		})
}

func avroWithHamba[T any](c *avroCase, value *T) avroLibrary {
	parse := func(text string) hamba.Schema { return must(hamba.ParseWithCache(text, "", &hamba.SchemaCache{})) }
	api, schema := hamba.Config{DisableBlockSizeHeader: true}.Freeze(), parse(c.writer)
	if c.reader != c.writer {
		schema = must(hamba.NewSchemaCompatibility().Resolve(parse(c.reader), schema))
	}
	// A pooled Writer saves the copy that Marshal makes.
	writers := sync.Pool{New: func() any { return hamba.NewWriter(nil, 1024, hamba.WithWriterConfig(api)) }}
	return avroWithSR(c, "sr-hamba", value,
		func(dst []byte, v any) ([]byte, error) {
			w := writers.Get().(*hamba.Writer)
			defer writers.Put(w)
			w.Reset(nil)
			w.WriteVal(schema, v)
			return append(dst, w.Buffer()...), w.Error
		},
		func(body []byte, v any) error { return api.Unmarshal(schema, body, v) })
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
	return avroLibrary{
		name:   "confluent",
		encode: func() ([]byte, error) { return serializer.Serialize(topic, value) },
		decode: func(frame []byte) (any, error) {
			into := new(T)
			return into, deserializer.DeserializeInto(topic, frame, into)
		},
	}
}

// check fails unless a library decodes frame to the case's value.
func (c *avroCase) check(b *testing.B, library avroLibrary, frame []byte) {
	b.Helper()
	got := must(library.decode(frame))
	if asJSON := string(must(json.Marshal(got))); asJSON != string(must(json.Marshal(c.want))) {
		b.Fatalf("%s gives %s", library.name, asJSON)
	}
}

func (c *avroCase) run(b *testing.B, work func(*testing.B, *avroCase, avroLibrary)) {
	for _, library := range c.libraries {
		b.Run(c.topic+"/"+library.name, func(b *testing.B) {
			b.ReportAllocs()
			start := avroProcessorTime()
			work(b, c, library)
			b.ReportMetric(float64(avroProcessorTime()-start)/float64(b.N), "cpu-ns/op")
		})
	}
}

// avroProcessorTime counts the garbage collector's work, and not the time that
// other programs take from a busy machine.
func avroProcessorTime() time.Duration {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func avroOrders(b *testing.B, url string) *avroCase {
	return newAvroCase[avrotypes.Order, avroOrder](b, url, "order", "order.avsc", "order.avro.json")
}

func avroOnEachPayload(b *testing.B, work func(*testing.B, *avroCase, avroLibrary)) {
	url := registryURL(b)
	newAvroCase[avrotypes.Position, avroPosition](b, url, "position", "position.avsc", "position.json").run(b, work)
	avroOrders(b, url).run(b, work)
	newAvroCase[avrotypes.Wide, avroWide](b, url, "wide", "wide.avsc", "wide.avro.json").run(b, work)
}

func BenchmarkAvroEncode(b *testing.B) {
	avroOnEachPayload(b, func(b *testing.B, c *avroCase, library avroLibrary) {
		c.check(b, c.libraries[0], must(library.encode()))
		for b.Loop() {
			must(library.encode())
		}
	})
}

func BenchmarkAvroAppend(b *testing.B) {
	avroOnEachPayload(b, func(b *testing.B, c *avroCase, library avroLibrary) {
		if library.appendTo == nil {
			b.Skip("it cannot append")
		}
		buffer := must(library.appendTo(nil))
		c.check(b, c.libraries[0], buffer)
		for b.Loop() {
			buffer = must(library.appendTo(buffer[:0]))
		}
	})
}

func avroDecode(b *testing.B, c *avroCase, library avroLibrary) {
	c.check(b, library, c.frame)
	for b.Loop() {
		must(library.decode(c.frame))
	}
}

func BenchmarkAvroDecode(b *testing.B) { avroOnEachPayload(b, avroDecode) }

func BenchmarkAvroResolve(b *testing.B) {
	newAvroCase[avroreader.Order, avroReaderOrder](b, registryURL(b), "order", "order-reader.avsc", "order.avro.json").run(b, avroDecode)
}

// BenchmarkAvroParallel encodes and decodes on every processor; vary them with -cpu.
func BenchmarkAvroParallel(b *testing.B) {
	avroOrders(b, registryURL(b)).run(b, func(b *testing.B, c *avroCase, library avroLibrary) {
		c.check(b, library, must(library.encode()))
		b.ResetTimer()
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				must(library.decode(must(library.encode())))
			}
		})
	})
}
