package topics

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang/internal/exec/format"
)

// A Journal is a compacted topic of one partition, with the position of one job and its state files. Both are written
// in the transaction of a batch's messages, which transaction.go makes. docs/kafka.md gives the layout.
//
// A file is cut into chunks, each under a key of its own. The position's entry has the offsets between which they lie,
// and compaction keeps offsets. So the entry is found from the topic's end, and a file without reading any other.
type Journal struct {
	Topic, TransactionID string
	// Upgrade, if set, makes a position of an entry of version 1.
	Upgrade func(entry []byte) (position []byte, _ error)
	// Limits has each topic that its transactions write, from before the first of them begins.
	Limits Limits

	ledger *Ledger
	job    string
	// stored is the latest entry that was read or committed, and next that of the open transaction.
	stored, next entry
	// cannotLook says that the brokers are too old to tell what hangs.
	cannotLook bool
	producer
}

const (
	entryVersion = 2
	entryKey     = "progress"
	// ChunkPrefix starts the key of each chunk.
	ChunkPrefix = "file/"
	chunkBytes  = 512 << 10
)

type entry struct {
	Version int    `json:"version"`
	Job     string `json:"job"`
	// A position is void once its target has been deleted, which TargetID shows.
	Target   string `json:"target,omitempty"`
	TargetID string `json:"targetId,omitempty"`
	// Outputs has every other topic that the job's transactions have written.
	Outputs []string `json:"outputs,omitempty"`
	// Producer is the ID that the brokers had given to the transactional one.
	Producer *int64 `json:"producer,omitempty"`
	// Position is empty after a reset.
	Position string                `json:"position,omitempty"`
	Files    map[string]storedFile `json:"files,omitempty"`
}

type storedFile struct {
	Chunks int   `json:"chunks"`
	Start  int64 `json:"start"`
	End    int64 `json:"end"`
}

func chunkKey(file string, number int) []byte { return fmt.Append(nil, ChunkPrefix, file, "/", number) }

func (j *Journal) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the topic of its state, %s: %w", j.Topic, err)
}

// create makes the topic, unless it exists.
func (j *Journal) create(ctx context.Context) error {
	client := j.ledger.client
	_, err := Describe(ctx, client, j.Topic)
	if errors.Is(err, ErrNoTopic) {
		// Days of changes would otherwise stay in the open segment, which is never compacted.
		configs := map[string]*string{
			"cleanup.policy": new("compact"), "segment.bytes": new("67108864"), "max.message.bytes": new("1048588"),
		}
		_, err = kadm.NewClient(client).CreateTopic(ctx, 1, -1, configs, j.Topic)
		if err == nil || errors.Is(err, kerr.TopicAlreadyExists) {
			err = Await(ctx, client, j.Topic)
		}
	}
	if err != nil {
		return markTransient(err)
	}
	if policy := Config(ctx, client, j.Topic, "cleanup.policy"); policy != "" && policy != "compact" {
		return fmt.Errorf("its cleanup.policy is %s, but must be compact", policy)
	}
	return nil
}

// committed returns the ranges of all that has been committed, or none if the topic is missing.
func (j *Journal) committed(ctx context.Context) ([]Range, error) {
	_, err := Describe(ctx, j.ledger.client, j.Topic)
	if errors.Is(err, ErrNoTopic) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	AwaitMarkers(ctx, j.ledger.client, j.TransactionID)
	return Ranges(ctx, j.ledger.client, j.Topic, Origin{})
}

// Each gives use all the committed records, in order. It fails if they are not those of a given position.
func (j *Journal) Each(ctx context.Context, position []byte, use func([]*kgo.Record) error) error {
	var last []byte
	noting := func(records []*kgo.Record) error {
		for _, r := range records {
			if string(r.Key) == entryKey {
				last = r.Value
			}
		}
		return use(records)
	}
	ranges, err := j.committed(ctx)
	for i := 0; i < len(ranges) && err == nil; i++ {
		err = ranges[i].Read(ctx, j.ledger.client, noting)
	}
	if err != nil {
		return j.explain(err)
	}
	found, err := j.decode(last)
	if err == nil && found.Position != string(position) {
		// Either the brokers do not show the last commit yet, or another copy has gone on. The position will tell.
		err = unavailable(errors.New("its records are not those of the position that was read"))
	}
	return j.explain(err)
}

// load reads the latest entry.
func (j *Journal) load(ctx context.Context) error {
	ranges, err := j.committed(ctx)
	var text []byte
	for i := 0; i < len(ranges) && err == nil && text == nil; i++ {
		text, err = j.lastEntry(ctx, ranges[i])
	}
	if err != nil {
		return err
	}
	j.stored, err = j.decode(text)
	if err != nil || j.stored.Target == "" {
		return err
	}
	target, err := Describe(ctx, j.ledger.client, j.stored.Target)
	if errors.Is(err, ErrNoTopic) || err == nil && target.ID.String() != j.stored.TargetID {
		j.stored.Position = ""
		return nil
	}
	return err
}

var errForeign = errors.New("it holds something other than the state of a job")

