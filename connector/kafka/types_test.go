package kafka_test

import (
	"testing"

	"github.com/dalang/dalang"
	"github.com/dalang/dalang/connector/kafka"
	. "github.com/dalang/dalang/internal/testing/harness"
)

func TestRowsOfTimesUUIDsAndJSON(t *testing.T) {
	c := clusterAt(t, fake(t).ListenAddrs())
	name := c.create(1, nil)
	rows := c.SQL(`SELECT '0a1b2c3d-0000-4000-8000-00000000abcd'::uuid AS id, '9:30'::time AS clock,
		'1 mon -2 days'::interval AS period, '{"a": [1]}'::json AS doc,
		'2024-01-02 03:04:05.123456789'::timestamp_ns AS at, 'infinity'::date AS until`)
	Must(t, rows.Write(t.Context(), kafka.Topic(c.brokers, name, kafka.KeyBy("id")), dalang.Append))
	typed := kafka.Topic(c.brokers, name, kafka.Types("id uuid, clock time, period interval, doc json, until date"))
	WantText(t, c.Read[dalang.Record](typed).Select("clock + period AS later", "doc -> 'a' AS a", "at", "until"),
		`{"later":"09:30:00","a":"[1]","at":"2024-01-02T03:04:05.123456789Z","until":"infinity"}`)
}
