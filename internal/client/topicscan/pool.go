package topicscan

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// pool gives franz-go the memory of the records that a visitor is done with,
// which spares a scan most of its garbage collection.
type pool struct{ bytes, records sync.Pool }

var (
	_ kgo.PoolDecompressBytes = (*pool)(nil)
	_ kgo.PoolRecords         = (*pool)(nil)
)

// take may return a short slice or none; franz-go grows it.
func take[T any](from *sync.Pool) []T {
	if slice, ok := from.Get().(*[]T); ok {
		return *slice
	}
	return nil
}

func (p *pool) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte {
	return take[byte](&p.bytes)
}
func (p *pool) PutDecompressBytes(bytes []byte) { p.bytes.Put(&bytes) }
func (p *pool) GetRecords(int) []kgo.Record     { return take[kgo.Record](&p.records) }
func (p *pool) PutRecords(records []kgo.Record) { p.records.Put(&records) }
