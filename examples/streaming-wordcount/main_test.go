package main

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dalang/dalang/connector/kafka"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/testkafka"
)

const asMain = "DALANG_TEST_AS_MAIN"

var kills = flag.Int("kills", 8, "how often the follower is killed")

func TestMain(m *testing.M) {
	if os.Getenv(asMain) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestCountsSurviveKills(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a JVM")
	}
	broker, err := testkafka.Start()
	Must(t, err)
	defer broker.Stop()
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.Address))
	Must(t, err)
	defer client.Close()
	_, err = kadm.NewClient(client).CreateTopics(t.Context(), 3, 1, nil, "lines", "counts")
	Must(t, err)

	want := map[string]int{}
	// feed keeps the follower busy, so that a kill finds it within a batch.
	feed := func(lasting time.Duration) {
		for end := time.Now().Add(lasting); time.Now().Before(end); {
			a, b := fmt.Sprint("w", rand.IntN(10)), fmt.Sprint("w", rand.IntN(500))
			want[a]++
			want[b]++
			Must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "lines", Key: []byte(b), Value: []byte(a + " " + strings.ToUpper(b))}).FirstErr())
		}
	}
	h := NewHarness(t, nil)
	written := func() []kafka.Message {
		return Collect(t, h.Read[kafka.Message](kafka.Topic([]string{broker.Address}, "counts")))
	}
	start := func() *exec.Cmd {
		follower := exec.CommandContext(t.Context(), os.Args[0], "-brokers", broker.Address, "lines", "counts")
		follower.Env, follower.Stderr = append(os.Environ(), asMain+"=1"), os.Stderr
		Must(t, follower.Start())
		return follower
	}
	isCommitting := func() bool {
		const id = "dalang-wordcount-counts"
		described, _ := kadm.NewClient(client).DescribeTransactions(t.Context(), id)
		return described[id].State == "PrepareCommit"
	}
	deadline := time.Now().Add(5 * time.Minute)
	for kill := range *kills {
		follower := start()
		// Some are killed while they start, and the others once they are at work.
		for before := len(written()); kill%4 != 3 && len(written()) == before && time.Now().Before(deadline); {
			feed(100 * time.Millisecond)
		}
		if kill%4 == 0 && kill > 0 {
			// A broker that dies between its decision and the markers often loses those.
			for end := time.Now().Add(3 * time.Second); !isCommitting() && time.Now().Before(end); {
				feed(time.Millisecond)
			}
			Must(t, broker.Restart())
		}
		feed(rand.N(200 * time.Millisecond))
		_ = follower.Process.Kill()
		_ = follower.Wait()
	}
	follower := start()
	var all []kafka.Message
	for got := map[string]int{}; !maps.Equal(got, want); time.Sleep(100 * time.Millisecond) {
		if all = written(); time.Now().After(deadline) {
			t.Fatalf("got  %v\nwant %v", got, want)
		}
		for _, m := range all {
			got[string(m.Key)], _ = strconv.Atoi(string(m.Value))
		}
	}
	Must(t, follower.Process.Signal(os.Interrupt))
	Must(t, follower.Wait())

	printed, err := broker.Tool("org.apache.kafka.tools.consumer.ConsoleConsumer", "--bootstrap-server", broker.Address, "--topic", "counts", "--from-beginning",
		"--isolation-level", "read_committed", "--max-messages", strconv.Itoa(len(all)), "--timeout-ms", "60000", "--formatter-property", "print.key=true").Output()
	Must(t, err)
	got := map[string]int{}
	for line := range strings.Lines(string(printed)) {
		word, text, _ := strings.Cut(strings.TrimSpace(line), "\t")
		n, _ := strconv.Atoi(text)
		if n <= got[word] {
			t.Errorf("%q follows a count of %d", line, got[word])
		}
		got[word] = n
	}
	Is(t, maps.Equal(got, want), true)
}
