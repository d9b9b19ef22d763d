package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/dalang/dalang/internal/io/bucket"
	"github.com/dalang/dalang/internal/system/storage"
)

// A glueCatalog is a registry that speaks Glue's JSON protocol. Each change to a table gives it a new version ID, and
// an update that names an older one is refused. So a commit takes no lock.
type glueCatalog struct {
	access bucket.Access
	caller *bucket.Caller
	// catalogID is empty for that of the caller's own account.
	endpoint, catalogID, warehouse string
	database, name                 string
}

func connectGlue(
	ctx context.Context, stores storage.Settings, own map[string]string, id identifier,
) (*glueCatalog, error) {
	c := &glueCatalog{access: bucket.NewAccess(nil, stores), catalogID: own["glue.id"], warehouse: own["warehouse"]}
	login, err := bucket.LoginToAWS(ctx, stores, "glue", cmp.Or(own["glue.region"], own["client.region"]))
	if err != nil {
		return nil, fmt.Errorf("the catalog: %w", err)
	}
	usual := "https://glue." + login.Region + ".amazonaws.com"
	if strings.HasPrefix(login.Region, "cn-") {
		usual += ".cn"
	}
	ambient := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_GLUE"), os.Getenv("AWS_ENDPOINT_URL"))
	c.endpoint = strings.TrimSuffix(cmp.Or(own["glue.endpoint"], own["uri"], ambient, usual), "/")
	c.caller = bucket.Login{AWS: login}.Caller(ctx, clientForCommits(c.access))
	c.database, c.name, err = databaseAndName(id)
	return c, cmp.Or(err, bucket.CheckEndpoint(c.endpoint))
}

func (c *glueCatalog) String() string {
	return strings.Join([]string{c.endpoint, c.catalogID, c.database, c.name}, " ")
}

// glueCauses has the errors that mean something here. All of them come with the status 400.
var glueCauses = map[string]error{
	"EntityNotFoundException":         fs.ErrNotExist,
	"AlreadyExistsException":          bucket.ErrConflict,
	"ConcurrentModificationException": bucket.ErrConflict,
	"AccessDeniedException":           fs.ErrPermission,
	"ThrottlingException":             bucket.ErrThrottled,
	"OperationTimeoutException":       bucket.ErrBroken,
	"InternalServiceException":        bucket.ErrBroken,
}

func (c *glueCatalog) call(ctx context.Context, action string, request object, result any) error {
	if c.catalogID != "" {
		request["CatalogId"] = c.catalogID
	}
	headers := map[string]string{"Content-Type": "application/x-amz-json-1.1", "X-Amz-Target": "AWSGlue." + action}
	err := c.caller.WithHeaders(headers).Call(ctx, http.MethodPost, c.endpoint+"/", request, result)
	failure, answered := errors.AsType[*bucket.Failure](err)
	if answered && (glueCauses[failure.Code] != nil || errors.Is(failure, fs.ErrNotExist)) {
		failure.Cause = glueCauses[failure.Code] // a wrong address is no missing table
	}
	return err
}

// ask makes a request that does no harm twice.
func (c *glueCatalog) ask(ctx context.Context, action string, request object, result any) error {
	_, err := c.access.Retry(ctx, func() error { return c.call(ctx, action, request, result) })
	return explainCatalog(c.endpoint, err)
}

// A glueTable has the fields that an update must repeat, or they are lost.
type glueTable struct {
	Name              string
	Description       string `json:",omitempty"`
	Owner             string `json:",omitempty"`
	Retention         int    `json:",omitempty"`
	TableType         string
	Parameters        map[string]string
	StorageDescriptor object
	// VersionID is only read.
	VersionID string `json:"VersionId,omitempty"`
}

func (c *glueCatalog) table(ctx context.Context) (t glueTable, file string, _ error) {
	var answer struct{ Table glueTable }
	err := c.ask(ctx, "GetTable", object{"DatabaseName": c.database, "Name": c.name}, &answer)
	if errors.Is(err, fs.ErrNotExist) {
		return t, "", errNoTable
	}
	if err == nil {
		file, err = fileOfParameters(answer.Table.Parameters)
	}
	return answer.Table, file, err
}

func (c *glueCatalog) current(ctx context.Context) (string, error) {
	_, file, err := c.table(ctx)
	return file, err
}

