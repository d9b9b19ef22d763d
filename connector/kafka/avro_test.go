package kafka_test

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/kafka"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/io/avrorows"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/subprocess"
	"github.com/dalang/dalang/internal/testing/testkafka"
)

var usesApicurio = flag.Bool("apicurio", false, "test Avro against Apicurio's registry, and not a stand-in")

// A registered cluster has a registry too.
type registered struct {
	cluster
	registry string
	schemas  *sr.Client
}

func TestAvro(t *testing.T) {
	var registry string
	if *usesApicurio {
		server, err := testkafka.StartRegistry()
		Must(t, err)
		defer server.Stop()
		registry = server.URL
	} else {
		server := srfake.New()
		defer server.Close()
		registry = server.URL()
	}
	schemas, err := sr.NewClient(sr.URLs(registry))
	Must(t, err)
	brokers := fake(t).ListenAddrs()
	for name, test := range map[string]func(*testing.T, registered){
		"Versions": testVersions, "ANewVersionWhileFollowing": testANewVersionWhileFollowing, "BadValues": testBadAvro,
		"References": testReferences, "OwnSchema": testWritingOwnSchema, "GivenSchema": testWritingGivenSchema,
	} {
		t.Run(name, func(t *testing.T) { test(t, registered{clusterAt(t, brokers), registry, schemas}) })
	}
}

func (r registered) register(subject, schema string, references ...sr.SchemaReference) int {
	id, err := r.schemas.RegisterSchema(r.t.Context(), subject, sr.Schema{Schema: schema, References: references}, -1, -1)
	Must(r.t, err)
	return id
}

// encoded has fastavro write a record of testdata/peer.py.
func (r registered) encoded(schema string, id int, record string) string {
	printed := Python(r.t, "testdata/peer.py", "write", schema, fmt.Sprint(id), record)
	message, err := hex.DecodeString(strings.TrimSpace(string(printed)))
	Must(r.t, err)
	return string(message)
}

// decoded has fastavro read a topic, by the schemas that its messages name.
func (r registered) decoded(topic string) (records []string) {
	for _, message := range Collect(r.t, r.strings(topic)) {
		id, _ := avrorows.IDOf([]byte(message))
		schema, err := r.schemas.SchemaByID(r.t.Context(), id)
		Must(r.t, err)
		printed := Python(r.t, "testdata/peer.py", "read", schema.Schema, hex.EncodeToString([]byte(message)))
		records = append(records, strings.TrimSpace(string(printed)))
	}
	return records
}

func (r registered) avro(topic string, options ...kafka.Option) dalang.Location {
	return r.topic(topic, append(options, kafka.Registry(r.registry))...)
}

func (r registered) query(text, topic string) dalang.Table {
	return r.SQL(strings.Replace(text, "@", "kafka($1, registry => $2)", 1), r.url(topic), r.registry)
}

const (
	firstSchema = `{"type":"record","name":"Order","fields":[{"name":"id","type":"int"},{"name":"name","type":"string"},
		{"name":"gone","type":"string","default":"old"},{"name":"amount","type":"float"},
		{"name":"level","type":{"type":"enum","name":"Level","symbols":["low"]}},
		{"name":"place","type":{"type":"record","name":"Place","fields":[{"name":"city","type":"string"}]}},
		{"name":"raw","type":"string"}]}`
	secondSchema = `{"type":"record","name":"Order","fields":[{"name":"id","type":"long"},
		{"name":"title","aliases":["name"],"type":"string"},{"name":"amount","type":"double"},
		{"name":"level","type":{"type":"enum","name":"Level","symbols":["low","top"]}},
		{"name":"place","type":{"type":"record","name":"Place","fields":[{"name":"city","type":"string"},
			{"name":"zips","type":{"type":"array","items":"int"},"default":[1,2]}]}},
		{"name":"raw","type":"bytes"},{"name":"tags","type":{"type":"map","values":"long"},"default":{"d":0}},
		{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":5,"scale":2},"default":"\u0001"},
		{"name":"either","type":["long","string"],"default":3},{"name":"other","type":"Place","default":{"city":"D"}}]}`
	firstAsSecond = `{"id":1,"title":"é","amount":0.5,"level":"low","place":{"city":"A","zips":[1,2]},"raw":"\\x72",` +
		`"tags":{"d":0},"price":0.01,"either":{"long":3,"string":null},"other":{"city":"D","zips":[1,2]},"gone":"g"}`
	second = `{"id":1099511627776,"title":"t","amount":2.25,"level":"top","place":{"city":"B","zips":[7]},"raw":"\\xff",` +
		`"tags":{"a":1},"price":-1.25,"either":{"long":null,"string":"e"},"other":{"city":"D","zips":[1,2]},"gone":null}`
)

