package iceberg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"reflect"
	"slices"

	ice "github.com/apache/iceberg-go"

	"github.com/dalang/dalang/internal/io/bucket"
)

// clientForCommits keeps no connection. A commit that met one which the server has closed would have no known outcome.
func clientForCommits(access bucket.Access) *http.Client {
	client := access.HTTP()
	client.Transport.(*http.Transport).DisableKeepAlives = true
	return client
}

// sendCommit makes the request that commits, again while it has had no effect. Its errors are those of a catalog's
// commit.
func sendCommit(ctx context.Context, access bucket.Access, send func() error) error {
	var outcome error
	_, err := access.Retry(ctx, func() error {
		outcome = send()
		failed, onTheWire := errors.AsType[*net.OpError](outcome)
		if errors.Is(outcome, bucket.ErrBusy) || onTheWire && failed.Op == "dial" {
			return outcome
		}
		return nil
	})
	if err != nil {
		return err
	}
	_, answered := errors.AsType[*bucket.Failure](outcome)
	if outcome != nil && (!answered || errors.Is(outcome, bucket.ErrBroken)) {
		return fmt.Errorf("%w: %w", errUnknown, outcome)
	}
	return outcome
}

// checkChangeable refuses a catalog that says that it takes no commits, before a job has written any file.
func (c *restCatalog) checkChangeable() error {
	const commits = "POST /v1/{prefix}/namespaces/{namespace}/tables/{table}"
	if len(c.endpoints) > 0 && !slices.Contains(c.endpoints, commits) {
		return fmt.Errorf("the catalog at %s can only be read", c.properties["uri"])
	}
	return nil
}

func (c *restCatalog) draft(ctx context.Context, schema *ice.Schema, spec ice.PartitionSpec) (*metadata, error) {
	request := object{
		"name":           c.id.name,
		"schema":         schema,
		"partition-spec": spec,
		"stage-create":   true,
		"properties":     object{},
	}
	m, err := c.create(ctx, request)
	if isRefusalOf(err, "stag") || c.aws != nil && isRefusalOf(err, "") {
		// AWS's catalogs know no drafts, so there the table is created empty.
		request["stage-create"] = false
		if _, err := c.create(ctx, request); err != nil {
			return nil, err
		}
		return c.load(ctx)
	}
	if m != nil {
		m.file = ""
	}
	return m, err
}

// create also creates a namespace that is missing.
func (c *restCatalog) create(ctx context.Context, request object) (*metadata, error) {
	m, err := c.askForTable(ctx, http.MethodPost, c.tablesOf(c.id.namespace), request)
	if !errors.Is(err, fs.ErrNotExist) {
		return m, err
	}
	if err := c.createNamespace(ctx, c.id.namespace); err != nil {
		return nil, err
	}
	return c.askForTable(ctx, http.MethodPost, c.tablesOf(c.id.namespace), request)
}

// createNamespace also creates those around it, for a catalog that asks for them.
func (c *restCatalog) createNamespace(ctx context.Context, namespace []string) error {
	request := object{"namespace": namespace, "properties": object{}}
	err := c.ask(ctx, http.MethodPost, "/namespaces", request, nil)
	if errors.Is(err, fs.ErrNotExist) && len(namespace) > 1 {
		err = c.createNamespace(ctx, namespace[:len(namespace)-1])
		if err == nil {
			err = c.ask(ctx, http.MethodPost, "/namespaces", request, nil)
		}
	}
	if errors.Is(err, bucket.ErrConflict) {
		return nil
	}
	return err
}

