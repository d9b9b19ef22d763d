package expr

import (
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"hash"
	"hash/crc32"

	"github.com/dalang/dalang/internal/data/table"
)

func hashFunctions() []Function {
	md5SQL := Spellings{
		DuckDB | Postgres: spelled("md5(%v)"),
		MySQL:             unproven,
		Spark:             spelled("md5(CAST(%v AS BINARY))"),
	}
	return append([]Function{
		{
			Name: "md5", Usage: "md5(s)",
			Doc: "The MD5 hash, in hexadecimal.",
			Signatures: []Signature{
				{Params: oneText, Result: returns(text), Kernel: stateless(total(md5InHex)), SQL: md5SQL},
				{Params: oneBytes, Result: returns(text), Kernel: stateless(total(md5InHex)), SQL: md5SQL},
			},
		},
		{
			Name: "sha256", Usage: "sha256(bytes)",
			Doc: "The SHA-256 hash, as 32 bytes.",
			Signatures: []Signature{{
				Params: oneBytes, Result: returns(table.Of(table.Bytes)), Kernel: stateless(total(sha256Of)),
				SQL: Spellings{
					DuckDB:        spelled("unhex(sha256(%v))"),
					Postgres:      spelled("sha256(%v)"),
					MySQL | Spark: spelled("unhex(sha2(%v, 256))"),
				},
			}},
		},
		digestFunction("sha224", sha256.New224),
		digestFunction("sha384", sha512.New384),
		digestFunction("sha512", sha512.New),
		{
			Name: "crc32", Usage: "crc32(bytes)",
			Doc:        "The CRC-32 checksum.",
			Signatures: []Signature{kernelOnly(integer, total(checksum), table.Bytes)},
		},
	}, encodingFunctions()...)
}

func digestFunction(name string, start func() hash.Hash) Function {
	digest := func(s string) string {
		h := start()
		h.Write([]byte(s))
		return string(h.Sum(nil))
	}
	signatures := []Signature{kernelOnly(bytea, total(digest), table.Bytes)}
	return Function{Name: name, Usage: name + "(bytes)", Doc: "That hash, as bytes.", Signatures: signatures}
}

func checksum(s string) int64 { return int64(crc32.ChecksumIEEE([]byte(s))) }

func md5InHex(s string) string {
	sum := md5.Sum([]byte(s))
	return hex.EncodeToString(sum[:])
}

func sha256Of(s string) string {
	sum := sha256.Sum256([]byte(s))
	return string(sum[:])
}