func testVersions(t *testing.T, r registered) {
	topic := r.create(1, nil)
	old := r.encoded(firstSchema, r.register(topic+"-value", firstSchema), "first")
	latest := r.encoded(secondSchema, r.register(topic+"-value", secondSchema), "second")
	WantText(t, r.query("SELECT count(title) FROM @", topic), `{"count":0}`)
	r.produce(r.client, topic, 0, latest, old, latest, old)
	WantText(t, r.query("SELECT * FROM @", topic), second, firstAsSecond, second, firstAsSecond)
	WantText(t, r.query("SELECT count(*) FROM @", topic), `{"count":4}`)

	// A subject of another name is found through the messages.
	type titled struct{ Title string }
	want := []titled{{"t"}, {"é"}, {"t"}, {"é"}}
	Want(t, r.Read[titled](r.avro(topic, kafka.Subject("other"))), want...)

	r.Harness = NewHarness(t, nil, subprocess.New())
	copied := r.create(1, nil)
	Must(t, r.Read[titled](r.avro(topic)).Write(t.Context(), r.avro(copied), dalang.Append))
	Want(t, r.Read[titled](r.avro(copied)), want...)
}

func testANewVersionWhileFollowing(t *testing.T, r registered) {
	in, out := r.create(1, nil), r.create(1, nil)
	old := r.encoded(firstSchema, r.register(in+"-value", firstSchema), "first")
	r.produce(r.client, in, 0, old)
	_, stop := r.follow(r.query("SELECT id, name, gone, place FROM @", in), out)
	defer stop()
	want := []string{`{"id":1,"name":"é","gone":"g","place":{"city":"A"}}`}
	r.await(out, want...)
	r.produce(r.client, in, 0, r.encoded(secondSchema, r.register(in+"-value", secondSchema), "second"))
	want = append(want, `{"id":1099511627776,"name":"t","gone":null,"place":{"city":"B","zips":[7]}}`)
	r.await(out, want...)
	r.produce(r.client, in, 0, old)
	r.await(out, append(want, `{"id":1,"name":"é","gone":"g","place":{"city":"A","zips":[1,2]}}`)...)
}

func testBadAvro(t *testing.T, r registered) {
	topic, bad := r.create(1, nil), t.TempDir()+"/bad.jsonl"
	WantError(t, ErrorOf(t, r.query("SELECT * FROM @", topic)), "no subject", topic+"-value")
	good := r.encoded(firstSchema, r.register(topic+"-value", firstSchema), "first")
	notText := strings.Replace(good, "é", "\xff\xff", 1)
	r.produce(r.client, topic, 0, good, "{}", good[:9], good+"x",
		"\x00\x00\x0f\x00\x00", "\x00\xff\xff\xff\xff", notText, good)
	WantError(t, ErrorOf(t, r.query("SELECT * FROM @", topic)), "offset 1", "does not start with a zero", "Rejects")
	WantText(t, r.Read[dalang.Record](r.avro(topic, kafka.Rejects(bad))).Select("id"), `{"id":1}`, `{"id":1}`)
	type reject struct{ Error, Text string }
	rejects := Collect(t, r.SQL("SELECT error, text FROM $1 ORDER BY line", bad).As[reject]())
	Is(t, len(rejects), 6)
	for i, cause := range []string{"a zero", "not Avro", "left over", "ID 983040", "ID 4294967295", "not UTF-8"} {
		WantParts(t, rejects[i].Error, cause)
	}
	Is(t, rejects[5].Text, `\x`+hex.EncodeToString([]byte(notText)))
}

func testReferences(t *testing.T, r registered) {
	const place = `{"type":"record","name":"Place","namespace":"geo","fields":[{"name":"city","type":"string"}]}`
	const person = `{"type":"record","name":"Person",
		"fields":[{"name":"home","type":%s},{"name":"work","type":"geo.Place"}]}`
	topic, places := r.create(1, nil), rand.Text()
	r.register(places, place)
	reference := sr.SchemaReference{Name: "geo.Place", Subject: places, Version: 1}
	id := r.register(topic+"-value", fmt.Sprintf(person, `"geo.Place"`), reference)
	r.produce(r.client, topic, 0, r.encoded(fmt.Sprintf(person, place), id, "referring"))
	const want = `{"home":{"city":"A"},"work":{"city":"B"}}`
	Must(t, r.query("SELECT * FROM @", topic).Write(t.Context(), r.avro(topic), dalang.Append))
	WantText(t, r.query("SELECT * FROM @", topic), want, want)
}

