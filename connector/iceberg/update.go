package iceberg

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	ice "github.com/apache/iceberg-go"
)

// An update is what one commit changes in a table's metadata. A REST catalog is sent it, and makes the next version
// itself. For any other, after does.
type update struct {
	definition
	// snapshot becomes that of the branch main.
	snapshot *snapshot
	// These are forgotten.
	expired     []int64
	expiredRefs []string
}

// A definition changes the columns of a table. Its zero value changes nothing.
type definition struct {
	// These become the current ones. They have their IDs, and may be among those that the table has had.
	schema *ice.Schema
	spec   *ice.PartitionSpec
	// unsorts gives up the table's order of rows, whose columns may be gone.
	unsorts    bool
	properties ice.Properties
}

func (d definition) isEmpty() bool {
	return d.schema == nil && d.spec == nil && !d.unsorts && d.properties == nil
}

func (u update) isEmpty() bool {
	return u.definition.isEmpty() && u.snapshot == nil && u.expired == nil && u.expiredRefs == nil
}

// isIn reports whether a version of the table shows that the update was made to base.
func (u update) isIn(now, base *metadata) bool {
	if u.snapshot != nil {
		return now.hasSnapshot(u.snapshot.ID)
	}
	hasRef := func(name string) bool { return now.Refs[name].Type != "" }
	return now.UUID == base.UUID &&
		(u.schema == nil || now.currentSchema().Equals(u.schema)) &&
		(u.spec == nil || now.currentSpec().Equals(*u.spec)) &&
		!slices.ContainsFunc(u.expired, now.hasSnapshot) && !slices.ContainsFunc(u.expiredRefs, hasRef)
}

// mainAt keeps how long the branch keeps its snapshots.
func (m *metadata) mainAt(s *snapshot) ref {
	main := m.Refs[mainBranch]
	main.SnapshotID, main.Type = s.ID, "branch"
	return main
}

// hasBeenUnsorted reports whether the table lists the order of unsorted rows, which always has the ID 0.
func (m *metadata) hasBeenUnsorted() bool { return slices.Contains(m.SortOrders, sortOrder{0}) }

// nextTime keeps the table's logs in order, whatever the clocks of other writers say.
func (m *metadata) nextTime() int64 { return max(time.Now().UnixMilli(), m.LastUpdated+1) }

// with returns the same version as it would be under a definition.
func (m *metadata) with(d definition) (*metadata, error) {
	if d.isEmpty() {
		return m, nil
	}
	text, err := m.after(update{definition: d})
	if err != nil {
		return nil, err
	}
	defined, err := parseMetadata(text, m.file)
	if err != nil {
		return nil, err
	}
	defined.vended = m.vended
	return defined, nil
}

// after returns the text of the next version. What it does not change stays as it was written, known here or not.
func (m *metadata) after(u update) ([]byte, error) {
	next := nextVersion{m, object{}}
	for name, value := range m.raw {
		next.fields[name] = value
	}
	next.fields["last-updated-ms"] = m.nextTime()
	next.define(u.definition)
	if u.snapshot != nil {
		next.advance(u.snapshot)
	}
	if u.expired != nil || u.expiredRefs != nil {
		next.expire(u.expired, u.expiredRefs)
	}
	if !m.isDraft() {
		_, next.fields["metadata-log"] = m.nextLog()
	}
	return json.Marshal(next.fields)
}

// nextLog returns the metadata files that the next version's log no longer has, and those that it has.
func (m *metadata) nextLog() (dropped, kept []earlierFile) {
	const usualCount = 100
	log := append(slices.Clip(m.MetadataLog), earlierFile{m.LastUpdated, m.file})
	count := max(m.Properties.GetInt("write.metadata.previous-versions-max", usualCount), 1)
	first := max(len(log)-count, 0)
	return log[:first], log[first:]
}

type nextVersion struct {
	base   *metadata
	fields object
}

// list returns the entries of one of the base's.
func (n nextVersion) list(name string) []any {
	var old []json.RawMessage
	_ = json.Unmarshal(n.base.raw[name], &old) // it may be missing
	entries := []any{}
	for _, entry := range old {
		entries = append(entries, entry)
	}
	return entries
}

func (n nextVersion) add(list string, entry any) { n.fields[list] = append(n.list(list), entry) }

func (n nextVersion) define(d definition) {
	m, isFirstFormat := n.base, n.base.FormatVersion == 1
	if d.schema != nil {
		if m.schema(d.schema.ID) == nil {
			n.add("schemas", d.schema)
		}
		n.fields["current-schema-id"] = d.schema.ID
		n.fields["last-column-id"] = max(m.LastColumnID, d.schema.HighestFieldID())
		if isFirstFormat {
			n.fields["schema"] = d.schema
		}
	}
	if d.spec != nil {
		if m.spec(d.spec.ID()) == nil {
			n.add("partition-specs", d.spec)
		}
		n.fields["default-spec-id"] = d.spec.ID()
		n.fields["last-partition-id"] = max(m.LastPartitionID, d.spec.LastAssignedFieldID())
		if isFirstFormat {
			fields := []ice.PartitionField{}
			for _, f := range d.spec.Fields() {
				fields = append(fields, f)
			}
			n.fields["partition-spec"] = fields
		}
	}
	if d.unsorts {
		if !m.hasBeenUnsorted() {
			n.add("sort-orders", unsorted)
		}
		n.fields["default-sort-order-id"] = 0
	}
	if d.properties != nil {
		properties := ice.Properties{}
		maps.Copy(properties, m.Properties)
		maps.Copy(properties, d.properties)
		n.fields["properties"] = properties
	}
}

func (n nextVersion) advance(s *snapshot) {
	refs := map[string]ref{}
	maps.Copy(refs, n.base.Refs)
	refs[mainBranch] = n.base.mainAt(s)
	n.fields["refs"], n.fields["current-snapshot-id"], n.fields["last-updated-ms"] = refs, s.ID, s.Timestamp
	n.add("snapshots", s)
	n.add("snapshot-log", logEntry{s.Timestamp, s.ID})
	if n.base.FormatVersion > 1 {
		n.fields["last-sequence-number"] = s.SequenceNumber
	}
	if s.FirstRowID != nil {
		n.fields["next-row-id"] = *s.FirstRowID + *s.AddedRows
	}
}

func (n nextVersion) expire(ids []int64, names []string) {
	expired := setOf(ids)
	for _, list := range []string{"snapshots", "statistics", "partition-statistics"} {
		n.fields[list] = slices.DeleteFunc(n.list(list), func(entry any) bool {
			var of logEntry
			_ = json.Unmarshal(entry.(json.RawMessage), &of) // it has been parsed before
			return expired[of.SnapshotID]
		})
	}
	// A gap in the log would make the snapshot before it seem to have lasted longer, so all up to the last gap go.
	log := []logEntry{}
	for _, entry := range n.base.SnapshotLog {
		log = append(log, entry)
		if expired[entry.SnapshotID] {
			log = log[:0]
		}
	}
	n.fields["snapshot-log"] = log
	if names != nil {
		refs := maps.Clone(n.base.Refs)
		maps.DeleteFunc(refs, func(name string, _ ref) bool { return slices.Contains(names, name) })
		n.fields["refs"] = refs
	}
}

func setOf[T comparable](items []T) map[T]bool {
	set := map[T]bool{}
	for _, item := range items {
		set[item] = true
	}
	return set
}
