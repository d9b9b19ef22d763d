package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/dalang/dalang/internal/io/bucket"
	"github.com/dalang/dalang/internal/system/storage"
)

// A hiveCatalog is a registry in a metastore of Hive 2.3 or later. That changes a table whatever it holds, so a commit
// locks the table, reads it again, and only then changes it.
type hiveCatalog struct {
	access bucket.Access
	uri    string
	// addresses are tried in turn.
	addresses      []string
	warehouse      string
	user, group    string
	database, name string
}

// The fields of a table, and of its storage descriptor.
const (
	hiveName, hiveDatabase, hiveOwner, hiveCreated, hiveDescriptor = 1, 2, 3, 4, 7
	hivePartitionKeys, hiveParameters, hiveTableType               = 8, 9, 12

	hiveColumns, hiveLocation, hiveInputFormat, hiveOutputFormat, hiveSerializer = 1, 2, 3, 4, 7
)

func connectHive(stores storage.Settings, own map[string]string, id identifier) (_ *hiveCatalog, err error) {
	const usualPort = "9083"
	c := &hiveCatalog{access: bucket.NewAccess(nil, stores), uri: own["uri"], warehouse: own["warehouse"]}
	for uri := range strings.SplitSeq(c.uri, ",") {
		u, err := url.Parse(strings.TrimSpace(uri))
		if err != nil || u.Scheme != "thrift" || u.Host == "" || u.User != nil {
			return nil, fmt.Errorf("the URI of a metastore is like thrift://host:9083, unlike %q", storage.Redact(uri))
		}
		c.addresses = append(c.addresses, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), usualPort)))
	}
	c.user, c.group, _ = strings.Cut(cmp.Or(own["ugi"], os.Getenv("HADOOP_USER_NAME"), os.Getenv("USER"), "dalang"), ":")
	c.database, c.name, err = databaseAndName(id)
	return c, err
}

func (c *hiveCatalog) String() string { return c.uri + " " + c.database + "." + c.name }