func testWritingOwnSchema(t *testing.T, r registered) {
	topic := r.create(1, nil)
	for _, query := range []string{
		"SELECT 1 AS id, NULL AS later, {'a': [1.5]} AS s",
		"SELECT 2 AS id",
		"SELECT 3 AS id, 'x' AS later, {'b': true} AS added",
	} {
		Must(t, r.SQL(query).Write(t.Context(), r.avro(topic, kafka.KeyBy("id")), dalang.Append))
	}
	Equal(t, r.decoded(topic), []string{
		`{"id": 1, "later": null, "s": {"a": ["1.5"]}}`,
		`{"id": 2, "later": null, "s": null}`,
		`{"id": 3, "later": "x", "s": null, "added": {"b": true}}`,
	})
	versions, err := r.schemas.SubjectVersions(t.Context(), topic+"-value")
	Must(t, err)
	Is(t, len(versions), 2)
	WantText(t, r.query("SELECT later FROM @", topic), `{"later":null}`, `{"later":null}`, `{"later":"x"}`)
}

func testWritingGivenSchema(t *testing.T, r registered) {
	const schema = `{"type":"record","name":"Event","fields":[
		{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},
		{"name":"key","type":{"type":"string","logicalType":"uuid"}},{"name":"small","type":"int","default":7},
		{"name":"price","default":null,
			"type":["null",{"type":"fixed","name":"Price","size":20,"logicalType":"decimal","precision":9,"scale":2}]},
		{"name":"levels","default":[],"type":{"type":"array","items":{"type":"enum","name":"Level","symbols":["low"]}}}]}`
	topic := r.create(1, nil)
	r.produce(r.client, topic, 0, r.encoded(schema, r.register(topic+"-value", schema), "times"))
	write := func(columns string) error {
		return r.query("SELECT "+columns+" FROM @ LIMIT 1", topic).Write(t.Context(), r.avro(topic), dalang.Append)
	}
	Must(t, write(`at, key AS "KEY"`))
	Must(t, write("at, key, 8::bigint AS small, -1.5 AS price, ['low'] AS levels"))
	const start = `{"at": "2026-03-01 12:00:00.005000+00:00", "key": "00000000-0000-0000-0000-000000000001", `
	const plain = start + `"small": 7, "price": null, "levels": []}`
	want := []string{plain, plain, start + `"small": 8, "price": "-1.50", "levels": ["low"]}`}
	for columns, cause := range map[string]string{
		"at":                                   `"key" has no default`,
		"at, NULL::uuid AS key":                "is NULL",
		"at + interval '1 us' AS at, key":      "finer than the schema's unit",
		"at, key, 5000000000 AS small":         "5000000000",
		"at, key, 1.234 AS price":              "1.234",
		"at, key, ['high'] AS levels":          "high",
		"at, key, ['low', NULL] AS levels":     "is NULL",
		"at, key, '2026-01-01'::date AS small": "but the schema has",
	} {
		WantError(t, write(columns), cause)
	}
	Equal(t, r.decoded(topic), want)
}

func TestARegistryWithALoginAndTLS(t *testing.T) {
	const password = "hidden word"
	registry := srfake.New(srfake.WithAuth("Basic " + base64.StdEncoding.EncodeToString([]byte("me:"+password))))
	defer registry.Close()
	server := httptest.NewUnstartedServer(registry.Handler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	Must(t, err)
	inFile := func(kind string, bytes []byte) string {
		return TempFile(t, "file.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: bytes})))
	}
	certificate, keyFile := inFile("CERTIFICATE", server.Certificate().Raw), inFile("PRIVATE KEY", key)

	c := clusterAt(t, fake(t).ListenAddrs())
	topic, one := c.create(1, nil), c.SQL("SELECT 1 AS n")
	write := func(options ...kafka.Option) error {
		return one.Write(t.Context(), c.topic(topic, append(options, kafka.Registry(server.URL))...), dalang.Append)
	}
	trust, own := kafka.RegistryAuthority(certificate), kafka.RegistryCertificate(certificate, keyFile)
	login := kafka.RegistryLogin("me", password)
	WantError(t, write(own, login), "unknown authority")
	WantError(t, write(trust, login), "the registry at "+server.URL)
	WantError(t, write(trust, own, kafka.RegistryLogin("me", "wrong")), "403 Forbidden")
	Must(t, write(trust, own, login))
	WantText(t, c.SQL(`SELECT * FROM kafka($1, registry => $2, registry_user => 'me', registry_password => $3,
		registry_authority => $4, registry_certificate => $4, registry_private_key => $5)`,
		c.url(topic), server.URL, password, certificate, keyFile), `{"n":1}`)
	Is(t, strings.Contains(fmt.Sprint(c.Report()), password), false)

	server.Close()
	Is(t, errors.Is(write(trust, own, login), format.ErrUnavailable), true)
	WantError(t, ErrorOf(t, c.strings(topic, kafka.Registry(server.URL))), "a registry is for rows")
	WantError(t, ErrorOf(t, c.Read[order](c.topic(topic, login))), "a registry is named like")
}
