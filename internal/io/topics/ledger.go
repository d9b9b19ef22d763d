package topics

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang/internal/exec/format"
)

// A Ledger implements format.Ledger for a topic. Each job has a Journal of its own. In a shared one, a job that was
// killed within a transaction would hide the later positions of all others until that has timed out.
type Ledger struct {
	// Known is where sinks keep what need not be found out for each batch.
	Known sync.Map

	cluster  Cluster
	client   *kgo.Client
	target   string
	journals map[string]*Journal
}

// OpenLedger reaches the brokers. Without a target it has only the journals that are given to Keep.
func OpenLedger(ctx context.Context, c Cluster, target string) (_ *Ledger, err error) {
	l := &Ledger{target: target, journals: map[string]*Journal{}}
	l.cluster, err = c.Load()
	if err != nil {
		return nil, err
	}
	l.client, err = l.cluster.Reach(ctx)
	if err != nil {
		return nil, err
	}
	return l, nil
}

// Client is for questions to the brokers.
func (l *Ledger) Client() *kgo.Client { return l.client }

// Keep has the ledger use a given journal for a job.
func (l *Ledger) Keep(job string, j *Journal) {
	j.ledger, j.job = l, job
	l.journals[job] = j
}

// A topic's name has at most 249 letters.
const mostNameLetters = 100

func (l *Ledger) journalPrefix() string {
	return fmt.Sprintf("%sposition-%.*s-", IDPrefix, mostNameLetters, l.target)
}

// Journal returns that of a job. A hash tells apart the names that were cut, or that differ only in where they join.
func (l *Ledger) Journal(job string) *Journal {
	if l.journals[job] == nil {
		hash := sha256.Sum256([]byte(l.target + "/" + job))
		name := fmt.Sprintf("%s%.*s-%x", l.journalPrefix(), mostNameLetters, job, hash[:6])
		l.Keep(job, &Journal{Topic: name, TransactionID: name})
	}
	return l.journals[job]
}

// Jobs implements format.Ledger.
func (l *Ledger) Jobs(ctx context.Context) (jobs []string, _ error) {
	all, err := kadm.NewClient(l.client).ListTopics(ctx)
	if err != nil {
		return nil, markTransient(err)
	}
	for name := range all {
		if !strings.HasPrefix(name, l.journalPrefix()) {
			continue
		}
		j := &Journal{Topic: name, TransactionID: name, ledger: l}
		if err := j.load(ctx); err != nil {
			return nil, j.explain(err)
		}
		if j.stored.Position != "" && j.stored.Target == l.target {
			jobs = append(jobs, j.stored.Job)
		}
	}
	slices.Sort(jobs)
	return jobs, nil
}

// Position implements format.Ledger.
func (l *Ledger) Position(ctx context.Context, job string) ([]byte, error) {
	j := l.Journal(job)
	if err := j.load(ctx); err != nil || j.stored.Position == "" {
		return nil, j.explain(err)
	}
	return []byte(j.stored.Position), nil
}

// CopyState implements format.Ledger.
func (l *Ledger) CopyState(ctx context.Context, job, file string, to io.Writer) error {
	j := l.Journal(job)
	return j.explain(j.copyFile(ctx, file, to))
}

// Commit implements format.Ledger.
func (l *Ledger) Commit(ctx context.Context, advance *format.Advance) error {
	j := l.Journal(advance.Job)
	defer j.Abort()
	if err := j.Record(ctx, advance); err != nil {
		return err
	}
	return j.End(ctx)
}

// Close implements format.Ledger.
func (l *Ledger) Close() {
	for _, j := range l.journals {
		j.Abort()
		j.release()
	}
	l.client.Close()
}

// A Sharer is the Host of a batch that ends the transaction itself. All its outputs to that cluster join it.
type Sharer interface {
	Shared() (*Ledger, *format.Advance)
}

// ClusterID is equal for two clients of one cluster, whichever brokers they were given.
func ClusterID(ctx context.Context, client *kgo.Client) (string, error) {
	described, err := kadm.NewClient(client).BrokerMetadata(ctx)
	return described.Cluster, markTransient(err)
}

// A Locator is a source that is a topic.
type Locator interface {
	// Located returns its cluster, which is not loaded yet.
	Located() (c Cluster, topic string)
}
