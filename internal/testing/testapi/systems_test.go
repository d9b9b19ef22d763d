package testapi

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// To compile for another system starts with its whole standard library, so only make soak does that.
// Checking the types finds the same mistakes in seconds, since it can skip the bodies of others' functions.
func TestTypesOnOtherSystems(t *testing.T) {
	watch(t)
	for _, system := range []string{"darwin", "windows"} {
		t.Run(system, func(t *testing.T) {
			c := checker{t: t, files: token.NewFileSet(), checked: map[string]*types.Package{"unsafe": types.Unsafe}}
			for _, p := range listFor(t, system, Module, Module+"/platform/spark", Module+"/platform/flink") {
				if p.ImportPath != "unsafe" {
					c.check(p)
				}
			}
			if c.checked[Module] == nil {
				t.Error("the root package was not listed")
			}
		})
	}
}

type listedPackage struct {
	ImportPath, Dir string
	GoFiles         []string
	// ImportMap has the real paths of the standard library's vendored imports.
	ImportMap map[string]string
}

// listFor returns some packages with their dependencies, as a system builds them. Each comes after its imports.
func listFor(t *testing.T, system string, paths ...string) (packages []listedPackage) {
	args := append([]string{"list", "-deps", "-json=ImportPath,Dir,GoFiles,ImportMap"}, paths...)
	command := exec.Command("go", args...)
	command.Env = append(os.Environ(), "GOOS="+system, "CGO_ENABLED=0")
	command.Stderr = os.Stderr
	listed, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	for decoder := json.NewDecoder(bytes.NewReader(listed)); decoder.More(); {
		var p listedPackage
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		packages = append(packages, p)
	}
	return packages
}

type checker struct {
	t       *testing.T
	files   *token.FileSet
	checked map[string]*types.Package
	// current is the package that is being checked.
	current listedPackage
}

func (c *checker) Import(path string) (*types.Package, error) {
	if vendored, isVendored := c.current.ImportMap[path]; isVendored {
		path = vendored
	}
	return c.checked[path], nil
}

func (c *checker) check(p listedPackage) {
	var parsed []*ast.File
	for _, name := range p.GoFiles {
		file, err := parser.ParseFile(c.files, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			c.t.Fatal(err)
		}
		parsed = append(parsed, file)
	}
	c.current = p
	config := types.Config{Importer: c, IgnoreFuncBodies: !strings.HasPrefix(p.ImportPath, Module)}
	checked, err := config.Check(p.ImportPath, c.files, parsed, nil)
	if err != nil {
		c.t.Fatal(err)
	}
	c.checked[p.ImportPath] = checked
}
