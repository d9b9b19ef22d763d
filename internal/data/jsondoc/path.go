package jsondoc

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Path picks parts of a document, in the language of SQL/JSON: $.items[*] ? (@.price > 10).name
//
// Each step makes a sequence of values of the one before. It has the standard's lax mode, in which a step that wants an
// object looks into each element of an array, one that wants an array takes any other value for its only element, and
// what is missing is no error.
type Path struct {
	// fromRoot says that it starts at $. Within a filter it may start at @, the value that is being tested.
	fromRoot bool
	steps    []step
}

// A step gives the parts of one value. Values are passed as they are written.
type step func(value, root string) []string

// Query returns what the path picks.
func (p Path) Query(doc string) []string { return p.from(Trim(doc), Trim(doc)) }

func (p Path) from(current, root string) []string {
	values := []string{current}
	if p.fromRoot {
		values[0] = root
	}
	for _, step := range p.steps {
		var next []string
		for _, value := range values {
			next = append(next, step(value, root)...)
		}
		values = next
	}
	return values
}

// unwrapped returns the elements of an array, and any other value alone.
func unwrapped(value, _ string) []string {
	if KindOf(value) == Array {
		return slices.Collect(Elements(value))
	}
	return []string{value}
}

var pathTokens = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\d+(?:\.\d+)?|[\pL_][\pL\d_]*|[=!<>]=|<>|&&|\|\||\*\*|\S`)

// A pathParser descends recursively. After a mistake it finds no more tokens, so that every loop ends.
type pathParser struct {
	tokens []string
	err    error
}

// ParsePath reads one.
func ParsePath(text string) (Path, error) {
	const longest = 10_000
	if len(text) > longest {
		return Path{}, fmt.Errorf("the JSON path is longer than the limit of %d bytes", longest)
	}
	p := &pathParser{tokens: pathTokens.FindAllString(text, -1)}
	p.accept("lax")
	if p.peek() != "$" {
		p.fail()
	}
	path := p.path()
	if p.peek() != "" {
		p.fail()
	}
	if p.err != nil {
		return Path{}, fmt.Errorf("the JSON path %q %w", text, p.err)
	}
	return path, nil
}

func (p *pathParser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return p.tokens[0]
}

func (p *pathParser) take() string {
	token := p.peek()
	p.tokens = p.tokens[min(len(p.tokens), 1):]
	return token
}

func (p *pathParser) accept(token string) bool {
	if p.peek() != token {
		return false
	}
	p.take()
	return true
}

func (p *pathParser) expect(token string) {
	if !p.accept(token) {
		p.fail()
	}
}

func (p *pathParser) fail() {
	if p.err == nil && len(p.tokens) == 0 {
		p.err = errors.New("ends too early")
	} else if p.err == nil {
		p.err = fmt.Errorf("has %s where that is not supported", p.peek())
	}
	p.tokens = nil
}

func (p *pathParser) path() (path Path) {
	path.fromRoot = p.take() == "$"
	for {
		switch {
		case p.accept("."):
			path.steps = append(path.steps, p.member()...)
		case p.accept("["):
			path.steps = append(path.steps, p.subscripts())
		case p.accept("?"):
			path.steps = append(path.steps, unwrapped, p.filter())
		default:
			return path
		}
	}
}

var pathName = regexp.MustCompile(`^[\pL_]`)

func (p *pathParser) member() []step {
	if p.accept("*") {
		return []step{unwrapped, allMembers}
	}
	if len(p.tokens) > 1 && p.tokens[1] == "(" {
		return []step{p.method()}
	}
	if !pathName.MatchString(p.peek()) && !p.atString() {
		p.fail()
		return nil
	}
	key := Text(p.take())
	return []step{unwrapped, func(value, _ string) []string {
		if member := Member(value, key); member != "" {
			return []string{member}
		}
		return nil
	}}
}

func (p *pathParser) atString() bool {
	return strings.HasPrefix(p.peek(), `"`) && new(Checker).IsValid(p.peek())
}

func allMembers(value, _ string) (members []string) {
	if KindOf(value) == Object {
		for _, member := range Members(value) {
			members = append(members, member)
		}
	}
	return members
}

func (p *pathParser) method() (method step) {
	switch {
	case p.accept("size"):
		method = func(value, root string) []string { return []string{strconv.Itoa(len(unwrapped(value, root)))} }
	case p.accept("type"):
		method = func(value, _ string) []string { return []string{Quote(KindOf(value).String())} }
	}
	p.expect("(")
	p.expect(")")
	return method
}

// A subscript is a position, which may be counted from the last.
type subscript struct{ offset, timesLast int }

func (p *pathParser) subscripts() step {
	if p.accept("*") {
		p.expect("]")
		return unwrapped
	}
	var ranges [][2]subscript
	for ranges == nil || p.accept(",") {
		first := p.subscript()
		last := first
		if p.accept("to") {
			last = p.subscript()
		}
		ranges = append(ranges, [2]subscript{first, last})
	}
	p.expect("]")
	return func(value, root string) (picked []string) {
		elements := unwrapped(value, root)
		last := len(elements) - 1
		for _, r := range ranges {
			from, to := max(r[0].offset+r[0].timesLast*last, 0), min(r[1].offset+r[1].timesLast*last, last)
			if from <= to {
				picked = append(picked, elements[from:to+1]...)
			}
		}
		return picked
	}
}

func (p *pathParser) subscript() subscript {
	// DuckDB counts back from the end with [#-1].
	switch {
	case p.accept("#"):
		p.expect("-")
		return subscript{1 - p.count(), 1}
	case !p.accept("last"):
		return subscript{p.count(), 0}
	case p.accept("-"):
		return subscript{-p.count(), 1}
	}
	return subscript{0, 1}
}

func (p *pathParser) count() int {
	n, err := strconv.ParseInt(p.peek(), 10, 32)
	if err != nil {
		p.fail()
	}
	p.take()
	return int(n)
}
