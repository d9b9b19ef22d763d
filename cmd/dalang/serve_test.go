package main

import (
	"bufio"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestServeRefusesUnsafeCalls(t *testing.T) {
	t.Setenv(tokenVariable, "")
	t.Setenv(passwordVariable, "")
	clients := func(more ...string) []string {
		usual := []string{"--platforms", "local", "--sql-listen", "127.0.0.1:0", "--sql-password-file", file(t, "sesame")}
		return append(usual, more...)
	}
	for want, args := range map[string][]string{
		"give a token":     {"--listen", ":0"},
		"holds no token":   {"--token-file", file(t, "\n")},
		"tls-key":          {"--tls-cert", "x"},
		"--max-request is": {"--max-request", "0"},

		"needs a password":     {"--sql-listen", "127.0.0.1:0"},
		"needs --sql-listen":   {"--sql-folder", "."},
		"needs --tls-cert":     clients("--sql-listen", ":0"),
		"--sql-max-message is": clients("--sql-max-message", "lots"),
		"no such file":         clients("--sql-folder", "missing"),
		"give NAME=":           clients("--sql-folder", "public=."),
	} {
		check(t, 2, append([]string{"serve", "--listen", "127.0.0.1:0"}, args...), want)
	}
}

func TestServeOverTLSUntilASignal(t *testing.T) {
	// This server lends its certificate, and a client that trusts it.
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	key, _ := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	both := file(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}))+string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	t.Setenv(tokenVariable, "sesame")
	c := command(t, "serve", "--listen", "127.0.0.1:0", "--platforms", "local", "--tls-cert", both, "--tls-key", both)
	messages, err := c.StderrPipe()
	if err = errors.Join(err, c.Start()); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = c.Process.Kill() }()
	said, _ := bufio.NewReader(messages).ReadString('\n')
	_, address, _ := strings.Cut(strings.TrimSpace(said), "serving local at https://")
	for user, want := range map[string]int{"": http.StatusUnauthorized, "ann:sesame@": http.StatusOK} {
		response, err := lender.Client().Get("https://" + user + address + "/v1/jobs")
		if err != nil || response.StatusCode != want {
			t.Fatal(said, response, err)
		}
		response.Body.Close()
	}
	_ = c.Process.Signal(syscall.SIGTERM)
	if rest, _ := io.ReadAll(messages); c.Wait() != nil {
		t.Errorf("%v: %s", c.ProcessState, rest)
	}
}

func TestThePasswordOfSQLClientsOpensTheirPortAlone(t *testing.T) {
	t.Setenv(tokenVariable, "sesame")
	t.Setenv(passwordVariable, "second")
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/a.csv", []byte("n\n42\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	c := command(t, "serve", "--listen", "127.0.0.1:0", "--platforms", "local",
		"--sql-listen", "127.0.0.1:0", "--sql-folder", "files="+dir)
	messages, err := c.StderrPipe()
	if err = errors.Join(err, c.Start()); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = c.Process.Kill() }()
	lines := bufio.NewReader(messages)
	nextAddress := func() string {
		said, _ := lines.ReadString('\n')
		_, address, _ := strings.Cut(strings.TrimSpace(said), "://")
		return address
	}
	ofClients, ofPlans := nextAddress(), nextAddress()
	for password, want := range map[string]int{"second": http.StatusUnauthorized, "sesame": http.StatusOK} {
		conn, err := pgx.Connect(t.Context(), "postgres://ann:"+password+"@"+ofClients+"/dalang")
		var n int
		if err == nil {
			err = conn.QueryRow(t.Context(), "SELECT n FROM files.a").Scan(&n)
		}
		if n != 42 {
			t.Fatal(n, err)
		}
		response, err := http.Get("http://ann:" + password + "@" + ofPlans + "/v1/jobs")
		if err != nil || response.StatusCode != want {
			t.Fatal(response, err)
		}
		response.Body.Close()
	}
	// The connections that are still open must not keep it from ending.
	_ = c.Process.Signal(syscall.SIGTERM)
	if rest, _ := io.ReadAll(lines); c.Wait() != nil {
		t.Errorf("%v: %s", c.ProcessState, rest)
	}
}

func TestSubmitTakesPlans(t *testing.T) {
	dir := t.TempDir()
	plan := func(text string) string {
		if err := os.WriteFile(dir+"/plan.json", []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		return dir + "/plan.json"
	}
	submit := []string{"submit", "--platforms", "local"}
	ours := plan("\ufeff" + `{"operators": [{"op": "sql", "sql": "SELECT 'é' AS e"},` + "\r\n" + `{"op": "collect", "inputs": [0]}]}`)
	check(t, 0, append(submit, ours), `out: {"output":0,"elements":[{"e":"é"}]}`)
	check(t, 0, append(submit, "--explain", ours), "Collect", "!elements")
	check(t, 1, append(submit, plan("{\n\n]")), "plan.json: the plan is not JSON: line 3")
	check(t, 0, append(submit, plan(fmt.Sprintf(`{"context": {}, "operators": [{"operatorName": "textFileInput", "data": {"filename": %q}}]}`, file(t, "a\n")))), `["a"]`)
	// A preference for a database that is no platform goes unheeded.
	const prefers = `{"context": {}, "operators": [
		{"operatorName": "textFileInput", "executionPlatform": "jdbc", "data": {"filename": %q}}]}`
	check(t, 0, append(submit, "--db", "shop=sqlite:"+file(t, ""), plan(fmt.Sprintf(prefers, file(t, "a\n")))), `["a"]`)
}
