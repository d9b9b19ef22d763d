package pgwire

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/dalang/dalang/internal/data/expr"
	"github.com/dalang/dalang/internal/frontend/server"
	"github.com/dalang/dalang/internal/relational/sql"
	"github.com/dalang/dalang/internal/system/storage"
)

// The SQLSTATE codes, by which programs tell errors apart.
const (
	warning              = "01000"
	protocolViolation    = "08P01"
	notSupported         = "0A000"
	dataException        = "22000"
	datetimeOverflow     = "22008"
	invalidEncoding      = "22021"
	invalidParameter     = "22023"
	invalidText          = "22P02"
	invalidBinary        = "22P03"
	activeTransaction    = "25001"
	readOnly             = "25006"
	noTransaction        = "25P01"
	failedTransaction    = "25P02"
	noSuchStatement      = "26000"
	invalidAuthorization = "28000"
	invalidPassword      = "28P01"
	noSuchCursor         = "34000"
	noSuchSavepoint      = "3B001"
	invalidQuery         = "42000"
	notAllowed           = "42501"
	syntaxError          = "42601"
	noSuchObject         = "42704"
	typeMismatch         = "42804"
	noSuchParameter      = "42P02"
	duplicateCursor      = "42P03"
	duplicateStatement   = "42P05"
	noResources          = "53000"
	tooManyConnections   = "53300"
	limitExceeded        = "54000"
	fixedSetting         = "55P02"
	queryCancelled       = "57014"
	shuttingDown         = "57P01"
	systemError          = "58000"
	noSuchFile           = "58P01"
	internalError        = "XX000"
)

// A sqlError is one that is ready for the client.
type sqlError struct {
	code, message string
	// position counts characters of the client's text from 1, or is 0.
	position int
}

func (e *sqlError) Error() string { return e.message }

func errorf(code, format string, args ...any) *sqlError {
	return &sqlError{code: code, message: fmt.Sprintf(format, args...)}
}

var (
	errCancelled = errorf(queryCancelled, "canceling statement due to user request")
	errShutdown  = errorf(shuttingDown, "the server is shutting down")
	errLeft      = errors.New("its client went away")
)

func (e *sqlError) response(severity string) *pgproto3.ErrorResponse {
	return &pgproto3.ErrorResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: e.code, Position: int32(e.position),
		Message: cString(e.message),
	}
}

// cString makes a text fit for a field that ends at a zero.
func cString(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", `\0`), "\uFFFD")
}

// located is classify for the error of a statement. It points into the whole text, of which that is a piece.
func located(err error, text string, piece sql.Piece, otherwise string) error {
	offset, cause, isInText := sql.Locate(err, piece.Text)
	if !isInText {
		return err
	}
	position := utf8.RuneCountInString(text[:piece.Offset+offset]) + 1
	return &sqlError{code: codeOf(err, cause, otherwise), message: cause, position: position}
}

func classify(err error) *sqlError {
	if ready, isReady := errors.AsType[*sqlError](err); isReady {
		return ready
	}
	message := strings.TrimPrefix(strings.TrimPrefix(err.Error(), "dalang: "), "SQL: ")
	return &sqlError{code: codeOf(err, message, systemError), message: message}
}

// codeOf goes by an error's type where that tells, and else by dalang's own words for it.
func codeOf(err error, message, otherwise string) string {
	var ofDatabase interface{ SQLState() string }
	var stopped server.Stopped
	var forbidden storage.Forbidden
	var mismatch *expr.TypeError
	switch {
	case errors.As(err, &stopped), errors.Is(err, context.Canceled):
		return queryCancelled
	case server.IsRefusal(err):
		return noResources
	case errors.As(err, &forbidden):
		return notAllowed
	case errors.As(err, &ofDatabase) && !isOfConnection(ofDatabase.SQLState()):
		return ofDatabase.SQLState()
	case errors.As(err, &mismatch):
		return typeMismatch
	}
	// Neither a user's value nor the line of the query must decide.
	firstLine, _, _ := strings.Cut(message, "\n")
	words := quotedPattern.ReplaceAllString(firstLine, `""`)
	for _, wording := range wordings() {
		if wording.pattern.MatchString(words) {
			return wording.code
		}
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		return notAllowed
	case errors.Is(err, fs.ErrNotExist):
		return noSuchFile
	}
	return otherwise
}

// isOfConnection reports whether a client would take a database's code to be about its own connection.
func isOfConnection(code string) bool {
	return strings.HasPrefix(code, "08") || strings.HasPrefix(code, "28") || strings.HasPrefix(code, "57P")
}

var quotedPattern = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\B'(?:[^']|'')*'`)

type wording struct {
	code    string
	pattern *regexp.Regexp
}

var wordings = sync.OnceValue(func() (all []wording) {
	for _, w := range [][2]string{
		{"42P01", `there is no (table|view) |goes by both names`},
		{"3F000", `there is no (schema|database) `},
		{"42703", `there is no column |has no field`},
		{"42883", `there is no (table )?function `},
		{noSuchObject, `there is no (type|setting|option) `},
		{"42702", `"" could be `},
		{"42P07", `the view "" exists`},
		{"42803", `GROUP BY|an aggregate`},
		{notSupported, `is not supported`},
		{"22012", `division by zero`},
		{"21000", `gave more than one row`},
		{"22007", `is not a valid (date|time|interval)|does not match the pattern`},
		{datetimeOverflow, `the years 1 to 9999|there is no (date|time) \d`},
		{"22003", `overflow|underflow|does not fit in|out of (the )?range`},
		{invalidText, `is not a valid|is not a decimal`},
		{invalidEncoding, `not (valid )?UTF-8`},
		{limitExceeded, `the limit`},
		{internalError, `panic`},
		{dataException, `, for |line \d+|is undefined for`},
	} {
		all = append(all, wording{w[0], regexp.MustCompile(w[1])})
	}
	return all
})
