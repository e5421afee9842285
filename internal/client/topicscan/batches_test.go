package topicscan

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/internal/base/kafka/batch"
)

func oldMessage(offset int64, value string) []byte {
	data := (&kmsg.MessageV1{Offset: offset, Magic: 1, Value: []byte(value)}).AppendTo(nil)
	binary.BigEndian.PutUint32(data[8:], uint32(len(data)-12))
	binary.BigEndian.PutUint32(data[12:], crc32.ChecksumIEEE(data[16:]))
	return data
}

// read shows the records that one fetch from offset 1 delivers.
func read(t *testing.T, data []byte) (shown string, err error) {
	t.Helper()
	f := fetched{start: 1, end: 1}
	if err := f.split(data); err != nil {
		return "", err
	}
	d := delivery{reported: 1, visit: func(records []*kgo.Record, _ int64) error {
		for _, r := range records {
			shown += fmt.Sprintf("%d:%s ", r.Offset, r.Value)
		}
		return nil
	}}
	err = d.deliver(t.Context(), f)
	return shown, err
}

func TestOldMessageSetsAreRead(t *testing.T) {
	got, err := read(t, slices.Concat(oldMessage(0, "a"), oldMessage(1, "b"), oldMessage(2, "c"), oldMessage(3, "cut")[:20]))
	if got != "1:b 2:c " || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzFetchedBytes(f *testing.F) {
	f.Add(oldMessage(1, "a"))
	f.Add([]byte(batch.Build(batch.NoProducer, batch.Record{}, batch.Record{Value: []byte("b")})))
	f.Fuzz(func(t *testing.T, data []byte) { _, _ = read(t, data) })
}
