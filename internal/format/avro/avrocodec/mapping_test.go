package avrocodec_test

import (
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/kanon/kanon/internal/format/avro/avrocodec"
	"github.com/kanon/kanon/schemas/avro/wire"
)

const (
	suit  = `{"type":"enum","name":"Suit","symbols":["A","B","C","D","E","F","G","H","I","J"]}`
	money = `{"type":"bytes","logicalType":"decimal","precision":5,"scale":2}`
)

type object = map[string]any

func TestScalars(t *testing.T) {
	type label string
	both(t, `"boolean"`, true, "01")
	both(t, `"int"`, int8(-2), "03")
	both(t, `"int"`, uint16(64), "8001")
	both(t, `"long"`, int64(math.MinInt64), "ffffffffffffffffff01")
	both(t, `"float"`, float32(1.5), "0000c03f")
	both(t, `"float"`, 1.5, "0000c03f")
	both(t, `"double"`, 1.5, "000000000000f83f")
	both(t, `"string"`, label("hi"), "04 6869")
	both(t, `"string"`, netip.MustParseAddr("::1"), "06 3a3a31")
	both(t, `"bytes"`, []byte{1, 2}, "0102")
	both(t, `"bytes"`, []byte{}, "")
	both(t, array(`"bytes"`), [][]byte{{1, 2}}, "02 040102 00")
	both(t, suit, "B", "02")
	both(t, suit, label("J"), "12")
	both(t, `{"type":"fixed","name":"F","size":2}`, [2]byte{1, 2}, "0102")
	both(t, `{"type":"fixed","name":"F","size":8}`, uint64(258), "0000000000000102")
	both(t, mapOf(`"int"`), map[label]int16{"a": 1}, "02 0261 02 00")
	writes(t, record("R", "n", `"int"`, "x", `"double"`), object{"n": 2.0, "x": 0}, "04 0000000000000000")
}

func TestLogicalTypes(t *testing.T) {
	type stamp time.Time
	second := time.Unix(1, 0).UTC()
	both(t, logical("int", "date"), time.Date(1969, 12, 31, 0, 0, 0, 0, time.UTC), "01")
	both(t, logical("int", "time-millis"), time.Second, "d00f")
	both(t, logical("long", "time-micros"), time.Millisecond, "d00f")
	both(t, logical("long", "timestamp-millis"), stamp(second), "d00f")
	both(t, logical("long", "timestamp-millis"), int64(1000), "d00f")
	both[any](t, logical("long", "timestamp-micros"), second, "80897a")
	both(t, logical("long", "timestamp-nanos"), second, "80a8d6b907")
	writes(t, logical("long", "local-timestamp-millis"), time.Date(1970, 1, 1, 0, 0, 1, 0, time.FixedZone("", 3600)), "d00f")
	both(t, money, big.NewRat(-129, 100), "ff7f")
	both(t, money, "1.50", "0096")
	both(t, money, []byte{0, 0x96}, "0096")
	both(t, `["null",`+money+`]`, big.NewRat(3, 2), "02 040096")
	both(t, logical("bytes", "big-decimal"), big.NewRat(3, 2), "020f 02")
	both(t, `{"type":"fixed","name":"D","size":12,"logicalType":"duration"}`, wire.Duration{Months: 1, Days: 2, Milliseconds: 3}, "010000000200000003000000")
}

type (
	cat struct {
		Lives int `avro:"lives"`
	}
	dog struct {
		Lives int `avro:"lives"`
	}
	pet struct {
		Cat  *cat    `avro:"zoo.cat,branch"`
		Name *string `avro:"string,branch"`
	}
	// boxed stands for a union through hamba's UnionConverter.
	boxed struct{ value any }
)

func (b *boxed) ToAny() (any, error) { return b.value, nil }

func (b *boxed) FromAny(value any) error {
	b.value = value
	return nil
}

var pets = fmt.Sprintf(`["null","string",%s,%s]`, record("zoo.cat", "lives", `"int"`), record("zoo.dog", "lives", `"int"`))

