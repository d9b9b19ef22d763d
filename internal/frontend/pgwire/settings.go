package pgwire

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/dalang/dalang/internal/data/table"
	"github.com/dalang/dalang/internal/frontend/pgcatalog"
	"github.com/dalang/dalang/internal/relational/sql"
)

// settings has PostgreSQL's run-time parameters, by their names in lower case. It is never changed.
type settings map[string]string

func (s settings) with(name, value string) settings {
	changed := maps.Clone(s)
	changed[name] = value
	return changed
}

// A setting is one that clients set or ask for.
type setting struct {
	usual string
	// accept returns a value as it is shown. Without it, the setting cannot be changed.
	accept func(value string) (string, error)
}

// anything is for a setting that changes nothing here.
func anything(value string) (string, error) { return value, nil }

// only is for a setting that has one value here, which may be spelled in other ways.
func only(usual, spellings string) setting {
	return setting{usual, func(value string) (string, error) {
		if matches, _ := regexp.MatchString(`(?i)^(`+spellings+`)$`, value); !matches {
			return "", errorf(notSupported, "it can only be %s", usual)
		}
		return usual, nil
	}}
}

// Each statement reads the tables as they are when it starts, so no stricter level can be promised.
var isolation = only("read committed", "read (un)?committed")

var knownSettings = map[string]setting{
	"server_version":        {usual: "18.0 (dalang)"},
	"server_version_num":    {usual: "180000"},
	"server_encoding":       {usual: "UTF8"},
	"integer_datetimes":     {usual: "on"},
	"is_superuser":          {usual: "off"},
	"in_hot_standby":        {usual: "off"},
	"lc_collate":            {usual: "C"},
	"lc_ctype":              {usual: "C"},
	"max_identifier_length": {usual: "63"},
	"max_index_keys":        {usual: "32"},

	"default_table_access_method": {usual: "heap"},

	"client_encoding":               only("UTF8", "utf-?8|'utf-?8'|unicode|sql_ascii"),
	"datestyle":                     only("ISO, MDY", "iso(, *(mdy|dmy|ymd))?"),
	"intervalstyle":                 only("postgres", "postgres"),
	"bytea_output":                  only("hex", "hex"),
	"standard_conforming_strings":   only("on", "on|true"),
	"transaction_isolation":         isolation,
	"default_transaction_isolation": isolation,

	"timezone":                      {"UTC", acceptZone},
	"search_path":                   {pgcatalog.EverySchema, anything},
	"statement_timeout":             {"0", acceptTime},
	"transaction_read_only":         {"off", acceptSwitch},
	"default_transaction_read_only": {"off", acceptSwitch},

	"application_name":                    {"", anything},
	"client_min_messages":                 {"notice", anything},
	"extra_float_digits":                  {"1", anything},
	"idle_in_transaction_session_timeout": {"0", anything},
	"jit":                                 {"off", anything},
	"lock_timeout":                        {"0", anything},
	"work_mem":                            {"4MB", anything},
}

// reportedSettings are sent whenever they change, under these spellings.
var reportedSettings = strings.Fields(`application_name client_encoding DateStyle default_transaction_read_only
	in_hot_standby integer_datetimes IntervalStyle is_superuser search_path server_encoding server_version
	session_authorization standard_conforming_strings TimeZone`)

func acceptSwitch(value string) (string, error) {
	isOn, isValid := table.ParseBool(value)
	switch {
	case !isValid:
		return "", errorf(invalidParameter, "it is on or off")
	case isOn:
		return "on", nil
	}
	return "off", nil
}

func acceptTime(value string) (string, error) {
	_, err := parseTime(value)
	return value, err
}

// parseTime takes milliseconds, or a number with a unit.
func parseTime(value string) (time.Duration, error) {
	if _, err := strconv.Atoi(value); err == nil {
		value += "ms"
	}
	length, err := time.ParseDuration(strings.NewReplacer(" ", "", "min", "m").Replace(value))
	if err != nil || length < 0 {
		return 0, errorf(invalidParameter, "it takes milliseconds, or a time such as 30s")
	}
	return length, nil
}

