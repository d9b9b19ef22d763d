package worker

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"sync"
	"time"
)

// A Key is what the driver and its workers each prove to hold, in TLS. It lasts as long as one run of an engine.
type Key [ed25519.SeedSize]byte

// NewKey returns a random one.
func NewKey() (k Key) {
	_, _ = rand.Read(k[:]) // never fails
	return k
}

// TLSConfig serves both ends. Each accepts only a peer that has the same key.
func (k Key) TLSConfig() (*tls.Config, error) {
	key := ed25519.NewKeyFromSeed(k[:])
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		MinVersion:   tls.VersionTLS13, ClientAuth: tls.RequireAnyClientCert,
		InsecureSkipVerify: true, // the key is pinned below, so names and authorities play no part
		VerifyConnection: func(state tls.ConnectionState) error {
			if !key.Public().(ed25519.PublicKey).Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("the peer does not belong to this session")
			}
			return nil
		},
	}, err
}

// An Address leads a worker to one handler in the driver. It holds the Key, so no engine may see it.
type Address struct {
	HostPort string
	Key      Key
	ID       int64
}

// transports holds a worker's connections, by Key.
var transports sync.Map

func (k Key) transport() (*http.Transport, error) {
	const dialTimeout = 10 * time.Second
	transport, known := transports.Load(k)
	if !known {
		config, err := k.TLSConfig()
		if err != nil {
			return nil, err
		}
		dialer := &net.Dialer{Timeout: dialTimeout}
		made := &http.Transport{TLSClientConfig: config, DialContext: dialer.DialContext}
		transport, _ = transports.LoadOrStore(k, made)
	}
	return transport.(*http.Transport), nil
}

// Call runs in a worker. It sends body to the handler, and gives read the answer. Either may be nil.
func (a Address) Call(ctx context.Context, partition int, body io.Reader, read func(io.Reader) error) error {
	transport, err := a.Key.transport()
	if err != nil {
		return err
	}
	url := fmt.Sprintf("https://%s/%d/%d", a.HostPort, a.ID, partition)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, body)
	if err != nil {
		return err
	}
	response, err := transport.RoundTrip(request)
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		const text = "a worker cannot reach the driver at %s; " +
			"set dalang.driver.host, and if need be the platform's driver.port, to where it can: %w"
		return fmt.Errorf(text, a.HostPort, err)
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(response.Body)
		return errors.New(string(bytes.TrimSpace(reason)))
	}
	if read != nil {
		if err := read(response.Body); err != nil {
			return err
		}
	}
	_, err = io.Copy(io.Discard, response.Body) // which frees the connection for the next call
	return err
}

// Handlers is the Reporter of a fragment whose driver serves these.
type Handlers struct {
	// Readings calls Fragment.Record. Lines calls Fragment.Print, and answers with its result as JSON.
	Readings, Lines Address
	// Checks calls Fragment.Check, and Questions calls Answer.
	Checks, Questions Address
}

// Report implements Reporter.
func (h Handlers) Report(partition int, payload []byte) error {
	return h.Readings.Call(context.Background(), partition, bytes.NewReader(payload), nil)
}

// RequestCheck implements Reporter.
func (h Handlers) RequestCheck(ctx context.Context, payload []byte) error {
	return h.Checks.Call(ctx, 0, bytes.NewReader(payload), nil)
}

// Consult implements Reporter.
func (h Handlers) Consult(ctx context.Context, payload []byte) (answer []byte, _ error) {
	err := h.Questions.Call(ctx, 0, bytes.NewReader(payload), func(in io.Reader) (err error) {
		answer, err = io.ReadAll(in)
		return err
	})
	return answer, err
}

// Print implements Reporter.
func (h Handlers) Print(ctx context.Context, payload []byte) (more bool, _ error) {
	err := h.Lines.Call(ctx, 0, bytes.NewReader(payload), func(answer io.Reader) error {
		return json.NewDecoder(answer).Decode(&more)
	})
	return more, err
}
