// Package topics reads ranges of Kafka's partitions, and produces messages in transactions.
//
// For named jobs, feed.go finds what is new, and ledger.go keeps their positions. registry.go asks for schemas.
package topics

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// A Cluster says how one is reached. It can be shipped.
type Cluster struct {
	Brokers []string
	TLS     bool
	Identity
	Mechanism, User, Password string
}

// Format prints the brokers alone, since the rest may be secret.
func (c Cluster) Format(f fmt.State, _ rune) { fmt.Fprint(f, strings.Join(c.Brokers, ",")) }

// A job waits with patience for a first answer, and longer for brokers that it has reached before.
const patience, longestAbsence = 5 * time.Second, 30 * time.Second

// Load reads the files, in the driver.
func (c Cluster) Load() (_ Cluster, err error) {
	c.Identity, err = c.load()
	return c, err
}

// Connect returns a client of a loaded cluster. It has asked nothing yet.
func (c Cluster) Connect(options ...kgo.Opt) (*kgo.Client, error) {
	options = append(options,
		kgo.SeedBrokers(c.Brokers...),
		kgo.ClientID("dalang"),
		kgo.DialTimeout(patience),
		kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(250*time.Millisecond),
	)
	if c.TLS {
		config, err := c.config()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	switch login := (scram.Auth{User: c.User, Pass: c.Password}); strings.ToUpper(c.Mechanism) {
	case "":
	case "PLAIN":
		options = append(options, kgo.SASL(plain.Auth{User: c.User, Pass: c.Password}.AsMechanism()))
	case "SCRAM-SHA-256":
		options = append(options, kgo.SASL(login.AsSha256Mechanism()))
	case "SCRAM-SHA-512":
		options = append(options, kgo.SASL(login.AsSha512Mechanism()))
	default:
		return nil, errors.New("the SASL mechanism must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
	}
	return kgo.NewClient(options...)
}

// reached has the ways in which this process has got an answer. A broker that hangs up is then one that restarts,
// and not one that wants other options.
var reached sync.Map

// Reach is Connect, but fails within seconds if no broker answers.
func (c Cluster) Reach(parent context.Context, options ...kgo.Opt) (*kgo.Client, error) {
	client, err := c.Connect(options...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(parent, patience*time.Duration(min(len(c.Brokers), 3)))
	defer cancel()
	err = client.Ping(ctx)
	way := fmt.Sprint(c, c.TLS, c.Mechanism)
	if err == nil {
		reached.Store(way, true)
		return client, nil
	}
	client.Close()
	if _, refused := errors.AsType[*kerr.Error](err); refused {
		return nil, fmt.Errorf("the brokers at %v refused the login: %w", c, err)
	}
	failed, _ := errors.AsType[*net.OpError](err)
	_, wasReached := reached.Load(way)
	if !wasReached && (failed == nil || failed.Op != "dial") {
		return nil, fmt.Errorf("no broker at %v answered; check the options for TLS and SASL: %s", c, err.Error())
	}
	return nil, unavailable(fmt.Errorf("no broker at %v can be reached: %s", c, err.Error()))
}

// ErrNoTopic is the error of Describe for one that is missing.
var ErrNoTopic = errors.New("there is no such topic")

// Describe returns the partitions of a topic, and their leaders.
func Describe(ctx context.Context, client *kgo.Client, topic string) (kadm.TopicDetail, error) {
	all, err := kadm.NewClient(client).Metadata(ctx, topic)
	if err == nil {
		err = all.Topics[topic].Err
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		err = ErrNoTopic
	}
	return all.Topics[topic], markTransient(err)
}

// Await waits until the brokers know of a topic that has just been created.
func Await(ctx context.Context, client *kgo.Client, topic string) error {
	return persist(ctx, func() error {
		_, err := Describe(ctx, client, topic)
		if errors.Is(err, ErrNoTopic) {
			return kerr.UnknownTopicOrPartition
		}
		return err
	})
}

// Config returns a key of a topic's, or nothing to one who may not ask.
func Config(ctx context.Context, client *kgo.Client, topic, key string) string {
	described, _ := kadm.NewClient(client).DescribeTopicConfigs(ctx, topic)
	for _, resource := range described {
		for _, c := range resource.Configs {
			if c.Key == key {
				return c.MaybeValue()
			}
		}
	}
	return ""
}