// acceptZone gives a name of the tz database, which has one for each offset of whole hours too.
func acceptZone(value string) (string, error) {
	zone, err := table.LoadZone(value)
	name := zone.Location().String()
	_, seconds := time.Now().In(zone.Location()).Zone()
	if name == "" {
		name = fmt.Sprintf("Etc/GMT%+d", -seconds/3600)
	}
	_, errOfName := table.LoadZone(name)
	// PostgreSQL takes the sign of a bare offset now this way and now that.
	isBare := strings.IndexAny(value, "+-") == 0
	if cmp.Or(err, errOfName) != nil || isBare || zone.Location().String() == "" && seconds%3600 != 0 {
		return "", errorf(invalidParameter, "it takes UTC, or a time zone such as Europe/Berlin")
	}
	return name, nil
}

// zone is nil for UTC.
func (c *connection) zone() *table.Zone {
	name := c.settings["timezone"]
	if name != c.zoneName {
		c.zoneName = name
		c.loadedZone, _ = table.LoadZone(name) // it has been accepted
	}
	return c.loadedZone
}

func (s settings) searchPath() (schemas []string) {
	for schema := range strings.SplitSeq(s["search_path"], ",") {
		schemas = append(schemas, strings.Trim(schema, ` "`))
	}
	return schemas
}

// timeout bounds a step of the round. A client may shorten the server's limit.
func (c *connection) timeout() time.Duration {
	own, _ := parseTime(c.settings["statement_timeout"]) // it has been accepted
	return min(cmp.Or(own, c.options.Timeout), c.options.Timeout)
}

// accepted returns the value that a setting gets.
func (c *connection) accepted(name, value string) (string, error) {
	const mostBytes = 4 << 10
	known, exists := knownSettings[name]
	switch {
	case !exists:
		return "", errorf(noSuchObject, "%v", table.NoSuch("setting", name, slices.Sorted(maps.Keys(knownSettings))))
	case known.accept == nil:
		return "", errorf(fixedSetting, "the setting %s cannot be changed", name)
	case len(value) > mostBytes:
		return "", errorf(limitExceeded, "the value of %s is longer than the limit of 4 KiB", name)
	}
	shown, err := known.accept(value)
	if err != nil {
		return "", errorf(classify(err).code, "the setting %s cannot be %s: %v", name, table.Quote(value), err)
	}
	// Pools set this as a matter of course, so it is no error. The server stays as it is.
	if strings.HasSuffix(name, "read_only") && !c.options.Unrestricted {
		return "on", nil
	}
	return shown, nil
}

// takeSettings starts with the usual ones, and those of the client's first message.
func (c *connection) takeSettings(given map[string]string) error {
	c.initial = settings{"session_authorization": c.user}
	for name, known := range knownSettings {
		c.initial[name] = known.usual
	}
	wanted := map[string]string{
		"timezone": c.session.Zone().String(), "transaction_read_only": "off", "default_transaction_read_only": "off",
	}
	for option := range strings.FieldsSeq(given["options"]) {
		name, value, hasValue := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(option, "-c"), "--"), "=")
		if hasValue {
			wanted[strings.ReplaceAll(strings.ToLower(name), "-", "_")] = value
		}
	}
	for name, value := range given {
		if !slices.Contains([]string{"user", "database", "options"}, name) {
			wanted[strings.ToLower(name)] = value
		}
	}
	for name, value := range wanted {
		shown, err := c.accepted(name, value)
		if err != nil {
			return err
		}
		c.initial[name] = shown
	}
	c.state = state{settings: c.initial, lasting: c.initial, views: sql.Views{}}
	return nil
}

func (c *connection) reportSettings() {
	for _, spelling := range reportedSettings {
		name := strings.ToLower(spelling)
		if c.reported == nil || c.reported[name] != c.settings[name] {
			c.send(&pgproto3.ParameterStatus{Name: spelling, Value: cString(c.settings[name])})
		}
	}
	c.reported = c.settings
}
