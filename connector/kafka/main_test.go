package kafka_test

import (
	"crypto/rand"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/kafka"
	"github.com/dalang/dalang/internal/io/topics"
	. "github.com/dalang/dalang/internal/testing/harness"
)

func TestMain(m *testing.M) {
	dalang.Init()
	os.Exit(m.Run())
}

// A cluster is reached through a session, and through a client that has none of dalang's code.
type cluster struct {
	*Harness
	t       *testing.T
	brokers []string
	client  *kgo.Client
	admin   *kadm.Client
}

func clusterAt(t *testing.T, brokers []string) cluster {
	c := cluster{Harness: NewHarness(t, nil), t: t, brokers: brokers}
	c.client = c.connect()
	c.admin = kadm.NewClient(c.client)
	return c
}

func fake(t *testing.T, options ...kfake.Opt) *kfake.Cluster {
	server, err := kfake.NewCluster(options...)
	Must(t, err)
	t.Cleanup(server.Close)
	return server
}

func (c cluster) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.brokers...), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	Must(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

func (c cluster) create(partitions int32, configs map[string]*string) (topic string) {
	topic = "t" + rand.Text()
	_, err := c.admin.CreateTopic(c.t.Context(), partitions, 1, configs, topic)
	Must(c.t, err)
	Must(c.t, topics.Await(c.t.Context(), c.client, topic))
	return topic
}

func (c cluster) produce(client *kgo.Client, topic string, partition int32, values ...string) {
	for _, value := range values {
		Must(c.t, client.ProduceSync(c.t.Context(), &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)}).FirstErr())
	}
}

// begin leaves a transaction open.
func (c cluster) begin(topic string, values ...string) (end func(kgo.TransactionEndTry)) {
	client := c.connect(kgo.TransactionalID(rand.Text()))
	Must(c.t, client.BeginTransaction())
	c.produce(client, topic, 0, values...)
	return func(how kgo.TransactionEndTry) {
		Must(c.t, client.EndTransaction(c.t.Context(), how))
	}
}

func (c cluster) expire(topic string, partition int32, before int64) {
	offsets := kadm.Offsets{}
	offsets.AddOffset(topic, partition, before, -1)
	answers, err := c.admin.DeleteRecords(c.t.Context(), offsets)
	Must(c.t, err)
	Must(c.t, answers.Error())
}

func (c cluster) topic(name string, options ...kafka.Option) dalang.Location {
	return kafka.Topic(c.brokers, name, options...)
}

func (c cluster) strings(name string, options ...kafka.Option) dalang.Data[string] {
	return c.Read[string](c.topic(name, options...))
}
