package kafka

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang/internal/data/codec"
	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/exec/step"
	"github.com/dalang/dalang/internal/io/textrows"
	"github.com/dalang/dalang/internal/plan"
	"github.com/dalang/dalang/internal/system/storage"
)

// openRejects returns the sink of bad messages, or nil. It is JSON Lines unless its ending shows another format.
func (l location) openRejects(ctx context.Context, job *step.Job) (format.Sink, error) {
	if strings.HasPrefix(l.json.Rejects, scheme) {
		return l.deadLetters()
	}
	return textrows.RejectsAt(ctx, job, l.json.Rejects, nil, func(url string) format.Location {
		connector, err := format.ConnectorNamed("jsonl")
		if err != nil {
			return format.Invalid{Err: fmt.Errorf("for the rejects, %w", err)}
		}
		located, err := connector.Locate(url, nil)
		if err != nil {
			return format.Invalid{Err: err}
		}
		return located
	})
}

// deadLetters returns a topic of rejects. It has the source's login, if it has its brokers.
func (l location) deadLetters() (format.Sink, error) {
	located := locate(l.json.Rejects)
	topic, isValid := located.(location)
	if !isValid {
		return nil, fmt.Errorf("for the rejects, %w", located.(format.Invalid).Err)
	}
	if topic.String() == l.String() {
		return nil, errors.New("the rejects would be read again; put them in another topic")
	}
	if slices.Equal(topic.cluster.Brokers, l.cluster.Brokers) {
		topic.cluster = l.cluster
	}
	return appendedTopic{topic}, nil
}

// An appendedTopic is added to, where a file of rejects is replaced.
type appendedTopic struct{ location }

func (a appendedTopic) WriteOp(t codec.Type, _ storage.Mode) (plan.Op, error) {
	return a.location.WriteOp(t, storage.Append)
}

// describeRejects returns the format.RejectColumns of some records. A partition stands for the file, and an offset
// for the line.
func describeRejects(records []*kgo.Record, faults []fault) []table.Vector {
	columns := make([]table.Vector, len(format.RejectColumns))
	for i, c := range format.RejectColumns {
		columns[i] = table.NullVector(c.Type, len(records))
	}
	for _, f := range faults {
		r := records[f.row]
		problem := strings.ToValidUTF8(f.err.Error(), "\ufffd")
		for i, value := range []any{fmt.Sprint(r.Topic, "/", r.Partition), r.Offset, f.column, problem, spell(r.Value)} {
			table.Setter(&columns[i], format.RejectColumns[i].Type)(f.row, value)
			columns[i].Nulls[f.row] = false
		}
	}
	return columns
}

// spell returns a value as text from which its bytes can be had again: itself, or else \x and hex digits.
func spell(value []byte) string {
	const hexMark = `\x`
	if utf8.Valid(value) && !bytes.ContainsRune(value, 0) && !bytes.HasPrefix(value, []byte(hexMark)) {
		return string(value)
	}
	return hexMark + hex.EncodeToString(value)
}
