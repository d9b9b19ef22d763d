package table

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/dalang/dalang/internal/system/config"
)

// spellings are ever looser forms of a name. The first under which any name matches decides.
var spellings = []func(string) string{
	func(name string) string { return name },
	strings.ToLower,
	func(name string) string { return strings.Join(strings.Fields(strings.ToLower(name)), "_") },
	Bare,
}

// Bare returns a name in lower case, without what separates its words.
func Bare(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// Match lists the names that a name in a query stands for. Case does not
// matter and an underscore stands for a space, but an exact match comes first.
func Match(name string, names []string) []int {
	return match(name, names, spellings[:len(spellings)-1])
}

// MatchField is Match for the name of a Go field, so that OrderID also finds order_id.
func MatchField(name string, names []string) []int { return match(name, names, spellings) }

func match(name string, names []string, spellings []func(string) string) (found []int) {
	for _, spell := range spellings {
		wanted := spell(name)
		for i, candidate := range names {
			if spell(candidate) == wanted {
				found = append(found, i)
			}
		}
		if found != nil {
			break
		}
	}
	return found
}

// FindField returns the one column that a field reads.
func FindField(name string, names []string) (int, error) {
	switch found := MatchField(name, names); len(found) {
	case 0:
		return 0, NoSuch("column", name, names)
	case 1:
		return found[0], nil
	default:
		return 0, fmt.Errorf("%q could be the column %q or %q", name, names[found[0]], names[found[1]])
	}
}

// NoSuch is the error for an unknown name. It gives the nearest one after a near miss, and all if they are few.
func NoSuch(what, name string, names []string) error {
	const mostListed = 30
	missing := fmt.Sprintf("there is no %s %q", what, name)
	nearest, all := config.Nearest(name, names), strings.Join(names, ", ")
	areSeveral := 1 < len(names) && len(names) <= mostListed
	switch {
	case nearest != "" && areSeveral:
		return fmt.Errorf("%s; the nearest is %q, of %s", missing, nearest, all)
	case nearest != "":
		return fmt.Errorf("%s; the nearest is %q", missing, nearest)
	case areSeveral:
		return fmt.Errorf("%s; there are %s", missing, all)
	case len(names) == 1:
		return fmt.Errorf("%s; there is only %s", missing, all)
	}
	return errors.New(missing)
}
