package topics

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/dalang/dalang/internal/io/avrorows"
)

// A Registry says how one of schemas is reached, by Confluent's REST API. Only the driver asks it.
type Registry struct {
	// URL may have several, with commas between them.
	URL            string
	User, Password string
	Identity
}

// Format prints the URL alone, since the rest may be secret.
func (r Registry) Format(f fmt.State, _ rune) { fmt.Fprint(f, r.URL) }

// Check does no I/O.
func (r Registry) Check() error {
	for address := range strings.SplitSeq(r.URL, ",") {
		parsed, err := url.Parse(address)
		if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" || parsed.User != nil {
			return errors.New("a registry is named like https://host:8081, and its login is given by options")
		}
		if parsed.Scheme == "http" && r.Identity != (Identity{}) {
			return errors.New("the registry has options for TLS, so its URL must start with https://")
		}
	}
	return nil
}

// A RegistryClient asks a registry for schemas of Avro.
type RegistryClient struct {
	registry  Registry
	client    *sr.Client
	transport *http.Transport
}

// Connect has asked nothing yet.
func (r Registry) Connect() (_ *RegistryClient, err error) {
	c := &RegistryClient{registry: r, transport: &http.Transport{Proxy: http.ProxyFromEnvironment}}
	identity, err := r.load()
	if err == nil {
		c.transport.TLSClientConfig, err = identity.config()
	}
	if err != nil {
		return nil, c.explain(err)
	}
	options := []sr.ClientOpt{
		sr.URLs(strings.Split(r.URL, ",")...), sr.UserAgent("dalang"),
		sr.HTTPClient(&http.Client{Transport: c.transport, Timeout: longestAbsence}),
	}
	if r.User+r.Password != "" {
		options = append(options, sr.BasicAuth(r.User, r.Password))
	}
	c.client, err = sr.NewClient(options...)
	return c, c.explain(err)
}

// Close frees its connections.
func (c *RegistryClient) Close() { c.transport.CloseIdleConnections() }

func (c *RegistryClient) explain(err error) error {
	if err == nil {
		return nil
	}
	explained := fmt.Errorf("the registry at %v: %w", c.registry, err)
	if answer, hasAnswered := errors.AsType[*sr.ResponseError](err); hasAnswered {
		status := answer.StatusCode
		explained = fmt.Errorf("the registry at %v answered %d %s: %.500s",
			c.registry, status, http.StatusText(status), err.Error())
		if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
			return unavailable(explained)
		}
		return explained
	}
	_, ofNetwork := errors.AsType[*net.OpError](err)
	if ofNetwork || errors.Is(err, io.EOF) || errors.Is(err, context.DeadlineExceeded) {
		return unavailable(explained)
	}
	return explained
}

// isMissing tells the registry's own word for a subject or an ID from the 404 of a wrong URL.
func isMissing(err error) bool {
	const noSubject, noVersion, noSchema = 40401, 40402, 40403
	answer, hasAnswered := errors.AsType[*sr.ResponseError](err)
	return hasAnswered && slices.Contains([]int{noSubject, noVersion, noSchema}, answer.ErrorCode)
}

// Versions returns those of a subject, the newest first, and at most so many. A subject that is missing has none.
func (c *RegistryClient) Versions(ctx context.Context, subject string, most int) (all []avrorows.Version, _ error) {
	numbers, err := c.client.SubjectVersions(ctx, subject)
	if isMissing(err) {
		return nil, nil
	}
	if err != nil {
		return nil, c.explain(err)
	}
	slices.Sort(numbers)
	for _, number := range slices.Backward(numbers[max(len(numbers)-most, 0):]) {
		stored, err := c.client.SchemaByVersion(ctx, subject, number)
		if err != nil {
			return nil, c.explain(err)
		}
		if stored.Type != sr.TypeAvro {
			return nil, c.explain(fmt.Errorf("the subject %q is of %v, and only Avro is supported", subject, stored.Type))
		}
		text, err := c.inline(ctx, stored.Schema)
		if err != nil {
			return nil, c.explain(err)
		}
		all = append(all, avrorows.Version{ID: stored.ID, Schema: text})
	}
	return all, nil
}

// ByID reports false if the registry has no schema of Avro with that one.
func (c *RegistryClient) ByID(ctx context.Context, id int) (_ avrorows.Version, exists bool, _ error) {
	if id != int(int32(id)) { // which a registry would call a bad request
		return avrorows.Version{}, false, nil
	}
	stored, err := c.client.SchemaByID(ctx, id)
	if isMissing(err) || err == nil && stored.Type != sr.TypeAvro {
		return avrorows.Version{}, false, nil
	}
	version := avrorows.Version{ID: id}
	if err == nil {
		version.Schema, err = c.inline(ctx, stored)
	}
	return version, err == nil, c.explain(err)
}

// inline returns the text of a schema, with the types that it takes from others defined in it.
func (c *RegistryClient) inline(ctx context.Context, schema sr.Schema) (string, error) {
	if len(schema.References) == 0 {
		return schema.Schema, nil
	}
	parsed, err := c.parse(ctx, schema, new(avro.SchemaCache), map[sr.SchemaReference]bool{})
	if err != nil {
		return "", err
	}
	return parsed.String(), nil
}

func (c *RegistryClient) parse(
	ctx context.Context, schema sr.Schema, defined *avro.SchemaCache, seen map[sr.SchemaReference]bool,
) (*avro.Schema, error) {
	for _, reference := range schema.References {
		if seen[reference] {
			continue
		}
		seen[reference] = true
		stored, err := c.client.SchemaByVersion(ctx, reference.Subject, reference.Version)
		if err != nil {
			return nil, err
		}
		if _, err := c.parse(ctx, stored.Schema, defined, seen); err != nil {
			return nil, err
		}
	}
	return defined.Parse(schema.Schema, avrorows.AnyName)
}

// Register returns the ID of a schema as a version of a subject. The registry refuses one that breaks its rule of
// compatibility.
func (c *RegistryClient) Register(ctx context.Context, subject, schema string) (int, error) {
	const anyID, nextVersion = -1, -1
	id, err := c.client.RegisterSchema(ctx, subject, sr.Schema{Schema: schema}, anyID, nextVersion)
	return id, c.explain(err)
}
