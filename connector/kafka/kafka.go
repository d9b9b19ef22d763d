// Package kafka reads a range of a topic or follows one, and writes to one in a transaction.
// Importing it also lets a query call kafka('kafka://host:9092/topic', option => value).
package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/io/textrows"
	"github.com/dalang/dalang/internal/io/topics"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/plugin"
	"github.com/dalang/dalang/internal/system/storage"
)

// A Message is one record of a topic. A nil Value deletes its key from a compacted one.
// To write, a zero Time is now, and Partition and Offset are ignored: the key
// chooses the partition, as in Java's client.
type Message struct {
	Key, Value []byte
	Headers    []Header
	Time       time.Time
	Partition  int32
	Offset     int64
}

// A Header is one of a Message. Several may have one key.
type Header struct {
	Key   string
	Value []byte
}

// Topic is one of the cluster that has these brokers, each as host:port. It holds Messages; or strings, for
// the values alone; or other structs or Records, for values that are JSON objects, or Avro with a [Registry].
// Those two leave out nil values.
//
// A job reads the committed messages up to the ends that it finds when it starts.
// It writes in one transaction: with Append to a topic that exists, or with Create to a new one.
func Topic(brokers []string, topic string, options ...Option) format.Location {
	return format.Apply(location{cluster: topics.Cluster{Brokers: slices.Clone(brokers)}, topic: topic}, options)
}

// An Option settles how a topic is reached, read or written.
type Option func(*location)

// Since starts each partition at its first message of that time or later.
func Since(t time.Time) Option { return func(l *location) { l.origin.Since = t } }

// Group starts at a consumer group's offsets, where it has them, and moves them to the ends once the job's outputs
// are committed. A job that only looks at the topic, as through a Limit, leaves them where they are.
func Group(name string) Option { return func(l *location) { l.origin.Group = name } }

// Types gives the types of some columns of JSON values, as SQL does: "zip text, amount decimal(12,2)".
func Types(columns string) Option { return func(l *location) { l.json.Types = columns } }

// SampleAll takes the types of JSON values from all the messages at the outset, and not from the first.
func SampleAll() Option { return func(l *location) { l.json.SampleAll = true } }

// DateOrder says what "03/04/2025" is in JSON values: "dmy", "mdy" or "ymd".
func DateOrder(order string) Option { return func(l *location) { l.json.DateOrder = order } }

// Rejects has the messages that are no rows written to a URL, in the format of its ending, and not fail the job.
func Rejects(url string) Option { return func(l *location) { l.json.Rejects = url } }

// Registry says that the values of rows are Avro, in Confluent's wire format, with their schemas at a URL.
func Registry(url string) Option { return func(l *location) { l.registry.URL = url } }

// Subject names the one that has the schemas in the registry. The default is the topic's name and "-value".
func Subject(name string) Option { return func(l *location) { l.subject = name } }

// RegistryLogin logs in to the registry by HTTP's basic authentication.
func RegistryLogin(user, password string) Option {
	return allOf(registryUser(user), registryPassword(password))
}

// RegistryAuthority names a file of PEM with the certificates to trust for the registry, in place of the system's.
func RegistryAuthority(path string) Option { return func(l *location) { l.registry.Authority = path } }

// RegistryCertificate names the files of PEM with which the client identifies itself to the registry.
func RegistryCertificate(certificate, key string) Option {
	return allOf(registryCertificateFile(certificate), registryKeyFile(key))
}

// KeyBy writes the text of a column of rows as their key.
func KeyBy(column string) Option { return func(l *location) { l.keyColumn = column } }

// AtLeastOnce has every task write for itself, in no transaction. That is faster,
// but a failed job leaves its messages, and a retried task repeats them.
func AtLeastOnce() Option { return func(l *location) { l.parallel = true } }

// TLS encrypts the connections. authority names a file of PEM with the
// certificates to trust, or is empty for the system's.
func TLS(authority string) Option { return allOf(encrypted(), trusting(authority)) }