func (c *glueCatalog) newFolder(ctx context.Context) (string, error) {
	var answer struct{ Database struct{ LocationURI string } }
	err := c.ask(ctx, "GetDatabase", object{"Name": c.database}, &answer)
	isMissing := errors.Is(err, fs.ErrNotExist)
	if err != nil && !isMissing {
		return "", err
	}
	folder, err := folderInDatabase(answer.Database.LocationURI, c.warehouse, c.database, c.name)
	if err == nil && isMissing {
		err = c.ask(ctx, "CreateDatabase", object{"DatabaseInput": object{"Name": c.database}}, nil)
	}
	if errors.Is(err, bucket.ErrConflict) {
		return folder, nil
	}
	return folder, err
}

func (c *glueCatalog) swap(ctx context.Context, base, next *metadata) error {
	action, request := "CreateTable", object{"DatabaseName": c.database}
	t := glueTable{Name: c.name, TableType: "EXTERNAL_TABLE"}
	if !base.isDraft() {
		found, file, err := c.table(ctx)
		if err != nil || file != base.file {
			return cmp.Or(err, bucket.ErrConflict)
		}
		if found.VersionID == "" {
			return errors.New("the catalog gives the table no version ID, without which a commit could undo another")
		}
		// Glue limits the old versions that it keeps of all tables together.
		action, request["VersionId"], request["SkipArchive"] = "UpdateTable", found.VersionID, true
		t, t.VersionID = found, ""
	}
	t.Parameters = nextParameters(t.Parameters, base, next)
	if t.StorageDescriptor == nil {
		t.StorageDescriptor = object{"Location": next.Location}
	}
	if old := t.StorageDescriptor["Columns"]; old == nil || next.SchemaID != base.SchemaID {
		t.StorageDescriptor["Columns"] = glueColumns(next, glueComments(old))
	}
	request["TableInput"] = t
	send := func() error { return c.call(ctx, action, request, nil) }
	return explainCatalog(c.endpoint, sendCommit(ctx, c.access, send))
}

func glueComments(columns any) comments {
	found := comments{}
	listed, _ := columns.([]any)
	for _, item := range listed {
		column, _ := item.(object)
		name, _ := column["Name"].(string)
		found[strings.ToLower(name)], _ = column["Comment"].(string)
	}
	return found
}

func glueColumns(m *metadata, old comments) (columns []object) {
	for _, f := range m.currentSchema().Fields() {
		parameters := map[string]string{
			"iceberg.field.id":       strconv.Itoa(f.ID),
			"iceberg.field.optional": strconv.FormatBool(!f.Required),
			"iceberg.field.current":  "true",
		}
		column := object{"Name": f.Name, "Type": inHivesWords(f.Type), "Parameters": parameters}
		if comment := old.of(f); comment != "" {
			column["Comment"] = comment
		}
		columns = append(columns, column)
	}
	return columns
}

func (c *glueCatalog) drop(ctx context.Context) error {
	if _, err := c.current(ctx); err != nil {
		return err
	}
	return explainCatalog(c.endpoint, c.call(ctx, "DeleteTable", object{"DatabaseName": c.database, "Name": c.name}, nil))
}

// A gluePage is one of databases or of tables.
type gluePage struct {
	DatabaseList, TableList []struct {
		Name       string
		Parameters map[string]string
	}
	NextToken string
}

func (c *glueCatalog) allPages(ctx context.Context, action string, request object) (all gluePage, _ error) {
	for {
		var page gluePage
		err := c.ask(ctx, action, request, &page)
		all.DatabaseList = append(all.DatabaseList, page.DatabaseList...)
		all.TableList = append(all.TableList, page.TableList...)
		if err != nil || page.NextToken == "" {
			return all, err
		}
		request["NextToken"] = page.NextToken
	}
}

func (c *glueCatalog) registrations(ctx context.Context) (all []registration, _ error) {
	databases, err := c.allPages(ctx, "GetDatabases", object{})
	if err != nil {
		return nil, err
	}
	for _, database := range databases.DatabaseList {
		tables, err := c.allPages(ctx, "GetTables", object{"DatabaseName": database.Name})
		if err != nil && !isOutOfSight(err) {
			return nil, err
		}
		for _, t := range tables.TableList {
			if isOfIceberg(t.Parameters) {
				isOwn := database.Name == c.database && t.Name == c.name
				all = append(all, registration{database.Name + "." + t.Name, t.Parameters[fileParameter], isOwn})
			}
		}
	}
	return all, nil
}
