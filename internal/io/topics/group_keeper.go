package topics

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A groupKeeper copies a named job's offsets to a consumer group, for the tools that watch its lag.
// Nothing depends on that, so it works beside the batches, and only tries again after a failure.
type groupKeeper struct {
	client       *kgo.Client
	group, topic string
	// unshown has the latest offsets until the group has them too.
	unshown atomic.Pointer[[]int64]
	closing chan struct{}
	working sync.WaitGroup
}

const groupInterval = time.Second

func keepGroup(client *kgo.Client, group, topic string) *groupKeeper {
	k := &groupKeeper{client: client, group: group, topic: topic, closing: make(chan struct{})}
	k.working.Go(func() {
		for {
			select {
			case <-time.After(groupInterval):
				k.flush()
			case <-k.closing:
				k.flush()
				return
			}
		}
	})
	return k
}

func (k *groupKeeper) show(offsets []int64) { k.unshown.Store(&offsets) }

func (k *groupKeeper) flush() {
	offsets := k.unshown.Load()
	if offsets == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	described, err := Describe(ctx, k.client, k.topic)
	var ranges []Range
	for partition, offset := range *offsets {
		ranges = append(ranges, Range{Topic: k.topic, ID: described.ID, Partition: int32(partition), End: offset})
	}
	if err == nil && Advance(ctx, k.client, k.group, ranges) == nil {
		k.unshown.CompareAndSwap(offsets, nil)
	}
}

func (k *groupKeeper) close() {
	close(k.closing)
	k.working.Wait()
}
