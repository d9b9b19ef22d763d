package parquetrows

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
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
		if size, _ := s2.DecodedLen(stored); size == len(to) {
			made, err = s2.Decode(to, stored)
		}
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
