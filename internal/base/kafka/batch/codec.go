package batch

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kanon/kanon/internal/base/kafka/buffers"
	"github.com/kanon/kanon/internal/base/kafka/fault"
)

// Codec is a kind of compression.
type Codec int8

// Kafka's codecs.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

var errTooLarge = errors.New("too large once decompressed")

// Batches that decompress to more than ordinarySize take turns, so that many
// connections cannot each claim the whole limit at once.
const ordinarySize = 4 << 20

var largeTurns = make(chan struct{}, 2)

// Decompress lends the decompressed bytes to use, and fails if there are over limit.
func Decompress(codec Codec, data []byte, limit int, use func([]byte) error) error {
	out := buffers.Get(min(4*len(data), ordinarySize))
	defer out.Release()
	err := inflate(out, codec, data, min(limit, ordinarySize))
	if errors.Is(err, errTooLarge) && limit > ordinarySize {
		largeTurns <- struct{}{}
		defer func() { <-largeTurns }()
		err = inflate(out, codec, data, limit)
	}
	switch {
	case err == nil:
		return use(out.Bytes)
	case errors.Is(err, errTooLarge):
		return err
	}
	return fault.New(kerr.InvalidRecord, "the batch cannot be decompressed: %v", err)
}

var (
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
	lz4Readers  = sync.Pool{New: func() any { return lz4.NewReader(nil) }}
	zstdReaders = sync.Pool{New: func() any { return newZstdReader(8 << 20) }}
	zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	})
)

func inflate(out *buffers.Buffer, codec Codec, data []byte, limit int) error {
	out.Resize(0)
	switch codec {
	case Gzip:
		reader := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(reader)
		if err := reader.Reset(bytes.NewReader(data)); err != nil {
			return err
		}
		return readAll(out, reader, limit)
	case Snappy:
		return inflateSnappy(out, data, limit)
	case LZ4:
		reader := lz4Readers.Get().(*lz4.Reader)
		defer lz4Readers.Put(reader)
		reader.Reset(bytes.NewReader(data))
		return readAll(out, reader, limit)
	case Zstd:
		return inflateZstd(out, data, limit)
	}
	return errors.New("its codec is unknown")
}

func readAll(out *buffers.Buffer, reader io.Reader, limit int) error {
	for {
		size := len(out.Bytes)
		out.Resize(max(size+1, cap(out.Bytes)))
		n, err := reader.Read(out.Bytes[size:])
		out.Resize(size + n)
		switch {
		case size+n > limit:
			return errTooLarge
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}

// newZstdReader bounds the window, which a frame's header makes the reader allocate.
func newZstdReader(window uint64) *zstd.Decoder {
	reader, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window)) // The options are valid.
	return reader
}

func inflateZstd(out *buffers.Buffer, data []byte, limit int) error {
	var reader *zstd.Decoder
	if limit > ordinarySize {
		reader = newZstdReader(128 << 20) // What the highest level uses.
	} else {
		reader = zstdReaders.Get().(*zstd.Decoder)
		defer zstdReaders.Put(reader)
	}
	err := reader.Reset(bytes.NewReader(data))
	if err == nil {
		err = readAll(out, reader, limit)
	}
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return errTooLarge
	}
	return err
}

// Java frames snappy as this magic, two version numbers, and blocks that each
// follow their length.
const (
	javaSnappyMagic      = "\x82SNAPPY\x00"
	javaSnappyHeaderSize = 16
)

func inflateSnappy(out *buffers.Buffer, data []byte, limit int) error {
	if len(data) < javaSnappyHeaderSize || !bytes.HasPrefix(data, []byte(javaSnappyMagic)) {
		return appendSnappyBlock(out, data, limit)
	}
	for data = data[javaSnappyHeaderSize:]; len(data) > 0; {
		if len(data) < 4 || int64(order.Uint32(data)) > int64(len(data)-4) {
			return io.ErrUnexpectedEOF
		}
		end := 4 + int(order.Uint32(data))
		if err := appendSnappyBlock(out, data[4:end], limit); err != nil {
			return err
		}
		data = data[end:]
	}
	return nil
}

func appendSnappyBlock(out *buffers.Buffer, block []byte, limit int) error {
	size, err := s2.DecodedLen(block)
	if err != nil {
		return err
	}
	start := len(out.Bytes)
	if size > limit-start {
		return errTooLarge
	}
	out.Resize(start + size)
	_, err = s2.Decode(out.Bytes[start:], block)
	return err
}

func compress(codec Codec, data []byte) ([]byte, error) {
	var (
		out    bytes.Buffer
		writer io.WriteCloser
	)
	switch codec {
	case Gzip:
		writer = gzip.NewWriter(&out)
	case LZ4:
		frame := lz4.NewWriter(&out)
		if err := frame.Apply(lz4.BlockSizeOption(lz4.Block64Kb)); err != nil {
			return nil, err
		}
		writer = frame
	case Snappy:
		return s2.EncodeSnappy(nil, data), nil
	case Zstd:
		encoder, err := zstdEncoder()
		if err != nil {
			return nil, err
		}
		return encoder.EncodeAll(data, nil), nil
	default:
		return data, nil
	}
	_, err := writer.Write(data)
	err = errors.Join(err, writer.Close())
	return out.Bytes(), err
}
