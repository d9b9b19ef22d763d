package pgwire

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// SCRAM (RFC 5802) has each side prove that it knows the password, which never travels:
//
//	client  n,,n=,r=NONCE              a header about channel binding, and its half of a nonce
//	server  r=NONCE2,s=SALT,i=4096     the whole nonce, and how to make keys of the password
//	client  c=HEADER,r=NONCE2,p=PROOF  its key, XORed with a signature of all the above
//	server  v=SIGNATURE
//
// With channel binding, HEADER also has a hash of the server's certificate. A proof is then of no use to whoever sits
// in between with another certificate.

const plainMechanism, boundMechanism = "SCRAM-SHA-256", "SCRAM-SHA-256-PLUS"

// scramIterations is PostgreSQL's. More would protect only keys that are stored, and these are not.
const scramIterations = 4096

// A verifier has the keys of each password. They share a salt, so a client need not say which one it has.
type verifier struct {
	salt []byte
	keys []scramKeys
}

type scramKeys struct{ stored, server []byte }

func sign(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func newVerifier(passwords []string) (*verifier, error) {
	if len(passwords) == 0 || slices.Contains(passwords, "") {
		return nil, errors.New("SQL clients need a password")
	}
	v := &verifier{salt: []byte(rand.Text())}
	for _, password := range passwords {
		// Clients differ in whether they normalize a password that is not ASCII.
		for _, spelling := range slices.Compact([]string{password, norm.NFKC.String(password)}) {
			salted, err := pbkdf2.Key(sha256.New, spelling, v.salt, scramIterations, sha256.Size)
			if err != nil {
				return nil, err
			}
			stored := sha256.Sum256(sign(salted, "Client Key"))
			v.keys = append(v.keys, scramKeys{stored[:], sign(salted, "Server Key")})
		}
	}
	return v, nil
}

// An exchange is one login.
type exchange struct {
	*verifier
	// binding is the hash of the certificate, or nil without TLS.
	binding []byte

	// wanted is how the client's last message must start, and said has the first two.
	wanted, said string
}

var errMalformedSCRAM = errorf(protocolViolation, "this is no message of SCRAM")

func (e *exchange) mechanisms() []string {
	if e.binding == nil {
		return []string{plainMechanism}
	}
	return []string{boundMechanism, plainMechanism}
}

// challenge answers the client's first message.
func (e *exchange) challenge(mechanism, first string) (string, error) {
	flag, bare, _ := strings.Cut(first, ",,")
	header := []byte(flag + ",,")
	switch {
	case mechanism == boundMechanism && e.binding != nil && flag == "p=tls-server-end-point":
		header = append(header, e.binding...)
	case mechanism == plainMechanism && flag == "y" && e.binding != nil:
		return "", errorf(invalidAuthorization, "the client was told that the server has no channel binding, but it has")
	case mechanism != plainMechanism || flag != "n" && flag != "y":
		return "", errMalformedSCRAM
	}
	fields := strings.Split(bare, ",")
	if len(fields) < 2 || !strings.HasPrefix(fields[0], "n=") || !strings.HasPrefix(fields[1], "r=") {
		return "", errMalformedSCRAM
	}
	nonce := fields[1] + rand.Text()
	answer := fmt.Sprintf("%s,s=%s,i=%d", nonce, base64.StdEncoding.EncodeToString(e.salt), scramIterations)
	e.wanted = "c=" + base64.StdEncoding.EncodeToString(header) + "," + nonce
	e.said = bare + "," + answer
	return answer, nil
}

// verify answers the client's last message, if that proves a password.
func (e *exchange) verify(last string) (answer string, isProven bool) {
	encoded, isExpected := strings.CutPrefix(last, e.wanted+",p=")
	proof, err := base64.StdEncoding.DecodeString(encoded)
	if !isExpected || err != nil || len(proof) != sha256.Size {
		return "", false
	}
	transcript := e.said + "," + e.wanted
	for _, keys := range e.keys {
		clientKey := make([]byte, sha256.Size)
		subtle.XORBytes(clientKey, proof, sign(keys.stored, transcript))
		stored := sha256.Sum256(clientKey)
		if hmac.Equal(stored[:], keys.stored) {
			return "v=" + base64.StdEncoding.EncodeToString(sign(keys.server, transcript)), true
		}
	}
	return "", false
}

// bindingOf hashes a certificate as its signature does, but with at least SHA-256 (RFC 5929).
// It is nil for one whose signature has no hash.
func bindingOf(certificate *tls.Certificate) []byte {
	leaf, err := x509.ParseCertificate(certificate.Certificate[0])
	if err != nil || leaf.SignatureAlgorithm == x509.PureEd25519 {
		return nil
	}
	hash := sha256.New()
	switch algorithm := leaf.SignatureAlgorithm.String(); {
	case strings.Contains(algorithm, "SHA384"):
		hash = sha512.New384()
	case strings.Contains(algorithm, "SHA512"):
		hash = sha512.New()
	}
	hash.Write(leaf.Raw)
	return hash.Sum(nil)
}