func TestUnions(t *testing.T) {
	both(t, `["null","string"]`, new("a"), "02 0261")
	both(t, `["string","null"]`, (*string)(nil), "02")
	both(t, `["null",`+array(`"int"`)+`]`, []int(nil), "00")
	both(t, `["null",`+array(`"int"`)+`]`, []int{}, "02 00")
	both(t, pets, pet{}, "00")
	both(t, pets, pet{Cat: &cat{9}}, "04 12")
	both(t, pets, &pet{Name: new("a")}, "02 0261")
	both(t, pets, boxed{"a"}, "02 0261")
	both(t, pets, object{"string": "a"}, "02 0261")
	writes[any](t, pets, dog{1}, "06 02")
	writes[any](t, `["int","long"]`, 1<<31, "02 8080808010")
	writes[any](t, `["double","long"]`, 1, "02 02")

	// A generic value is wrapped only where its branch would be lost.
	both[any](t, pets, "a", "02 0261")
	both[any](t, pets, object{"zoo.dog": object{"lives": 1}}, "06 02")
	both[any](t, `["null",`+record("R", "n", `"int"`)+`]`, object{"n": 1}, "02 02")
	both[any](t, `["bytes",`+suit+`]`, "B", "02 02")
	both[any](t, `[`+suit+`,"string"]`, "B", "02 0242")
	both[any](t, `[`+suit+`,"string"]`, object{"Suit": "B"}, "00 02")
	both[any](t, `["null",`+mapOf(`"int"`)+`]`, object{"map": object{"map": 1}}, "02 02 066d6170 02 00")

	cannotWrite(t, pets, pet{Cat: &cat{}, Name: new("")}, "2 branches of the union are set")
	cannotWrite[any](t, pets, object{"lives": 1}, "fits no single branch")
	cannotWrite(t, pets, struct{ cat }{}, "fits both zoo.cat and zoo.dog")
	cannotRead[pet](t, pets, pets, "06 02", "no field for the branch zoo.dog")
}

func TestRegisteredTypesFillInterfaces(t *testing.T) {
	schema := parse(t, array(pets))
	types := avrocodec.Types{"zoo.cat": reflect.TypeFor[*dog]()}
	decoder, err := avrocodec.NewDecoder[[]any](schema, schema, types)
	if err != nil {
		t.Fatal(err)
	}
	var got []any
	body := unhex(t, "04 0412 020261 00")
	if err := decoder.Decode(body, &got); err != nil || !reflect.DeepEqual(got, []any{&dog{9}, "a"}) {
		t.Fatalf("got %#v, %v", got, err)
	}
	encoder, _ := avrocodec.NewEncoder[[]any](schema, types)
	if again, err := encoder.Append(nil, &got); string(again) != string(body) {
		t.Errorf("got %x, %v; want %x", again, err, body)
	}
}

func TestStructFields(t *testing.T) {
	type Audit struct {
		By string `avro:"by"`
		ID int    `avro:"id"`
	}
	type entry struct {
		*Audit
		cat
		ID      int `avro:"id"`
		Plain   bool
		Ignored int    `avro:"-"`
		Channel string `avro:"channel,default=web, mostly"`
	}
	schema := record("Entry", "id", `"int"`, "by", `"string"`, "lives", `"int"`, "Plain", `"boolean"`, "extra", `"int","default":7`)
	both(t, schema, entry{Audit: &Audit{By: "a"}, cat: cat{9}, ID: 1, Plain: true, Channel: "web, mostly"}, "02 0261 12 01 0e")
	cannotWrite(t, schema, entry{}, "field by: the embedded struct that holds it is nil")
	both(t, record("Cat", "souls", `"int","aliases":["lives"]`), cat{9}, "12")
	cannotRead[cat](t, record("R", "Lives", `"int"`), record("R", "Lives", `"int"`), "02", "has none of the fields of record R")
}

func TestErrorsNameTheField(t *testing.T) {
	type item struct{ N int }
	type order struct{ Items []item }
	schema := record("Order", "Items", array(record("Item", "N", `"int"`)))
	cannotWrite(t, schema, order{[]item{{}, {1 << 31}}}, "field Items[1].N: 2147483648 does not fit Avro type int")
	cannotWrite(t, schema, object{"Items": []any{object{}}}, "field Items[0].N: the value is missing")
	cannotWrite(t, schema, object{"Items": []any{object{"N": "1"}}}, "field Items[0].N: Go type string does not fit Avro type int")
	cannotWrite(t, schema, object{"Items": nil}, "field Items: nil does not fit Avro type array")
	cannotWrite(t, mapOf(suit), map[string]string{"k": "Z"}, `field ["k"]: "Z" is not a symbol of enum Suit`)
	cannotWrite(t, record("R", "total", money), object{"total": "0.001"}, "field total: 1/1000 has more than 2 decimal places")
	cannotWrite(t, `"long"`, uint64(math.MaxUint64), "does not fit")
	cannotWrite(t, `"long"`, 1.5, "does not fit")
	cannotWrite(t, `"float"`, 1e39, "does not fit")
	cannotRead[order](t, schema, schema, "04 00 8080808010 00", "field Items[1].N: an int is longer than 32 bits")
	cannotRead[struct{ Items []struct{ N uint8 } }](t, schema, schema, "02 01 00", "field Items[0].N: -1 does not fit Go type uint8")
	cannotRead[struct{ Items []struct{ N bool } }](t, schema, schema, "00", "field Items.N: Go type bool does not fit Avro type int")
	cannotRead[order](t, schema, schema, "00 00", "1 bytes follow the record")
}

