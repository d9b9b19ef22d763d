package testkafka

import (
	"context"
	"net"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/dalang/dalang/internal/testing/testserver"
)

// A Registry is Apicurio's, which keeps its schemas in memory.
type Registry struct {
	*testserver.Process
	// URL is where it speaks Confluent's API.
	URL string
}

// StartRegistry runs one on loopback.
func StartRegistry() (*Registry, error) {
	p, err := testserver.Prepare("DALANG_TEST_JARS")
	if err != nil {
		return nil, err
	}
	r := &Registry{p, "http://" + p.Address + "/apis/ccompat/v6"}
	client, err := sr.NewClient(sr.URLs(r.URL))
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(p.Address) // Prepare has joined them
	java := p.Java(p.Home+"/apicurio/*", "-Dquarkus.http.host="+host, "-Dquarkus.http.port="+port,
		"io.quarkus.runner.GeneratedMain")
	return r, p.Start(java, func() error {
		_, err := client.Subjects(context.Background())
		return err
	})
}