// lastEntry searches from the end, in steps that double. It gives nil if nothing was committed.
func (j *Journal) lastEntry(ctx context.Context, all Range) (text []byte, err error) {
	hasRecords := false
	part := all
	for length := int64(4); part.End > all.Start && text == nil && err == nil; length *= 2 {
		part.Start = max(part.End-length, all.Start)
		err = part.Read(ctx, j.ledger.client, func(records []*kgo.Record) error {
			for _, r := range records {
				hasRecords = true
				if string(r.Key) == entryKey {
					text = r.Value
				}
			}
			return nil
		})
		part.End = part.Start
	}
	if err == nil && text == nil && hasRecords {
		return nil, errForeign
	}
	return text, err
}

func (j *Journal) decode(text []byte) (e entry, _ error) {
	if text == nil {
		return e, nil
	}
	var versioned struct{ Version int }
	if json.Unmarshal(text, &versioned) != nil {
		return e, errForeign
	}
	switch {
	case versioned.Version == 1 && j.Upgrade != nil:
		position, err := j.Upgrade(text)
		return entry{Position: string(position)}, err
	case versioned.Version != entryVersion:
		return e, fmt.Errorf("it has format version %d, and this dalang reads version %d", versioned.Version, entryVersion)
	}
	err := json.Unmarshal(text, &e)
	return e, err
}

func (j *Journal) copyFile(ctx context.Context, name string, to io.Writer) error {
	described, err := Describe(ctx, j.ledger.client, j.Topic)
	if err != nil {
		return err
	}
	file, isStored := j.stored.Files[name]
	copied := 0
	chunks := Range{Topic: j.Topic, ID: described.ID, Start: file.Start, End: file.End}
	err = chunks.Read(ctx, j.ledger.client, func(records []*kgo.Record) error {
		for _, r := range records {
			if !slices.Equal(r.Key, chunkKey(name, copied)) {
				continue
			}
			copied++
			if _, err := to.Write(r.Value); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && (!isStored || copied < file.Chunks) {
		return errors.New("a part of the file is missing; has another copy of the job gone on?")
	}
	return err
}

// Record writes an advance in the transaction. That fails if another copy has taken over.
func (j *Journal) Record(ctx context.Context, advance *format.Advance) error {
	if _, err := j.Begin(ctx, advance, 0); err != nil {
		return err
	}
	return j.explain(markFenced(j.record(ctx, advance)))
}

func (j *Journal) record(ctx context.Context, advance *format.Advance) (err error) {
	j.next = entry{Version: entryVersion, Job: j.job, Target: j.ledger.target, Position: string(advance.To)}
	j.next.Outputs = slices.Concat(j.stored.Outputs, j.newTopics())
	j.next.Producer = new(j.holder.id)
	j.next.Files = map[string]storedFile{}
	if j.next.Target != "" {
		j.next.TargetID, err = j.targetID(ctx)
	}
	if err != nil {
		return err
	}
	var records []kgo.Record
	for _, name := range slices.Sorted(maps.Keys(j.stored.Files)) {
		if slices.Contains(advance.Kept, name) {
			j.next.Files[name] = j.stored.Files[name]
			continue
		}
		for number := range j.stored.Files[name].Chunks {
			records = append(records, kgo.Record{Topic: j.Topic, Key: chunkKey(name, number)}) // no value deletes it
		}
	}
	for _, file := range advance.Added {
		j.next.Files[file.Name], err = j.writeFile(ctx, file)
		if err != nil {
			return err
		}
	}
	return j.send(ctx, append(records, j.nextEntry()))
}

func (j *Journal) nextEntry() kgo.Record {
	text, _ := json.Marshal(j.next) // it is plain data
	return kgo.Record{Topic: j.Topic, Key: []byte(entryKey), Value: text}
}

// targetID is that of the stored position, if there is one. So a job never goes on in a topic that was made anew.
func (j *Journal) targetID(ctx context.Context) (string, error) {
	if j.stored.Position != "" {
		return j.stored.TargetID, nil
	}
	if err := Await(ctx, j.ledger.client, j.ledger.target); err != nil {
		return "", err
	}
	described, err := Describe(ctx, j.ledger.client, j.ledger.target)
	return described.ID.String(), err
}

// writeFile has one chunk in memory at a time.
func (j *Journal) writeFile(ctx context.Context, file format.StateFile) (stored storedFile, _ error) {
	content, err := os.Open(file.Path)
	if err != nil {
		return stored, err
	}
	defer content.Close()
	for {
		chunk, err := io.ReadAll(io.LimitReader(content, chunkBytes))
		if err != nil || len(chunk) == 0 {
			return stored, err
		}
		offset, err := j.sendOne(ctx, &kgo.Record{Topic: j.Topic, Key: chunkKey(file.Name, stored.Chunks), Value: chunk})
		if err != nil {
			return stored, err
		}
		if stored.Chunks == 0 {
			stored.Start = offset
		}
		stored.Chunks++
		stored.End = offset + 1
	}
}

// sendOne returns the record's offset.
func (j *Journal) sendOne(parent context.Context, r *kgo.Record) (int64, error) {
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	// The client never gives up a request that is on its way.
	settled := make(chan error, 1)
	j.client.Produce(ctx, r, func(_ *kgo.Record, err error) { settled <- err })
	select {
	case err := <-settled:
		return r.Offset, markTransient(err)
	case <-ctx.Done():
		return 0, ctx.Err()
	case <-time.After(longestAbsence):
		return 0, errNoAcknowledgment
	}
}