func (c *restCatalog) commit(ctx context.Context, a *attempt) error {
	base, u := a.base, a.update
	var r commitRequest
	if base.isDraft() {
		r.create(base)
	} else {
		r.require(base, u)
	}
	r.define(base, u.definition)
	if u.snapshot != nil {
		type moveRef struct {
			Action string `json:"action"`
			Name   string `json:"ref-name"`
			ref
		}
		r.add("add-snapshot", "snapshot", u.snapshot)
		r.Updates = append(r.Updates, moveRef{"set-snapshot-ref", mainBranch, base.mainAt(u.snapshot)})
	}
	for _, name := range u.expiredRefs {
		r.add("remove-snapshot-ref", "ref-name", name)
	}
	// Servers that are built on older libraries take only one at a time.
	for _, id := range u.expired {
		r.add("remove-snapshots", "snapshot-ids", []int64{id})
	}
	caller := c.caller
	if login := c.tableLogin(base.vended); !reflect.DeepEqual(login, c.loginOf(c.properties)) {
		caller = login.Caller(ctx, c.http)
	}
	send := func() error { return caller.Call(ctx, http.MethodPost, c.base+c.table(), r, nil) }
	return c.explain(sendCommit(ctx, c.access, send))
}

type commitRequest struct {
	Requirements []object `json:"requirements"`
	Updates      []any    `json:"updates"`
}

func (r *commitRequest) add(action, field string, value any) {
	r.Updates = append(r.Updates, object{"action": action, field: value})
}

func (r *commitRequest) create(draft *metadata) {
	r.Requirements = []object{{"type": "assert-create"}}
	r.add("assign-uuid", "uuid", draft.UUID)
	r.add("upgrade-format-version", "format-version", draft.FormatVersion)
	whole := definition{draft.currentSchema(), draft.currentSpec(), true, ice.Properties{}}
	maps.Copy(whole.properties, draft.Properties)
	r.define(new(metadata), whole)
	r.add("set-location", "location", draft.Location)
}

// require says what must still hold of the table. An append relies on its columns too, since it has been checked for
// them.
func (r *commitRequest) require(base *metadata, u update) {
	assert := func(what, field string, value any) {
		r.Requirements = append(r.Requirements, object{"type": "assert-" + what, field: value})
	}
	assertRef := func(name string, id *int64) {
		r.Requirements = append(r.Requirements, object{"type": "assert-ref-snapshot-id", "ref": name, "snapshot-id": id})
	}
	assert("table-uuid", "uuid", base.UUID)
	assert("current-schema-id", "current-schema-id", base.SchemaID)
	assertRef(mainBranch, base.SnapshotID)
	if u.schema != nil {
		assert("last-assigned-field-id", "last-assigned-field-id", base.LastColumnID)
	}
	if u.spec != nil {
		assert("default-spec-id", "default-spec-id", base.SpecID)
		assert("last-assigned-partition-id", "last-assigned-partition-id", base.LastPartitionID)
	}
	for name, named := range base.Refs {
		if name != mainBranch && (u.expired != nil || u.expiredRefs != nil) {
			assertRef(name, &named.SnapshotID)
		}
	}
}

func (r *commitRequest) define(base *metadata, d definition) {
	const justAdded = -1
	if d.schema != nil {
		id := d.schema.ID
		if base.schema(id) == nil {
			lastID := max(base.LastColumnID, d.schema.HighestFieldID())
			r.Updates = append(r.Updates, object{"action": "add-schema", "schema": d.schema, "last-column-id": lastID})
			id = justAdded
		}
		r.add("set-current-schema", "schema-id", id)
	}
	if d.spec != nil {
		id := d.spec.ID()
		if base.spec(id) == nil {
			r.add("add-spec", "spec", d.spec)
			id = justAdded
		}
		r.add("set-default-spec", "spec-id", id)
	}
	if d.unsorts {
		id := 0
		if !base.hasBeenUnsorted() {
			r.add("add-sort-order", "sort-order", unsorted)
			id = justAdded
		}
		r.add("set-default-sort-order", "sort-order-id", id)
	}
	if d.properties != nil {
		r.add("set-properties", "updates", d.properties)
	}
}

func (c *restCatalog) drop(ctx context.Context) error {
	// Some catalogs purge unless they are told not to.
	err := c.caller.Call(ctx, http.MethodDelete, c.base+c.table()+"?purgeRequested=false", nil, nil)
	if c.aws != nil && c.aws.Service == "s3tables" && isRefusalOf(err, "purge") {
		// S3 Tables owns the files, and drops a table only together with them.
		err = c.caller.Call(ctx, http.MethodDelete, c.base+c.table()+"?purgeRequested=true", nil, nil)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return errNoTable
	}
	return c.explain(err)
}
