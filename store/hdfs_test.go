package store_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/dalang/dalang"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/teststore"
)

var onHDFS = cases{
	"Umask": testUmask, "KeptPermissions": testKeptPermissions, "ErasureCoding": testErasureCoding,

	"Bulk/CutConnections": testCutConnections,
}

// shell runs a command of Hadoop's own, whose last argument is a name in the place. It returns the different lines.
func (p place) shell(args ...string) []string {
	p.t.Helper()
	args[len(args)-1] = "/" + teststore.Bucket + "/" + p.prefix + args[len(args)-1]
	printed, err := p.store.Shell(args...)
	Must(p.t, err)
	lines := strings.FieldsFunc(printed, func(r rune) bool { return r == '\n' })
	slices.Sort(lines)
	return slices.Compact(lines)
}

func testUmask(t *testing.T, p place) {
	Must(t, p.write("usual", dalang.Create, "a"))
	Equal(t, p.shell("-stat", "%a", "usual"), []string{"644"})

	conf := t.TempDir()
	const site = "<configuration><property><name>fs.permissions.umask-mode</name>" +
		"<value>027</value></property></configuration>"
	Must(t, os.WriteFile(conf+"/core-site.xml", []byte(site), 0o666))
	t.Setenv("HADOOP_CONF_DIR", conf)
	Must(t, errors.Join(p.write("file", dalang.Create, "a"), p.write("folder/", dalang.Create, "a")))
	Equal(t, p.shell("-stat", "%a", "{file,folder/*}"), []string{"640"})
	Equal(t, p.shell("-stat", "%a", "folder"), []string{"750"})
}

func testKeptPermissions(t *testing.T, p place) {
	const all = "{file,folder/*}"
	rewrite := func(p place, mode dalang.Mode) {
		Must(t, errors.Join(p.write("file", mode, "a"), p.write("folder/", mode, "a")))
	}
	rewrite(p, dalang.Create)
	for _, mode := range []string{"440", "600", "666"} {
		p.shell("-chmod", mode, all)
		for _, how := range []dalang.Mode{dalang.Overwrite, dalang.Append} {
			rewrite(p, how)
			Equal(t, p.shell("-stat", "%a", all), []string{mode})
		}
	}

	p.shell("-chmod", "440", "file")
	Must(t, p.write("file", dalang.Overwrite, overOnePiece)) // which takes several blocks
	Equal(t, p.shell("-stat", "%a %b", "file"), []string{fmt.Sprint("440 ", len(overOnePiece)+1)})

	// A folder's default ACL must not open what was closed, and a file's own must stay.
	p.shell("-setfacl", "-m", "default:user:eve:rwx", "folder")
	p.shell("-setfacl", "--set", "user::rw-,user:ann:r--,group::---,other::---", all)
	entries := func() []string {
		isComment := func(line string) bool { return strings.HasPrefix(line, "#") }
		return slices.DeleteFunc(p.shell("-getfacl", all), isComment)
	}
	before := entries()
	rewrite(p, dalang.Overwrite)
	Equal(t, entries(), before)
	p.shell("-setfacl", "-b", all)
	rewrite(p, dalang.Overwrite)
	Equal(t, entries(), []string{"group::---", "other::---", "user::rw-"})

	// The superuser keeps the owner and the group. One who cannot must not hand the group's rights to another.
	superuser := p.shell("-stat", "%u", "..")[0]
	p.shell("-chown", "ann:sales", all)
	p.shell("-chmod", "664", all)
	rewrite(p.with("", dalang.Config{"dalang.hdfs.user": superuser}), dalang.Overwrite)
	Equal(t, p.shell("-stat", "%a %u %g", all), []string{"664 ann sales"})
	rewrite(p, dalang.Overwrite)
	Equal(t, p.shell("-stat", "%a %u", all), []string{"644 tester"})
}

func testErasureCoding(t *testing.T, p place) {
	p.shell("-mkdir", "-p", "striped")
	p.shell("-ec", "striped")
	p.put("striped/a", strings.Repeat("a line\n", 400_000))
	WantError(t, ErrorOf(t, p.ReadText(p.url("striped/"))), "striped/a", "erasure coding (XOR-2-1-1024k)")
	for _, name := range []string{"striped/b", "striped/folder/"} {
		WantError(t, p.write(name, dalang.Create, "x"), "erasure coding (XOR-2-1-1024k)")
	}
	Equal(t, p.keys("striped/"), []string{"a"})
}
