package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/io/bucket"
	"github.com/dalang/dalang/internal/system/storage"
)

type object = map[string]any

// A restCatalog speaks Iceberg's REST protocol.
type restCatalog struct {
	access     bucket.Access
	http       *http.Client
	caller     *bucket.Caller
	properties map[string]string
	// base is the URL up to and with any prefix.
	base string
	id   identifier
	// aws is set if requests are signed.
	aws *bucket.AWSLogin
	// endpoints has what the catalog can do, or nothing if it has not said.
	endpoints []string
}

func connectREST(
	ctx context.Context, stores storage.Settings, own map[string]string, id identifier,
) (_ *restCatalog, err error) {
	c := &restCatalog{access: bucket.NewAccess(nil, stores), properties: own, id: id}
	if err := bucket.CheckEndpoint(own["uri"]); err != nil {
		return nil, err
	}
	c.aws, err = loginToAWS(ctx, stores, own)
	if err != nil {
		return nil, c.explain(err)
	}
	c.http, c.base = clientForCommits(c.access), strings.TrimSuffix(own["uri"], "/")+"/v1"
	first := c.loginOf(own)
	c.caller = first.Caller(ctx, c.http)
	var config struct {
		Defaults, Overrides map[string]string
		Endpoints           []string
	}
	query := ""
	if own["warehouse"] != "" {
		query = "?warehouse=" + escape(own["warehouse"])
	}
	err = c.ask(ctx, http.MethodGet, "/config"+query, nil, &config)
	if errors.Is(err, format.ErrUnavailable) {
		return nil, err
	}
	if err != nil {
		return nil, errors.New(err.Error()) // a 404 here is no missing table
	}
	c.properties, c.endpoints = map[string]string{}, config.Endpoints
	for _, layer := range []map[string]string{config.Defaults, own, config.Overrides} {
		maps.Copy(c.properties, layer)
	}
	c.base = strings.TrimSuffix(strings.TrimSuffix(c.properties["uri"], "/")+"/v1/"+c.properties["prefix"], "/")
	// The answer may name headers, or another token. It does not decide where the user's credential is sent.
	c.properties["oauth2-server-uri"] = first.TokenURL
	if login := c.loginOf(c.properties); !reflect.DeepEqual(login, first) {
		c.caller = login.Caller(ctx, c.http)
	}
	return c, nil
}

func (c *restCatalog) String() string { return c.base + " " + c.id.String() }

// escape writes a plus as %2B too, since servers take it for a space.
func escape(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }

// separator stands between the levels of a namespace.
func (c *restCatalog) separator() string {
	chosen, _ := url.QueryUnescape(c.properties["namespace-separator"]) // one that is garbled counts as none
	return cmp.Or(chosen, "\x1f")
}

func (c *restCatalog) tablesOf(namespace []string) string {
	return "/namespaces/" + escape(strings.Join(namespace, c.separator())) + "/tables"
}

func (c *restCatalog) table() string { return c.tablesOf(c.id.namespace) + "/" + escape(c.id.name) }

// ask makes a request that does no harm twice.
func (c *restCatalog) ask(ctx context.Context, method, path string, body object, result any) error {
	var sent any
	if body != nil {
		sent = body
	}
	_, err := c.access.Retry(ctx, func() error { return c.caller.Call(ctx, method, c.base+path, sent, result) })
	return c.explain(err)
}

func (c *restCatalog) explain(err error) error { return explainCatalog(c.properties["uri"], err) }

func explainCatalog(address string, err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("the catalog at %s refused access: %w", address, err)
	}
	if err != nil {
		return fmt.Errorf("the catalog at %s: %w", address, err)
	}
	return nil
}

func (c *restCatalog) askForTable(ctx context.Context, method, path string, body object) (*metadata, error) {
	var answer struct {
		File         string `json:"metadata-location"`
		Metadata     json.RawMessage
		Restrictions map[string]any `json:"read-restrictions"`
		bucket.Grant
	}
	err := c.ask(ctx, method, path, body, &answer)
	if _, chosen := c.properties[delegationProperty]; !chosen && isRefusalOf(err, "vend") {
		// Polaris does not answer without credentials if it was asked for some.
		c.properties[delegationProperty] = ""
		c.caller = c.caller.WithHeaders(c.loginOf(c.properties).Headers)
		err = c.ask(ctx, method, path, body, &answer)
	}
	if err != nil {
		return nil, err
	}
	m, err := parseMetadata(answer.Metadata, answer.File)
	if err != nil {
		return nil, err
	}
	granted := answer.For(m.Location)
	m.vended = maps.Clone(c.properties)
	maps.Copy(m.vended, granted)
	if len(answer.Restrictions) > 0 {
		return nil, unsupported("read restrictions (row filters or column masks)")
	}
	if strings.EqualFold(m.vended["scan-planning-mode"], "server") {
		return nil, unsupported("scan planning by the server")
	}
	return m, c.explain(errors.Join(c.addSigner(m.vended), c.addRenewal(m, granted, body)))
}