func TestResolution(t *testing.T) {
	type reader struct {
		Wide  float64
		Name  string
		Suit  string
		Maybe *int64
		Tags  map[string][]int
	}
	older := record("R", "gone", array(`"string"`), "Wide", `"int"`, "old", `"bytes"`, "Suit", suit, "Maybe", `"int"`)
	newer := record("R", "Name", `"string","aliases":["old"]`, "Wide", `"double"`, "Maybe", `["null","long"]`,
		"Suit", `{"type":"enum","name":"Suit","symbols":["B","OTHER"],"default":"OTHER"}`,
		"Tags", mapOf(array(`"int"`))+`,"default":{"k":[1]}`)
	resolves(t, newer, older, "02026100 06 0262 04 08", reader{3, "b", "OTHER", new(int64(4)), map[string][]int{"k": {1}}})

	// The writer's unit and scale give a value its meaning.
	resolves(t, logical("long", "timestamp-micros"), logical("long", "timestamp-millis"), "d00f", time.Unix(1, 0).UTC())
	resolves(t, `{"type":"bytes","logicalType":"decimal","precision":9,"scale":4}`, money, "0096", big.NewRat(3, 2))

	// These pairs work until a value appears that the reader cannot take.
	resolves(t, `"long"`, `["null","int"]`, "02 02", 1)
	cannotRead[int](t, `"long"`, `["null","int"]`, "00", "cannot be read as long")
	cannotRead[string](t, `{"type":"enum","name":"Suit","symbols":["A"]}`, suit, "02", `"B" is not a symbol`)

	_, err := avrocodec.NewDecoder[any](parse(t, record("R", "a", record("S", "b", `"int"`))), parse(t, record("R", "a", record("S"))), nil)
	wantError(t, err, `field a: the reader's field "b"`)
}

func TestIntegersAreNotRounded(t *testing.T) {
	writes(t, `"float"`, -1<<24, "000080cb")
	writes(t, `"float"`, 0, "00000000")
	writes(t, `"double"`, int64(math.MinInt64), "000000000000e0c3")
	writes(t, `["float","double"]`, 1<<24+1, "02 0000001000007041")
	cannotWrite(t, `"double"`, int64(1<<53+1), "9007199254740993 does not fit Avro type double exactly")
	cannotWrite(t, `["int","float"]`, int64(3000000001), "3000000001 does not fit")
	resolves(t, `"int"`, `"int"`, "82808010", float64(1<<24+1))
	cannotRead[float32](t, `"int"`, `"int"`, "82808010", "16777217 does not fit Go type float32 exactly")
	cannotRead[float64](t, `"long"`, `"long"`, "8280808080808020", "9007199254740993 does not fit")
	// A promotion between the schemas rounds, as Avro says.
	resolves(t, `"float"`, `"int"`, "82808010", float32(1<<24))
}

func TestTimesTakeTheFinerBranch(t *testing.T) {
	date, millis := logical("int", "date"), logical("int", "time-millis")
	writes(t, `[`+date+`,`+logical("long", "timestamp-millis")+`]`, time.UnixMilli(1), "02 02")
	writes(t, `[`+millis+`,`+logical("long", "time-micros")+`]`, time.Microsecond, "02 02")
	writes(t, `["long",`+millis+`]`, time.Millisecond, "02 02")
	writes(t, `["string",`+date+`]`, time.Unix(0, 0).UTC(), "02 00")
}

// quoted is a string whose text form differs from its bytes.
type quoted string

func (q quoted) MarshalText() ([]byte, error) { return []byte("'" + q), nil }

func (q *quoted) UnmarshalText(text []byte) error {
	*q = quoted(text[1:])
	return nil
}

func TestOnlyStringsUseTheTextForm(t *testing.T) {
	both(t, `"string"`, quoted("a"), "04 2761")
	both(t, `"bytes"`, quoted("a"), "61")
}

func TestBlocksWithSizes(t *testing.T) {
	resolves(t, array(`"int"`), array(`"int"`), "0304 0204  02 06  0102 08  00", []int{1, 2, 3, 4})
	resolves(t, mapOf(`"int"`), mapOf(`"int"`), "0106 026102  02 026204  00", map[string]int{"a": 1, "b": 2})
}
