package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/dalang/dalang/internal/bucket"
	"github.com/dalang/dalang/internal/storage"
)

type object = map[string]any

// A restCatalog speaks Iceberg's REST protocol.
type restCatalog struct {
	access     bucket.Access
	http       *http.Client
	tokens     oauth2.TokenSource
	properties map[string]string
	// base is the URL up to and with any prefix.
	base string
	id   identifier
}

func connectREST(ctx context.Context, own map[string]string, id identifier) (*restCatalog, error) {
	settings := storage.SettingsOf(ctx)
	c := &restCatalog{access: bucket.Access{Attempts: settings.Attempts, Timeout: settings.Timeout}, properties: own, id: id}
	if err := bucket.CheckEndpoint(own["uri"]); err != nil {
		return nil, err
	}
	c.http, c.base = c.access.HTTP(), strings.TrimSuffix(own["uri"], "/")+"/v1"
	// A commit must not meet a connection that the server has closed, which would leave its outcome unknown.
	c.http.Transport.(*http.Transport).DisableKeepAlives = true
	if token := own["token"]; token != "" {
		c.tokens = oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})
	} else if credential := own["credential"]; credential != "" {
		login := clientcredentials.Config{TokenURL: cmp.Or(own["oauth2-server-uri"], c.base+"/oauth/tokens"), Scopes: []string{cmp.Or(own["scope"], "catalog")}, AuthStyle: oauth2.AuthStyleInParams}
		if client, secret, hasID := strings.Cut(credential, ":"); hasID {
			login.ClientID, login.ClientSecret = client, secret
		} else {
			login.ClientSecret = credential
		}
		c.tokens = login.TokenSource(context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, c.http))
	}
	var config struct{ Defaults, Overrides map[string]string }
	query := ""
	if own["warehouse"] != "" {
		query = "?warehouse=" + url.QueryEscape(own["warehouse"])
	}
	if err := c.ask(ctx, http.MethodGet, "/config"+query, nil, &config); err != nil {
		return nil, errors.New(err.Error()) // a 404 here is no missing table
	}
	c.properties = map[string]string{}
	for _, layer := range []map[string]string{config.Defaults, own, config.Overrides} {
		maps.Copy(c.properties, layer)
	}
	c.base = strings.TrimSuffix(strings.TrimSuffix(c.properties["uri"], "/")+"/v1/"+c.properties["prefix"], "/")
	return c, nil
}

func (c *restCatalog) String() string { return c.base + " " + c.id.String() }

// escape writes a plus as %2B too, since servers take it for a space.
func escape(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }

func (c *restCatalog) tables() string {
	return "/namespaces/" + escape(strings.Join(c.id.namespace, "\x1f")) + "/tables"
}

// send makes one request. The cause of a 409 is bucket.ErrConflict.
func (c *restCatalog) send(ctx context.Context, method, path string, body, result any) error {
	var text []byte
	if body != nil {
		text, _ = json.Marshal(body) // it is plain data
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(text))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Iceberg-Access-Delegation", "vended-credentials")
	for key, value := range c.properties {
		if name, isHeader := strings.CutPrefix(key, "header."); isHeader {
			request.Header.Set(name, value)
		}
	}
	if c.tokens != nil {
		token, err := c.tokens.Token()
		if refusal, answered := errors.AsType[*oauth2.RetrieveError](err); answered && refusal.Response.StatusCode < http.StatusInternalServerError {
			return &bucket.Failure{Cause: fs.ErrPermission, Said: "no token was given for the credential: " + refusal.Response.Status + " " + refusal.ErrorCode}
		} else if err != nil {
			return &bucket.Failure{Cause: bucket.ErrBusy, Said: err.Error()}
		}
		token.SetAuthHeader(request)
	}
	answer, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if text, err = io.ReadAll(answer.Body); answer.StatusCode >= http.StatusMultipleChoices {
		var said struct {
			Error struct{ Type, Message string }
		}
		_ = json.Unmarshal(text, &said) // the status says enough
		failure := bucket.FromHTTP(answer.StatusCode, cmp.Or(said.Error.Type, http.StatusText(answer.StatusCode)), said.Error.Message)
		if answer.StatusCode == http.StatusConflict {
			failure.Cause = bucket.ErrConflict
		} else if answer.StatusCode >= http.StatusInternalServerError {
			failure.Cause = bucket.ErrBroken
		}
		return failure
	} else if result == nil {
		return nil
	} else if err == nil && json.Unmarshal(text, result) != nil {
		return errors.New("its answer is not that of an Iceberg catalog")
	}
	return err
}

// ask is send for a request that does no harm twice.
func (c *restCatalog) ask(ctx context.Context, method, path string, body, result any) error {
	_, err := c.access.Retry(ctx, func() error { return c.send(ctx, method, path, body, result) })
	return c.explain(err)
}

