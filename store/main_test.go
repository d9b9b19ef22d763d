// Package store_test is the suite that every store passes.
package store_test

import (
	"crypto/rand"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dalang/dalang"
	. "github.com/dalang/dalang/internal/testing/harness"
	"github.com/dalang/dalang/internal/testing/teststore"
	_ "github.com/dalang/dalang/store/azure"
	_ "github.com/dalang/dalang/store/gcs"
	_ "github.com/dalang/dalang/store/hdfs"
	_ "github.com/dalang/dalang/store/s3"
)

func TestMain(m *testing.M) {
	dalang.Init()
	// Nothing of the machine's own may be found, and no request may leave loopback.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); slices.ContainsFunc([]string{"AWS_", "AZURE_", "GOOGLE_", "HADOOP_", "STORAGE_"}, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			_ = os.Unsetenv(name)
		}
	}
	proxy := httptest.NewServer(http.HandlerFunc(answerForDomains))
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"HTTP_PROXY": proxy.URL, "HTTPS_PROXY": "127.0.0.1:1", "NO_PROXY": "127.0.0.1",
	} {
		_ = os.Setenv(name, value)
	}
	os.Exit(m.Run())
}

// domains has the handlers of made-up domains, for tests that need a name in the host.
var domains sync.Map

func serveDomain(t *testing.T, domain string, handler http.Handler) {
	domains.Store(domain, handler)
	t.Cleanup(func() { domains.Delete(domain) })
}

// answerForDomains is a proxy that passes nothing on.
func answerForDomains(w http.ResponseWriter, r *http.Request) {
	_, parent, _ := strings.Cut(r.Host, ".")
	for _, domain := range []string{r.Host, parent} {
		if handler, known := domains.Load(domain); known {
			handler.(http.Handler).ServeHTTP(w, r)
			return
		}
	}
	http.Error(w, "no request may leave loopback", http.StatusTeapot)
}

// A place is a folder of one test in a store, with a session that reaches it.
type place struct {
	*Harness
	t      *testing.T
	store  *teststore.Store
	prefix string
}

func (p place) url(name string) string { return p.store.Root + p.prefix + name }

func (p place) put(namesAndContents ...string) {
	p.t.Helper()
	for pair := range slices.Chunk(namesAndContents, 2) {
		Must(p.t, p.store.Put(p.prefix+pair[0], pair[1]))
	}
}

// keys lists a folder as another reader would.
func (p place) keys(folder string) []string {
	p.t.Helper()
	keys, err := p.store.Keys(p.prefix + folder)
	Must(p.t, err)
	for i := range keys {
		keys[i] = strings.TrimPrefix(keys[i], p.prefix+folder)
	}
	return slices.Sorted(slices.Values(keys))
}

func (p place) write(name string, mode dalang.Mode, lines ...string) error {
	return p.FromSlice(lines).Write(p.t.Context(), dalang.TextFile(p.url(name)), mode)
}

func (p place) want(name string, lines ...string) {
	p.t.Helper()
	Want(p.t, p.ReadText(p.url(name)), lines...)
}

// with returns the place under a session of its own.
func (p place) with(address string, more dalang.Config) place {
	config := dalang.Config(p.store.Config(address))
	maps.Copy(config, more)
	p.Harness = NewHarness(p.t, config)
	return p
}

// behind returns the place as it is reached through a proxy.
func (p place) behind(more dalang.Config, choose func(*http.Request) teststore.Fault) (place, *teststore.Proxy) {
	proxy := teststore.NewProxy(p.store.Address, choose)
	p.t.Cleanup(proxy.Close)
	return p.with(proxy.Address, more), proxy
}

// Cases under Bulk move much data, which is slow under the race detector. So make test runs them without it.
type cases = map[string]func(*testing.T, place)

var forAll = cases{
	"FoldersAndGlobs": testFoldersAndGlobs, "OddKeys": testOddKeys, "ChangeDuringRead": testChangeDuringRead,
	"Modes": testModes, "OthersOutput": testOthersOutput, "Partitions": testPartitions, "ReplacedPartitions": testReplacedPartitions, "LateAttempt": testLateAttempt,
	"KilledRun": testKilledRun, "ConcurrentWriters": testConcurrentWriters, "Manifest": testManifest,
	"Cancel": testCancel, "Errors": testErrors, "Credentials": testCredentials,
	"AddedParts": testAddedParts, "AddedDuringOverwrite": testAddedDuringOverwrite,
	"CopiedOver": testCopiedOver, "RestoredManifest": testRestoredManifest, "Delta": testDelta,
	"NamedJobs": testNamedJobs,

	"Bulk/Pages": testPages, "Bulk/Formats": testFormats, "Bulk/LargeObjects": testLargeObjects,
	"Bulk/FailedJob": testFailedJob,
}

var overHTTP = cases{
	"ReadsAhead": testReadsAhead, "BoundedRetries": testBoundedRetries, "LostCommit": testLostCommit,
	"CancelDuringStall": testCancelDuringStall, "Unavailable": testUnavailable,
	"ChangeDuringCommit": testChangeDuringCommit, "LostDeltaCommit": testLostDeltaCommit, "Renewal": testRenewal,

	"Bulk/FewColumnsMoveFewBytes": testFewColumnsMoveFewBytes, "Bulk/FewRowsMoveFewBytes": testFewRowsMoveFewBytes,
	"Bulk/Faults": testFaults,
}

func run(t *testing.T, start func() (*teststore.Store, error), more ...cases) {
	if testing.Short() {
		t.Skip("needs a server")
	}
	store, err := start()
	Must(t, err)
	t.Cleanup(store.Stop)
	all := maps.Clone(forAll)
	for _, some := range more {
		maps.Copy(all, some)
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		t.Run(name, func(t *testing.T) {
			all[name](t, place{t: t, store: store,
				prefix: path.Base(name) + rand.Text()[:4] + "/"}.with(store.Address, nil))
		})
	}
}

func TestS3(t *testing.T) {
	run(t, teststore.S3, overHTTP, cases{"BatchCutAtEachStep": testBatchCutAtEachStep})
}
func TestGCS(t *testing.T)   { run(t, teststore.GCS, overHTTP, onGCS) }
func TestAzure(t *testing.T) { run(t, teststore.Azure, overHTTP, onAzure) }
func TestHDFS(t *testing.T)  { run(t, teststore.HDFS, onHDFS) }
