package testdb

import (
	"io"
	"net"
	"sync"
	"testing"
)

// Relay returns an address that leads to a server until the test ends. What a client sends goes through filter.
func Relay(t *testing.T, address string, filter func(sent io.Reader) io.Reader) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var relays sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		relays.Wait()
	})
	relays.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", address)
			if err != nil {
				t.Error(err)
				return
			}
			relay := func(to net.Conn, from io.Reader) {
				_, _ = io.Copy(to, from)
				_, _ = client.Close(), server.Close()
			}
			relays.Go(func() { relay(server, filter(client)) })
			relays.Go(func() { relay(client, server) })
		}
	})
	return listener.Addr().String()
}