func (c *restCatalog) explain(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("the catalog at %s refused access: %w", c.properties["uri"], err)
	} else if err != nil {
		return fmt.Errorf("the catalog at %s: %w", c.properties["uri"], err)
	}
	return nil
}

func (c *restCatalog) askForTable(ctx context.Context, method, path string, body any) (*metadata, error) {
	var answer struct {
		File         string `json:"metadata-location"`
		Metadata     json.RawMessage
		Config       map[string]string
		Restrictions map[string]any `json:"read-restrictions"`
		Credentials  []struct {
			Prefix string
			Config map[string]string
		} `json:"storage-credentials"`
	}
	if err := c.ask(ctx, method, path, body, &answer); err != nil {
		return nil, err
	}
	m, err := parseMetadata(answer.Metadata, answer.File)
	if err != nil {
		return nil, err
	}
	m.vended = maps.Clone(c.properties)
	maps.Copy(m.vended, answer.Config)
	longest := -1
	for _, given := range answer.Credentials {
		if strings.HasPrefix(m.Location+"/", given.Prefix) && len(given.Prefix) > longest {
			longest = len(given.Prefix)
			maps.Copy(m.vended, given.Config)
		}
	}
	if len(answer.Restrictions) > 0 {
		return nil, unsupported("read restrictions (row filters or column masks)")
	} else if strings.EqualFold(m.vended["scan-planning-mode"], "server") {
		return nil, unsupported("scan planning by the server")
	}
	return m, nil
}

func (c *restCatalog) load(ctx context.Context) (*metadata, error) {
	m, err := c.askForTable(ctx, http.MethodGet, c.tables()+"/"+escape(c.id.name), nil)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNoTable
	} else if m != nil {
		m.file = cmp.Or(m.file, "in the catalog")
	}
	return m, err
}

func (c *restCatalog) draft(ctx context.Context, schema *ice.Schema, spec ice.PartitionSpec) (*metadata, error) {
	request := object{"name": c.id.name, "schema": schema, "partition-spec": spec, "stage-create": true, "properties": object{}}
	m, err := c.askForTable(ctx, http.MethodPost, c.tables(), request)
	if errors.Is(err, fs.ErrNotExist) {
		if err = c.ask(ctx, http.MethodPost, "/namespaces", object{"namespace": c.id.namespace, "properties": object{}}, nil); err == nil || errors.Is(err, bucket.ErrConflict) {
			m, err = c.askForTable(ctx, http.MethodPost, c.tables(), request)
		}
	}
	if m != nil {
		m.file = ""
	}
	return m, err
}

func (c *restCatalog) commit(ctx context.Context, base *metadata, s snapshot) error {
	const last = -1
	type moveRef struct {
		Action string `json:"action"`
		Name   string `json:"ref-name"`
		ref
	}
	updates := []any{object{"action": "add-snapshot", "snapshot": s}, moveRef{"set-snapshot-ref", mainBranch, base.mainAt(s)}}
	requirements := []object{{"type": "assert-table-uuid", "uuid": base.UUID}, {"type": "assert-ref-snapshot-id", "ref": mainBranch, "snapshot-id": s.Parent}}
	if base.file == "" {
		properties := ice.Properties{}
		maps.Copy(properties, base.Properties)
		requirements, updates = []object{{"type": "assert-create"}}, slices.Concat([]any{
			object{"action": "assign-uuid", "uuid": base.UUID}, object{"action": "upgrade-format-version", "format-version": base.FormatVersion},
			object{"action": "add-schema", "schema": base.schema(base.SchemaID), "last-column-id": base.raw["last-column-id"]}, object{"action": "set-current-schema", "schema-id": last},
			object{"action": "add-spec", "spec": base.spec(base.SpecID)}, object{"action": "set-default-spec", "spec-id": last},
			object{"action": "add-sort-order", "sort-order": object{"order-id": 0, "fields": []any{}}}, object{"action": "set-default-sort-order", "sort-order-id": last},
			object{"action": "set-location", "location": base.Location}, object{"action": "set-properties", "updates": properties},
		}, updates)
	}
	err := c.send(ctx, http.MethodPost, c.tables()+"/"+escape(c.id.name), object{"requirements": requirements, "updates": updates}, nil)
	_, answered := errors.AsType[*bucket.Failure](err)
	if failed, onTheWire := errors.AsType[*net.OpError](err); errors.Is(err, bucket.ErrBusy) || onTheWire && failed.Op == "dial" {
		err = &bucket.Failure{Cause: bucket.ErrConflict, Said: err.Error()} // it had no effect, so it may be made again
	} else if err != nil && (!answered || errors.Is(err, bucket.ErrBroken)) {
		err = fmt.Errorf("%w: %w", errUnknown, err)
	}
	return c.explain(err)
}
