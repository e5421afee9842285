package avrocodec_test

import (
	"math/big"
	"reflect"
	"testing"
	"time"

	"github.com/kanon/kanon/internal/format/avro/avrocodec"
)

type invoice struct {
	ID      string            `avro:"id,uuid"`
	Count   int32             `avro:"count,default=1"`
	Total   *big.Rat          `avro:"total,decimal(12,2)"`
	Days    []time.Time       `avro:"days,date"`
	At      *time.Time        `avro:"at"`
	Hash    [4]byte           `avro:"hash"`
	Labels  map[string]uint32 `avro:"labels"`
	Earlier *invoice          `avro:"earlier"`
	Payer   struct{ N int }   `avro:"payer"`
	Pet     cat               `avro:"pet"`
}

func (*invoice) AvroName() string { return "shop.Invoice" }

func TestDerive(t *testing.T) {
	text, err := avrocodec.Derive(reflect.TypeFor[invoice]())
	if err != nil {
		t.Fatal(err)
	}
	want := record("shop.Invoice",
		"id", logical("string", "uuid"),
		"count", `"int","default":1`,
		"total", `{"type":"bytes","logicalType":"decimal","precision":12,"scale":2}`,
		"days", array(logical("int", "date"))+`,"default":[]`,
		"at", `["null",`+logical("long", "timestamp-millis")+`],"default":null`,
		"hash", `{"type":"fixed","name":"Fixed4","size":4}`,
		"labels", mapOf(`"long"`)+`,"default":{}`,
		"earlier", `["null","Invoice"],"default":null`,
		"payer", record("Invoice_payer", "N", `"long"`),
		"pet", record("cat", "lives", `"long"`))
	if got, want := parse(t, text).Canonical(), parse(t, want).Canonical(); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	value := invoice{Total: big.NewRat(1, 2), Days: []time.Time{}, Labels: map[string]uint32{}, Pet: cat{9}}
	both(t, text, value, "00 00 0232 00 00 00000000 00 00 00 12")
}

func TestDefaultNullMakesAFieldNullable(t *testing.T) {
	type bill struct {
		Tip  *big.Rat `avro:"tip,decimal(12,2),default=null"`
		Tags []string `avro:"tags,default=null"`
		Note *string  `avro:"note,default=null"`
		Word string   `avro:"word,default=null"`
	}
	text, err := avrocodec.Derive(reflect.TypeFor[bill]())
	if err != nil {
		t.Fatal(err)
	}
	want := record("bill",
		"tip", `["null",{"type":"bytes","logicalType":"decimal","precision":12,"scale":2}],"default":null`,
		"tags", `["null",`+array(`"string"`)+`],"default":null`,
		"note", `["null","string"],"default":null`,
		"word", `"string","default":"null"`)
	if got, want := parse(t, text).Canonical(), parse(t, want).Canonical(); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	both(t, text, bill{}, "00 00 00 00")
	both(t, text, bill{Tip: big.NewRat(1, 2), Tags: []string{}}, "020232 0200 00 00")
	older := record("bill", "word", `"string"`)
	resolves(t, older, older, "0261", bill{Word: "a"})
}

func TestDerivedBranchesTakeTheirNamesFromTags(t *testing.T) {
	type (
		plastic struct{ N int32 }
		either  struct {
			Card    *plastic `avro:"shop.Card,branch"`
			Voucher *string  `avro:"string,branch"`
		}
	)
	text := must(avrocodec.Derive(reflect.TypeFor[either]()))
	if want := `["null",{"type":"record","name":"shop.Card","fields":[{"name":"N","type":"int"}]},"string"]`; text != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
	both(t, text, either{Card: &plastic{1}}, "02 02")
}

func TestDeriveRefusals(t *testing.T) {
	type (
		endless  []endless
		untyped  struct{ Value any }
		unscaled struct{ Total *big.Rat }
		misspelt struct {
			At time.Time `avro:"at,timestamp-seconds"`
		}
		twice struct {
			A, B int `avro:"n"`
		}
		decimalDefault struct {
			Fee string `avro:"fee,decimal(5,2),default=1.5"`
		}
		stamped struct {
			time.Time
			N int
		}
		opaque    struct{ Inner struct{ _ int } }
		mistagged struct {
			N *int `avro:"int,branch"`
		}
		badDefault struct {
			N int `avro:"n,default=x"`
		}
	)
	for value, want := range map[reflect.Type]string{
		reflect.TypeFor[endless]():        "holds itself",
		reflect.TypeFor[untyped]():        "field Value: Go type interface {} does not say which Avro types it holds; use a concrete type",
		reflect.TypeFor[unscaled]():       "field Total: a decimal needs its precision and scale",
		reflect.TypeFor[misspelt]():       `field at: the tag option "timestamp-seconds" does not apply`,
		reflect.TypeFor[twice]():          `two fields for the name "n"`,
		reflect.TypeFor[decimalDefault](): "field fee: a decimal takes no default",
		reflect.TypeFor[stamped]():        "would drop its other fields",
		reflect.TypeFor[opaque]():         "field Inner: Go type struct { _ int } has no exported field",
		reflect.TypeFor[mistagged]():      `gives the branch "long", but its tag says "int"`,
		reflect.TypeFor[codec[int]]():     "give it an AvroName method",
		reflect.TypeFor[badDefault]():     `field n: the default "x" is not a valid int`,
	} {
		_, err := avrocodec.Derive(value)
		wantError(t, err, want)
	}
}
