package topics

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
)

// An Identity says whom a client trusts over TLS, and who it is. Each may be empty.
// They name files of PEM until load has replaced each by its text.
type Identity struct{ Authority, Certificate, Key string }

func (i Identity) load() (Identity, error) {
	for _, file := range []*string{&i.Authority, &i.Certificate, &i.Key} {
		if *file == "" {
			continue
		}
		text, err := os.ReadFile(*file)
		if err != nil {
			return i, err
		}
		if !strings.Contains(string(text), "-----BEGIN ") {
			return i, fmt.Errorf("%s is not PEM; keytool and openssl convert Java's key stores", *file)
		}
		*file = string(text)
	}
	return i, nil
}

func (i Identity) config() (*tls.Config, error) {
	config := new(tls.Config)
	if i.Authority != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(i.Authority)) {
			return nil, errors.New("the file of the authority has no certificate")
		}
	}
	if i.Certificate != "" {
		own, err := tls.X509KeyPair([]byte(i.Certificate), []byte(i.Key))
		if err != nil {
			return nil, fmt.Errorf("the client's certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{own}
	}
	return config, nil
}