// with calls use on a new connection.
func (c *hiveCatalog) with(ctx context.Context, use func(*hiveClient) error) (err error) {
	var conn net.Conn
	for _, address := range c.addresses {
		conn, err = c.access.Dial(ctx, "tcp", address)
		if err == nil {
			break
		}
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	h := newHiveClient(conn, c.access.Timeout)
	if _, err := h.call(ctx, "set_ugi", c.user, listOf(thrift.STRING, strings.Fields(c.group)...)); err != nil {
		return err
	}
	return use(h)
}

// ask is with for calls that do no harm twice.
func (c *hiveCatalog) ask(ctx context.Context, use func(*hiveClient) error) error {
	_, err := c.access.Retry(ctx, func() error { return c.with(ctx, use) })
	if errors.Is(err, errNoTable) {
		return errNoTable
	}
	return explainCatalog(c.uri, err)
}

func (c *hiveCatalog) table(ctx context.Context, h *hiveClient) (t thriftStruct, file string, _ error) {
	answer, err := h.get(ctx, "get_table_req", thriftStruct{1: c.database, 2: c.name})
	if err != nil {
		return nil, "", err
	}
	t = fieldAs[thriftStruct](answer, 1)
	file, err = fileOfParameters(t.texts(hiveParameters))
	return t, file, err
}

func (c *hiveCatalog) current(ctx context.Context) (file string, err error) {
	err = c.ask(ctx, func(h *hiveClient) (err error) {
		_, file, err = c.table(ctx, h)
		return err
	})
	return file, err
}

func (c *hiveCatalog) newFolder(ctx context.Context) (folder string, err error) {
	const name, location, parameters = 1, 3, 4
	err = c.ask(ctx, func(h *hiveClient) error {
		database, err := h.get(ctx, "get_database", c.database)
		if errors.Is(err, fs.ErrNotExist) {
			// Without a warehouse, the metastore takes its own.
			database = thriftStruct{name: c.database, parameters: mapOfTexts(nil)}
			if own, err := folderIn(c.warehouse, c.database+".db"); err == nil {
				database[location] = own
			}
			_, err = h.call(ctx, "create_database", database)
			// Another job may have been quicker, which not every metastore says plainly.
			created, missing := h.get(ctx, "get_database", c.database)
			if missing != nil {
				return cmp.Or(err, missing)
			}
			database, err = created, nil
		}
		if err == nil {
			folder, err = folderInDatabase(fieldAs[string](database, location), c.warehouse, c.database, c.name)
		}
		return err
	})
	return folder, err
}

func (c *hiveCatalog) swap(ctx context.Context, base, next *metadata) error {
	isSent := false
	err := c.with(ctx, func(h *hiveClient) error {
		change := func(isHeld func() error) error {
			t, file, err := c.table(ctx, h)
			if err != nil && !errors.Is(err, errNoTable) {
				return err
			}
			if file != base.file {
				return bucket.ErrConflict
			}
			if err := isHeld(); err != nil {
				return err
			}
			isSent = true
			if base.isDraft() {
				_, err = h.call(ctx, "create_table", c.newTable(base, next))
				return err
			}
			return c.alter(ctx, h, t, base, next)
		}
		// The owner of such a table says that its metastore checks the old name itself, and that no writer locks.
		if strings.EqualFold(base.Properties["engine.hive.lock-enabled"], "false") {
			return change(func() error { return nil })
		}
		return h.locked(ctx, c.database, c.name, c.user, c.access.Patience, change)
	})
	// Even an exception may come from a listener, after the change.
	if err != nil && isSent && !errors.Is(err, bucket.ErrConflict) && !errors.Is(err, fs.ErrInvalid) {
		err = fmt.Errorf("%w: %w", errUnknown, err)
	}
	return explainCatalog(c.uri, err)
}

func (c *hiveCatalog) newTable(base, next *metadata) thriftStruct {
	const library, parameters = 2, 3
	serializer := thriftStruct{library: "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe", parameters: mapOfTexts(nil)}
	return thriftStruct{
		hiveName:     c.name,
		hiveDatabase: c.database,
		hiveOwner:    c.user,
		hiveCreated:  int32(time.Now().Unix()),
		hiveDescriptor: thriftStruct{
			hiveColumns:      columnsForHive(next, nil),
			hiveLocation:     next.Location,
			hiveInputFormat:  "org.apache.hadoop.mapred.FileInputFormat",
			hiveOutputFormat: "org.apache.hadoop.mapred.FileOutputFormat",
			hiveSerializer:   serializer,
		},
		hivePartitionKeys: listOf[thriftStruct](thrift.STRUCT),
		hiveParameters:    mapOfTexts(nextParameters(map[string]string{"DO_NOT_UPDATE_STATS": "true"}, base, next)),
		hiveTableType:     "EXTERNAL_TABLE",
	}
}

func columnsForHive(m *metadata, old []thriftStruct) thriftList {
	const name, kind, comment = 1, 2, 3
	kept := comments{}
	for _, column := range old {
		kept[strings.ToLower(fieldAs[string](column, name))] = fieldAs[string](column, comment)
	}
	var columns []thriftStruct
	for _, f := range m.currentSchema().Fields() {
		columns = append(columns, thriftStruct{name: f.Name, kind: inHivesWords(f.Type), comment: kept.of(f)})
	}
	return listOf(thrift.STRUCT, columns...)
}

func (c *hiveCatalog) alter(ctx context.Context, h *hiveClient, t thriftStruct, base, next *metadata) error {
	t[hiveParameters] = mapOfTexts(nextParameters(t.texts(hiveParameters), base, next))
	environment := thriftStruct{1: mapOfTexts(map[string]string{
		"DO_NOT_UPDATE_STATS": "true", "expected_parameter_key": fileParameter, "expected_parameter_value": base.file,
	})}
	send := func(t thriftStruct) error {
		_, err := h.call(ctx, alterTable, c.database, c.name, t, environment)
		if err != nil && strings.Contains(err.Error(), "The table has been modified") {
			return bucket.ErrConflict
		}
		return err
	}
	if old := fieldAs[thriftStruct](t, hiveDescriptor); old != nil && next.SchemaID != base.SchemaID {
		changed, descriptor := maps.Clone(t), maps.Clone(old)
		descriptor[hiveColumns] = columnsForHive(next, itemsAs[thriftStruct](old, hiveColumns))
		changed[hiveDescriptor] = descriptor
		// By default a metastore refuses many changes of type that Iceberg allows. Its list of columns then stays.
		if err := send(changed); !errors.Is(err, fs.ErrInvalid) {
			return err
		}
	}
	return send(t)
}

func (c *hiveCatalog) drop(ctx context.Context) error {
	if _, err := c.current(ctx); err != nil {
		return err
	}
	const withFiles = false
	return explainCatalog(c.uri, c.with(ctx, func(h *hiveClient) error {
		_, err := h.call(ctx, "drop_table", c.database, c.name, withFiles)
		return err
	}))
}

func (c *hiveCatalog) registrations(ctx context.Context) (all []registration, err error) {
	err = c.ask(ctx, func(h *hiveClient) error {
		all = nil
		databases, err := h.call(ctx, "get_all_databases")
		if err != nil {
			return err
		}
		for _, database := range itemsAs[string](databases, 0) {
			tables, err := c.tablesIn(ctx, h, database)
			if err != nil {
				return err
			}
			all = append(all, tables...)
		}
		return nil
	})
	return all, err
}

func (c *hiveCatalog) tablesIn(ctx context.Context, h *hiveClient, database string) (found []registration, _ error) {
	const atOnce = 100
	all, err := h.call(ctx, "get_all_tables", database)
	if err != nil {
		return nil, err
	}
	for some := range slices.Chunk(itemsAs[string](all, 0), atOnce) {
		request := thriftStruct{1: database, 2: listOf(thrift.STRING, some...)}
		answer, err := h.get(ctx, "get_table_objects_by_name_req", request)
		if err != nil {
			return nil, err
		}
		for _, t := range itemsAs[thriftStruct](answer, 1) {
			name, parameters := fieldAs[string](t, hiveName), t.texts(hiveParameters)
			if isOfIceberg(parameters) {
				isOwn := database == c.database && name == c.name
				found = append(found, registration{database + "." + name, parameters[fileParameter], isOwn})
			}
		}
	}
	return found, nil
}
