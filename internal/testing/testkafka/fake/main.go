// Fake runs stand-ins for Kafka and a schema registry, for Python's tests.
// It prints their addresses, and ends when its input is closed.
package main

import (
	"fmt"
	"io"
	"os"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

func main() {
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.DefaultNumPartitions(1))
	defer cluster.Close()
	registry := srfake.New()
	defer registry.Close()
	fmt.Println(cluster.ListenAddrs()[0], registry.URL())
	_, _ = io.Copy(io.Discard, os.Stdin)
}