// Certificate names the files of PEM with which the client identifies itself over TLS.
func Certificate(certificate, key string) Option {
	return allOf(encrypted(), certificateFile(certificate), keyFile(key))
}

// SASL logs in by "PLAIN", "SCRAM-SHA-256" or "SCRAM-SHA-512".
func SASL(mechanism, user, password string) Option {
	return allOf(saslMechanism(mechanism), saslUser(user), saslPassword(password))
}

type location struct {
	format.Sealed
	cluster   topics.Cluster
	topic     string
	origin    topics.Origin
	json      textrows.Options
	registry  topics.Registry
	subject   string
	keyColumn string
	parallel  bool
	// whole says that rows have the columns of a Message, and not those of its value.
	whole bool
}

func init() {
	format.Register(plugin.Manifest{Name: "kafka", Noun: "a topic", Schemes: []string{scheme}}, optionsByName, locate)
}

const scheme = "kafka://"

func locate(url string, options ...Option) format.Location {
	rest, isURL := strings.CutPrefix(url, scheme)
	if !isURL || strings.ContainsAny(rest, "@?") {
		const advice = "a topic is named like kafka://host:9092,other:9092/topic, and a login is given by options"
		return format.Invalid{Err: errors.New(advice)}
	}
	brokers, topic, _ := strings.Cut(rest, "/")
	return Topic(strings.Split(brokers, ","), topic, options...)
}

func (l location) String() string { return fmt.Sprintf("kafka://%v/%s", l.cluster, l.topic) }

// Located implements topics.Locator.
func (l location) Located() (topics.Cluster, string) { return l.cluster, l.topic }

func (l location) check() error {
	if len(l.cluster.Brokers) == 0 || slices.Contains(l.cluster.Brokers, "") {
		return errors.New("a topic needs its brokers, each as host:port; there is no default")
	}
	if l.topic == "" {
		return errors.New("the topic has no name")
	}
	if l.cluster.Mechanism == "" && l.cluster.User+l.cluster.Password != "" {
		return errors.New("a user and a password need a SASL mechanism")
	}
	_, err := l.json.Check()
	return cmp.Or(err, l.checkRegistry())
}

var errRegistryForRows = errors.New("a registry is for rows, such as structs, and not for strings or whole messages")

func (l location) checkRegistry() error {
	switch {
	case l.registry == topics.Registry{} && l.subject == "":
		return nil
	case l.whole:
		return errRegistryForRows
	case l.json.Types+l.json.DateOrder != "":
		return errors.New("with a registry, the schema gives the types")
	}
	return l.registry.Check()
}

// explain names the topic.
func (l location) explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("topic %q: %w", l.topic, err)
}

var (
	ofMessages = codec.Of[Message]()
	ofStrings  = codec.Of[string]()
)

func (l location) ReadOp(t codec.Type) (plan.Op, error) {
	if err := l.check(); err != nil {
		return nil, err
	}
	if l.registry.URL != "" && (t == ofMessages || t == ofStrings) {
		return nil, errRegistryForRows
	}
	if t == ofMessages {
		return source{location: l, decoder: messages{}}, nil
	}
	if t == ofStrings {
		return source{location: l, decoder: values{}}, nil
	}
	return rowSource{source{location: l}}, format.CheckRows(t)
}

func (l location) WriteOp(t codec.Type, mode storage.Mode) (plan.Op, error) {
	s := sink{location: l, mode: mode}
	if err := l.check(); err != nil {
		return nil, err
	}
	if mode == storage.Overwrite {
		return nil, errors.New("a topic cannot be overwritten; use the mode append, or create for a new one")
	}
	if t != ofMessages && t != ofStrings {
		return rowSink{sink: s}, format.CheckRows(t)
	}
	if l.registry.URL != "" {
		return nil, errRegistryForRows
	}
	if l.keyColumn != "" {
		return nil, errors.New("key_by takes rows; to give a string a key, write a Message")
	}
	return s, nil
}
