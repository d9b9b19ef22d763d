package parquetrows

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/io/unsnappy"
)

var errOtherSize = errors.New("it has another size than its header says")

var zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true)) // they are valid
	return decoder
})

// decompress fills to, and makes no more than that whatever the stored bytes say.
func decompress(codec compress.Compression, to, stored []byte) error {
	library, err := compress.GetCodec(codec)
	if err != nil {
		return fmt.Errorf("it is compressed with %v, which cannot be read", codec)
	}
	// Some writers leave a page of nothing but NULLs so.
	if len(stored) == 0 && len(to) == 0 {
		return nil
	}
	var made []byte
	switch codec {
	case compress.Codecs.Snappy:
		made, err = to, unsnappy.Decode(to, stored)
	case compress.Codecs.Zstd:
		made, err = zstdDecoder().DecodeAll(stored, to[:0])
	case compress.Codecs.Lz4Raw:
		made, err = compress.Decode(library, to, stored)
	default:
		made, err = to, readStream(library.(compress.StreamingCodec).NewReader(bytes.NewReader(stored)), to)
	}
	if err == nil && len(made) != len(to) {
		err = errOtherSize
	}
	if err != nil {
		return damaged("it cannot be decompressed: %v", err)
	}
	return nil
}

// readStream goes on to the end, where gzip has its checksum.
func readStream(stream io.ReadCloser, to []byte) error {
	defer stream.Close()
	if _, err := io.ReadFull(stream, to); err != nil {
		return err
	}
	more, err := io.Copy(io.Discard, io.LimitReader(stream, 1))
	if more > 0 {
		return errOtherSize
	}
	return err
}

// codecs has those that can be written, by the names that Spark and Iceberg give them.
var codecs = map[string]compress.Compression{
	"snappy": compress.Codecs.Snappy, "zstd": compress.Codecs.Zstd, "gzip": compress.Codecs.Gzip,
	"uncompressed": compress.Codecs.Uncompressed,
}

// codecOf returns Snappy for an empty name, and also with an error.
func codecOf(name string) (compress.Compression, error) {
	codec, exists := codecs[strings.ToLower(cmp.Or(name, "snappy"))]
	if !exists {
		return compress.Codecs.Snappy, table.NoSuch("compression", name, slices.Sorted(maps.Keys(codecs)))
	}
	return codec, nil
}

var zstdEncoders = sync.Pool{New: func() any {
	options := []zstd.EOption{zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(pageBytes), zstd.WithEncoderCRC(false)}
	encoder, _ := zstd.NewWriter(nil, append(options, zstd.WithZeroFrames(true))...) // they are valid
	return encoder
}}

// compressInto returns a body as it is stored, in the memory of to if that is large enough.
func compressInto(codec compress.Compression, to, body []byte) []byte {
	switch codec {
	case compress.Codecs.Snappy:
		return s2.EncodeSnappy(to[:cap(to)], body)
	case compress.Codecs.Zstd:
		encoder := zstdEncoders.Get().(*zstd.Encoder)
		defer zstdEncoders.Put(encoder)
		return encoder.EncodeAll(body, to[:0])
	}
	library, _ := compress.GetCodec(codec) // it is built in
	return library.Encode(to[:0], body)
}
