package sql

import (
	"slices"
	"strings"
)

// A streamCall is a function in FROM that takes a source, such as tumble(shop.orders, placed, INTERVAL '1 hour').
type streamCall struct {
	place
	function string
	input    *source
	args     []*term
	options  map[string]*term
	// late is where rows go that come too late, or nil.
	late *source
}

// atStreamCall reports whether one comes next.
func (p *parser) atStreamCall() bool {
	functions := []string{"tumble", "hop", "session", "deduplicate", "whole", "cursor"}
	return p.ahead(1).key == "(" && slices.Contains(functions, p.peek().key)
}

func (p *parser) streamCall(tables *int) *streamCall {
	name := p.take()
	call := &streamCall{place: name.place, function: name.key, options: map[string]*term{}}
	return p.enclosed(func() *streamCall {
		p.accept("table") // as the standard has it
		*tables--
		call.input = p.source(tables)
		for p.accept(",") {
			p.streamArgument(call)
		}
		return call
	})
}

func (p *parser) streamArgument(call *streamCall) {
	if p.ahead(1).key != "=>" {
		call.args = append(call.args, p.term())
		return
	}
	label := p.label()
	p.expect("=>")
	name := strings.ToLower(label.text)
	switch {
	case call.options[name] != nil || name == "late" && call.late != nil:
		label.fail("%s is given twice", name)
	case name == "late":
		call.late = p.target()
	default:
		call.options[name] = p.term()
	}
}
