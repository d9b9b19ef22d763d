package main

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/dalang/dalang/internal/job/executor"
	"github.com/dalang/dalang/internal/relational/sql"
	"github.com/dalang/dalang/internal/testing/testdocs"
)

// call matches the arguments of the command in a script, up to a comment, a redirection or another command.
var call = regexp.MustCompile(`(?m)(?:^|[|&;] )(?:\$ )?(?:\w+=\S* )*(?:\S*/)?dalang ((?:"(?:\\.|[^"\\])*"|'[^']*'|\\\n|[^\n"'#<>|&;])*)`)

// The manual's calls name servers that do not exist, so they are checked and not run.
func TestDocsCallTheCommandRightly(t *testing.T) {
	testdocs.EachBlock(t, "sh", func(t *testing.T, b testdocs.Block) {
		for _, match := range call.FindAllStringSubmatch(b.Code, -1) {
			if err := checkCall(match[1]); err != nil {
				t.Errorf("dalang %s: %v", match[1], err)
			}
		}
	})
	for arguments, want := range map[string]string{
		"sumbit x":                       "unknown command",
		"sql --fast 'SELECT 1'":          "unknown flag",
		"sql SELECT 1":                   "one query",
		"sql 'SELECT * FORM t'":          "FORM",
		"serve --db shop":                "NAME=URL",
		"serve --set dalang.memroy=1GiB": "unknown configuration key",
	} {
		if err := checkCall(arguments); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want an error with %q", arguments, err, want)
		}
	}
}

func checkCall(arguments string) error {
	words, err := exec.Command("sh", "-f", "-c", `printf '%s\0' `+arguments).Output()
	if err != nil {
		return err
	}
	root := rootCommand()
	for _, c := range append(root.Commands(), root) {
		c.RunE = checkArguments
	}
	root.SetOut(&strings.Builder{})
	root.SetArgs(strings.Split(strings.TrimSuffix(string(words), "\x00"), "\x00"))
	return root.Execute()
}

func checkArguments(c *cobra.Command, args []string) error {
	if c.Name() == "sql" && len(args) > 0 && args[0] != "-" {
		if _, err := sql.Script(args[0], nil, nil); err != nil {
			return err
		}
	}
	pairs, _ := c.Flags().GetStringArray("set")
	databases, _ := c.Flags().GetStringArray("db")
	platforms, _ := c.Flags().GetString("platforms")
	return checkConfiguration(configFlags{platforms: platforms, pairs: pairs}, databases)
}

// checkConfiguration opens a session, which contacts nobody.
func checkConfiguration(flags configFlags, urls databaseFlags) error {
	databases, err := urls.open()
	if err != nil {
		return err
	}
	flags.quiet = true
	s, err := flags.session(databases, executor.Options{})
	if s == nil {
		return err
	}
	defer s.Close()
	if warnings, _ := s.Configured(); len(warnings) > 0 {
		return cmp.Or(err, errors.New(warnings[0]))
	}
	return err
}

func TestDocsUseKnownKeys(t *testing.T) {
	testdocs.EachBlock(t, "properties", func(t *testing.T, b testdocs.Block) {
		if err := checkConfiguration(configFlags{files: []string{file(t, b.Code)}}, nil); err != nil {
			t.Error(err)
		}
	})
}

// A synopsis is no shell, and so is in a block without a language.
func TestSynopsesHaveRealFlags(t *testing.T) {
	testdocs.EachBlock(t, "", func(t *testing.T, b testdocs.Block) {
		for _, line := range regexp.MustCompile(`(?m)^dalang (\w+).*`).FindAllStringSubmatch(b.Code, -1) {
			c, _, err := rootCommand().Find(line[1:])
			if err != nil {
				t.Fatal(err)
			}
			for _, flag := range regexp.MustCompile(`--([\w-]+)`).FindAllStringSubmatch(line[0], -1) {
				if c.Flag(flag[1]) == nil {
					t.Errorf("%s has no flag %s", c.CommandPath(), flag[0])
				}
			}
		}
	})
}