// isRefusalOf reports whether the catalog has refused a request for a reason that has some word in it.
func isRefusalOf(err error, word string) bool {
	failure, answered := errors.AsType[*bucket.Failure](err)
	statuses := []int{http.StatusBadRequest, http.StatusNotAcceptable, http.StatusNotImplemented}
	return answered && slices.Contains(statuses, failure.Status) && strings.Contains(strings.ToLower(failure.Said), word)
}

func (c *restCatalog) load(ctx context.Context) (*metadata, error) {
	m, err := c.askForTable(ctx, http.MethodGet, c.table(), nil)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNoTable
	}
	if m != nil {
		m.file = cmp.Or(m.file, "in the catalog")
	}
	return m, err
}

// A brief is the little that is needed to tell one table from another, and one version from the next.
type brief struct {
	File     string `json:"metadata-location"`
	Metadata identity
}

// loadBrief asks for no credentials, and for only the snapshots of branches and tags.
func (c *restCatalog) loadBrief(ctx context.Context) (b brief, err error) {
	plain := c.forTable(c.id)
	plain.properties[delegationProperty] = ""
	plain.caller = c.caller.WithHeaders(c.loginOf(plain.properties).Headers)
	err = plain.ask(ctx, http.MethodGet, c.table()+"?snapshots=refs", nil, &b)
	return b, err
}

func (c *restCatalog) current(ctx context.Context) (string, error) {
	b, err := c.loadBrief(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return "", errNoTable
	}
	return b.File, err
}

// forTable returns the same catalog's view of a table, which may be used at the same time as this one.
func (c *restCatalog) forTable(id identifier) *restCatalog {
	other := *c
	other.id, other.properties = id, maps.Clone(c.properties)
	return &other
}

func (c *restCatalog) list(ctx context.Context) (names []string, _ error) {
	ids, err := c.listBelow(ctx, nil)
	for _, id := range ids {
		names = append(names, id.String())
	}
	return names, err
}

// listBelow returns the tables of the namespaces within one, at any depth.
func (c *restCatalog) listBelow(ctx context.Context, parent []string) (ids []identifier, _ error) {
	query := url.Values{}
	if parent != nil {
		query.Set("parent", strings.Join(parent, c.separator()))
	}
	within, err := c.allPages(ctx, "/namespaces", query)
	// Some catalogs have only one level, and refuse to be asked for more.
	if err != nil && (parent == nil || !isOutOfSight(err) && !isRefusalOf(err, "")) {
		return nil, err
	}
	for _, namespace := range within.Namespaces {
		if len(namespace) <= len(parent) {
			continue
		}
		tables, err := c.allPages(ctx, c.tablesOf(namespace), url.Values{})
		if err != nil && !isOutOfSight(err) {
			return nil, err
		}
		for _, t := range tables.Identifiers {
			ids = append(ids, identifier{namespace, t.Name})
		}
		below, err := c.listBelow(ctx, namespace)
		if err != nil {
			return nil, err
		}
		ids = append(ids, below...)
	}
	return ids, nil
}

// isOutOfSight reports whether a namespace that was listed has gone since, or is not for this user to see.
func isOutOfSight(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}

// A restPage is one of namespaces or of tables.
type restPage struct {
	Namespaces  [][]string
	Identifiers []struct{ Name string }
	Next        string `json:"next-page-token"`
}

func (c *restCatalog) allPages(ctx context.Context, path string, query url.Values) (all restPage, _ error) {
	for {
		var page restPage
		err := c.ask(ctx, http.MethodGet, strings.TrimSuffix(path+"?"+query.Encode(), "?"), nil, &page)
		all.Namespaces = append(all.Namespaces, page.Namespaces...)
		all.Identifiers = append(all.Identifiers, page.Identifiers...)
		if err != nil || page.Next == "" {
			return all, err
		}
		query.Set("pageToken", page.Next)
	}
}
