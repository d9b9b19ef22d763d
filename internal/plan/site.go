package plan

import (
	"fmt"
	"path/filepath"
	"runtime"
)

// A Site is the call that built a node. It is resolved only when it is shown.
type Site struct {
	pc uintptr
	// These stand for a call in another process.
	place, function string
	// method is what that process calls the operator, if its API has another word than Go's.
	method string
}

// SiteAt returns the site of a call that was not made in this program.
func SiteAt(place, function string) Site { return Site{place: place, function: function} }

// Calling returns the site of a call that errors name by a method of another language.
func (s Site) Calling(method string) Site {
	s.method = method
	return s
}

// Caller returns the site so many calls above the function that asks.
func Caller(skip int) Site {
	var pc [1]uintptr
	runtime.Callers(skip+2, pc[:])
	return Site{pc: pc[0]}
}

// NoSite is for what no call in a program built, such as the query of a command.
var NoSite Site

func (s Site) String() string {
	if s.pc == 0 {
		return s.place
	}
	frame := s.frame()
	return fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line)
}

// Function names the one that made the call.
func (s Site) Function() string {
	if s.pc == 0 {
		return s.function
	}
	return s.frame().Function
}

func (s Site) frame() runtime.Frame {
	frame, _ := runtime.CallersFrames([]uintptr{s.pc}).Next()
	return frame
}

// Label names an operator as errors do: by kind, given name and source line.
func Label(kind, name string, site Site) string {
	if site.method != "" {
		kind = site.method
	}
	if name != "" {
		kind = fmt.Sprintf("%s %q", kind, name)
	}
	if place := site.String(); place != "" {
		return kind + " at " + place
	}
	return kind
}
