package wire_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro/wire"
)

func reader(data []byte) *wire.Reader {
	r := wire.NewReader(data, schemas.Limits{})
	return &r
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		hex  string
		read func(*wire.Reader)
		want string
	}{
		{"02", func(r *wire.Reader) { r.Bool() }, "neither 0 nor 1"},
		{"8080808010", func(r *wire.Reader) { r.Int() }, "longer than 32 bits"},
		{"808080808000", func(r *wire.Reader) { r.Int() }, "longer than 32 bits"},
		{"ffffffffffffffffff02", func(r *wire.Reader) { r.Long() }, "longer than 64 bits"},
		{"80", func(r *wire.Reader) { r.Long() }, "ends too early"},
		{"01", func(r *wire.Reader) { r.Text() }, "negative"},
		{"feffffffffffffffff01", func(r *wire.Reader) { r.Bytes() }, "ends too early"},
		{"04", func(r *wire.Reader) { r.Index(2) }, "index 2"},
		{"01", func(r *wire.Reader) { r.Index(2) }, "index -1"},
		{"060000", func(r *wire.Reader) { r.Block(1, 1) }, "ends too early"},
		{"ffffffffffffffffff0100", func(r *wire.Reader) { r.Block(0, 0) }, "memory"},
		{"010100", func(r *wire.Reader) { r.Block(1, 1) }, "negative"},
		{"0e020180a8d6b907", func(r *wire.Reader) { r.BigDecimal() }, "scale of 1000000000"},
		{"", func(r *wire.Reader) { r.TimeOfDay(math.MaxInt64/999, time.Microsecond) }, "outside the range"},
	} {
		data, _ := hex.DecodeString(c.hex)
		r := reader(data)
		c.read(r)
		first := r.Err()
		if first == nil || !strings.Contains(first.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.hex, first, c.want)
			continue
		}
		r.Leave()
		if r.Long() != 0 || r.Text() != "" || r.Index(1) != -1 || r.Block(0, 0) != 0 || r.Enter() || r.Charge(0) || r.Err().Error() != first.Error() {
			t.Errorf("%s: the error did not stick", c.hex)
		}
	}
}

func TestAppendStringWritesNothingElse(t *testing.T) {
	const text = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_+*/"
	for n := range len(text) {
		for room := range n + 4 {
			buffer := bytes.Repeat([]byte{'.'}, 100)
			got := wire.AppendString(buffer[:1:1+room], text[:n])
			want := append(binary.AppendVarint([]byte{'.'}, int64(n)), text[:n]...)
			if !bytes.Equal(got, want) || len(bytes.TrimRight(buffer, ".")) > min(len(want), 1+room) {
				t.Fatalf("%d bytes with room for %d: got %q in %q", n, room, got, buffer)
			}
		}
	}
}

func TestTextAcrossWindows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var texts, got []string
	var data []byte
	for i := range 2000 {
		texts = append(texts, strings.Repeat(string(rune('a'+i%26)), random.IntN(1<<random.IntN(12))))
		data = wire.AppendLong(wire.AppendString(data, texts[i]), int64(i))
	}
	r := reader(data)
	for range texts {
		got = append(got, r.Text())
		r.Long()
	}
	clear(data)
	for i := range texts {
		if got[i] != texts[i] {
			t.Fatalf("string %d is %q, want %q (%v)", i, got[i], texts[i], r.Err())
		}
	}
}

func TestDecimalsAgreeWithBigArithmetic(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 5000 {
		unscaled := new(big.Int).Lsh(big.NewInt(random.Int64N(5)-2), random.UintN(80))
		unscaled.Add(unscaled, big.NewInt((random.Int64N(2001)-1000)*random.Int64N(2)))
		scale, size := random.IntN(22), random.IntN(2)*12
		want := new(big.Rat).SetFrac(unscaled, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil))
		data, err := wire.AppendDecimal(nil, want, 28, scale, size)
		if err != nil {
			t.Fatal(err)
		}
		if size == 0 {
			data = reader(data).View()
			if len(data) > 1 && int8(data[0]) == int8(data[1])>>7 {
				t.Fatalf("%v has a spare byte in %x", unscaled, data)
			}
		}
		if got := reader(nil).Decimal(data, scale); got.String() != want.String() {
			t.Fatalf("%x at scale %d is %v, want %v", data, scale, got, want)
		} else if sum := got.Add(got, got); sum.Cmp(want.Add(want, want)) != 0 {
			t.Fatalf("doubled in place it is %v, want %v", sum, want)
		}
	}
}

func TestDecimalEncoding(t *testing.T) {
	for value, want := range map[string]string{
		"0": "0200", "1.27": "027f", "1.28": "040080", "-1.28": "0280", "-1.29": "04ff7f", "999.99": "0601869f",
		"1000": "1000.00 has more than 5 digits", "0.001": "1/1000 has more than 2 decimal places",
	} {
		rat, _ := new(big.Rat).SetString(value)
		data, err := wire.AppendDecimal(nil, rat, 5, 2, 0)
		got := hex.EncodeToString(data)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", value, got, want)
		}
	}
}

func TestTimes(t *testing.T) {
	lateInAthens := time.Date(1969, 12, 31, 1, 0, 0, 0, time.FixedZone("", 2*3600))
	if data, _ := wire.AppendDate(nil, lateInAthens); reader(data).Int() != -1 {
		t.Errorf("the date is %x, want day -1", data)
	}
	if _, err := wire.AppendTimestamp(nil, time.Time{}, time.Nanosecond); err == nil {
		t.Error("the year 1 fits nanoseconds")
	}
	for _, unit := range []time.Duration{time.Millisecond, time.Microsecond, time.Nanosecond} {
		for _, count := range []int64{math.MinInt64, -1, 0, math.MaxInt64} {
			if data, err := wire.AppendTimestamp(nil, wire.Timestamp(count, unit), unit); err != nil || reader(data).Long() != count {
				t.Errorf("%d units of %v came back as %x, %v", count, unit, data, err)
			}
		}
	}
}

func FuzzLong(f *testing.F) {
	f.Add([]byte{0x80, 0x01})
	f.Add(bytes.Repeat([]byte{0xff}, 10))
	f.Add(binary.AppendVarint(nil, math.MinInt64))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := reader(data)
		got := r.Long()
		want, size := binary.Varint(data)
		if (r.Err() == nil) != (size > 0) || got != want || size > 0 && len(r.Rest()) != len(data)-size {
			t.Fatalf("got %d, %v; want %d from %d bytes", got, r.Err(), want, size)
		}
		if encoded := wire.AppendLong(nil, got); !bytes.Equal(encoded, binary.AppendVarint(nil, got)) {
			t.Fatalf("%d encodes as %x", got, encoded)
		}
	})
}
