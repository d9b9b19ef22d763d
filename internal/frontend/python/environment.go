package python

import (
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"

	workers "github.com/dalang/dalang/internal/engine/worker"
)

// A Client is what a worker needs to know of the process that pickled the functions. All of it is optional.
type Client struct {
	// Version is such as 3.12.
	Version    string   `json:"version,omitempty"`
	Executable string   `json:"executable,omitempty"`
	Path       []string `json:"path,omitempty"`
	Folder     string   `json:"folder,omitempty"`
	// Modules has, by name, those that a node may lack.
	Modules map[string]Module `json:"modules,omitempty"`
	// Classes has the pickles of the script's own.
	Classes map[string]string `json:"classes,omitempty"`
	// State has the variables and settings that the job's functions can reach. The module state reads it.
	State string `json:"state,omitempty"`
	// LocalState has all changes to the environment variables, and so is only for workers beside the driver.
	LocalState string `json:"localState,omitempty"`
}

// A Module is Python source.
type Module struct {
	Source string `json:"source"`
	File   string `json:"file,omitempty"`
	// Path is nil unless it is a package.
	Path []string `json:"path"`
}

// An Environment says how to start a worker. It can be shipped.
type Environment struct {
	configured, executable, version string
	client                          string // as JSON
	digest                          [sha256.Size]byte
	// state differs from job to job, so it is no part of the digest, and a worker takes each in turn.
	state jobState
	// trusts turns off the checks of what functions read and change.
	trusts bool
	// adviser names what takes samples to the client, if that compares them.
	adviser string
}

type jobState struct {
	// key is equal for equal states.
	key               [sha256.Size]byte
	everywhere, local string
}

// NewEnvironment returns that of a client. interpreter, if not empty, is the one to use on every node.
func NewEnvironment(interpreter string, c Client) Environment {
	state := newJobState(c.State, c.LocalState)
	c.State, c.LocalState = "", ""
	client, _ := json.Marshal(c) // it holds only text
	digest := sha256.Sum256(append(client, interpreter...))
	return Environment{
		configured: interpreter, executable: c.Executable, version: c.Version, client: string(client),
		digest: digest, state: state,
	}
}

// Comparing returns e with workers that send samples of their calls to compare, until ctx ends. It returns the verdict,
// or nil. The module comparing has the form of both.
func (e Environment) Comparing(ctx context.Context, compare func(sample []byte) []byte) Environment {
	e.adviser = workers.Advise(ctx, compare)
	return e
}

// Trusting returns e with the workers' checks turned off. Its workers are its own, as they may have drifted.
func (e Environment) Trusting() Environment {
	e.trusts = true
	e.digest = sha256.Sum256(e.digest[:])
	return e
}

func newJobState(everywhere, local string) jobState {
	return jobState{sha256.Sum256([]byte(everywhere + " " + local)), everywhere, local}
}

// forNodes leaves out what must not leave the driver's machine.
func (e Environment) forNodes() Environment {
	e.state = newJobState(e.state.everywhere, "")
	return e
}

// InterpreterVariable names the Python that the command was installed with.
const InterpreterVariable = "DALANG_PYTHON"

// Interpreter finds the Python to run on this machine.
func (e Environment) Interpreter() (string, error) {
	candidates := []string{e.executable, os.Getenv(InterpreterVariable), "python" + cmp.Or(e.version, "3"), "python3"}
	if e.configured != "" {
		candidates = []string{e.configured}
	}
	var err error
	for _, name := range candidates {
		var path string
		path, err = exec.LookPath(name)
		if err == nil {
			return path, nil
		}
	}
	host, _ := os.Hostname()
	return "", fmt.Errorf("there is no Python on %s (%w); install it there, or set dalang.python to its path", host, err)
}

// The workers' code travels in the binary, so a node needs only an interpreter.
//
//go:embed dalang_worker/*.py
var sources embed.FS

const workerPackage = "dalang_worker"

var ownModules = sync.OnceValue(func() map[string]Module {
	modules := map[string]Module{}
	files, _ := sources.ReadDir(workerPackage)
	for _, file := range files {
		m := Module{File: workerPackage + "/" + file.Name()}
		source, _ := sources.ReadFile(m.File)
		name := workerPackage + "." + strings.TrimSuffix(file.Name(), ".py")
		m.Source = string(source)
		if file.Name() == "__init__.py" {
			name, m.Path = workerPackage, []string{}
		}
		modules[name] = m
	}
	return modules
})

// starter runs the module boot, whose source it reads first.
// A file in the working folder must not hide a standard module.
const starter = `import sys; sys.path[:] = filter(None, sys.path); ` +
	`host = open(3, "rb"); exec(host.read(int(host.readline()))); boot(host)`

// greeting is what starter and boot read.
func (e Environment) greeting() []byte {
	own, _ := json.Marshal(ownModules()) // it holds only text
	boot := ownModules()[workerPackage+".boot"].Source
	return fmt.Appendf(nil, "%d\n%s%s\n%s\n", len(boot), boot, own, e.client)
}
