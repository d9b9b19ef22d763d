export GOTOOLCHAIN := go1.27.3

# Everything that the targets install goes here, at these versions.
TOOLS := $(CURDIR)/.tools
GOLANGCI_LINT := $(TOOLS)/golangci-lint-v2.15.0/golangci-lint
PYTHON := $(TOOLS)/python/bin/python
PYTHON_READY := $(TOOLS)/python/installed
# The generator of TPC-DS needs the DuckDB of its own version, and so a Python of its own.
TPCDS := $(TOOLS)/duckdb-extension-tpcds-2.0.0
# Each engine comes from its makers' package on PyPI.
SPARK := $(TOOLS)/pyspark-4.3.0
OLD_SPARK := $(TOOLS)/pyspark-3.5.10
FLINK := $(TOOLS)/flink-2.3.0
OLD_FLINK := $(TOOLS)/flink-1.20.5
ENGINES := $(SPARK)/installed $(FLINK)/installed
OLD_ENGINES := $(OLD_SPARK)/installed $(OLD_FLINK)/installed
POSTGRES := $(TOOLS)/conda-postgresql-18.6
MYSQL := $(TOOLS)/conda-mysql-server-9.6.0
# Debian replaces a release by its next patch, so this pins the series.
MARIADB_SERIES ?= 10.11
MARIADB := $(TOOLS)/mariadb-$(MARIADB_SERIES)
# Jars from Maven Central are named by their folder, group, artifact and version.
JARS := $(TOOLS)/jars
JDBC := $(JARS)/bench/org.postgresql+postgresql+42.7.15.jar
SPARK_KAFKA := $(addprefix $(JARS)/bench/,org.apache.spark+spark-sql-kafka-0-10_2.13+4.3.0.jar org.apache.spark+spark-token-provider-kafka-0-10_2.13+4.3.0.jar \
	org.apache.kafka+kafka-clients+4.1.1.jar org.apache.commons+commons-pool2+2.12.1.jar)
HDFS := $(JARS)/hdfs/org.apache.hadoop+hadoop-client-minicluster+3.5.0.jar
# What that jar's YARN needs besides.
YARN := $(addprefix $(JARS)/hdfs/,org.junit.jupiter+junit-jupiter-api+5.13.4.jar org.opentest4j+opentest4j+1.3.0.jar \
	$(foreach part,prov pkix util,org.bouncycastle+bc$(part)-jdk18on+1.82.jar))
# Kubernetes' API server, and the etcd that it needs.
KUBERNETES := $(TOOLS)/conda-kubernetes-server-1.34.3
ETCD := $(TOOLS)/conda-etcd-3.4.16
ICEBERG := $(JARS)/iceberg/org.apache.iceberg+iceberg-spark-runtime-3.5_2.12+1.12.0.jar $(JARS)/iceberg/org.xerial+sqlite-jdbc+3.54.1.0.jar
DELTA := $(JARS)/delta/io.delta+delta-spark_2.12+3.3.2.jar $(JARS)/delta/io.delta+delta-storage+3.3.2.jar
SEAWEEDFS := $(TOOLS)/conda-seaweedfs-4.18
GCS := $(TOOLS)/fake-gcs-server-v1.56.1
NODE := $(TOOLS)/conda-nodejs-22.22.3
AZURITE := $(NODE)/azurite-3.37.0
# Each has its version in a pom.xml.
KAFKA := $(JARS)/kafka/installed
APICURIO := $(JARS)/apicurio/installed
WAYANG := $(JARS)/wayang/installed
STORES := $(SEAWEEDFS)/installed $(GCS)/fake-gcs-server $(AZURITE) $(JARS)/servers.jar
DATABASES := $(POSTGRES)/installed $(MYSQL)/installed $(MARIADB)/installed
# Debian keeps only its latest, so these have no version.
BROWSER := $(TOOLS)/chromium
EMULATOR := $(TOOLS)/qemu
PROSE := $(TOOLS)/jargon-text
export DALANG_TEST_BROWSER := $(BROWSER)
export DALANG_TEST_POSTGRES := $(POSTGRES)
export DALANG_TEST_MYSQL := $(MYSQL)
export DALANG_TEST_MARIADB := $(MARIADB)/usr
export DALANG_TEST_SEAWEEDFS := $(SEAWEEDFS)
export DALANG_TEST_GCS := $(GCS)
export DALANG_TEST_AZURITE := $(NODE)
export DALANG_TEST_KUBERNETES := $(KUBERNETES)
export DALANG_TEST_ETCD := $(ETCD)
export DALANG_TEST_JARS := $(JARS)
export DALANG_TEST_PYTHON := $(PYTHON)
export SPARK_HOME := $(SPARK)/pyspark
export DALANG_TEST_OLD_SPARK := $(OLD_SPARK)/pyspark
export FLINK_HOME := $(FLINK)/pyflink
export DALANG_TEST_OLD_FLINK := $(OLD_FLINK)/pyflink

# A bridge is compiled against the oldest engine that is installed.
MKJAR := go run ./internal/engine/cluster/mkjar
SPARK_JAR := platform/spark/bridge.jar '$(OLD_SPARK)/pyspark/jars/*' $(wildcard internal/engine/cluster/java/*/*.java platform/spark/java/*/*.java)
FLINK_JAR := platform/flink/bridge.jar '$(OLD_FLINK)/pyflink/lib/*' $(wildcard internal/engine/cluster/java/*/*.java platform/flink/java/*/*.java)
PEERS_JAR := $(TOOLS)/peers.jar '$(OLD_SPARK)/pyspark/jars/*:$(OLD_FLINK)/pyflink/lib/*' $(wildcard bench/peers/*.java)

# make test runs each test once, with the race detector or without. These packages run without: they start hundreds of
# processes, do arithmetic, parse or only plan. The conformance suite and the stores' tests read and write the formats
# under it, Kafka's tests have Spark and Flink under it, and make soak has it watch the rest of what is concurrent.
UNRACED := ./bench/... ./cmd/... ./examples/... ./graph ./ml ./platform/... $(addprefix ./connector/,arrow avro csv delta iceberg json jsonl parquet xlsx) \
	$(addprefix ./internal/,data/expr engine/sqlgen exec/format frontend/calibrate frontend/jsonplan io/bitpack io/jsonrows io/parquetrows \
		io/unsnappy job/optimizer job/report plan relational/... system/config system/plugin testing/...)
# The databases and the stores run under it, but for these tests, which have a cluster, much data or many queries.
SERVICES := ./internal/engine/database ./store
HEAVY := OnSpark|OldSpark|OnFlink|OnClusters|TPCH|Random|Quotients|ReadRanges|TakeTurns|TestCases|TestStatements|^Test(S3|GCS|Azure|HDFS)$$/Bulk
CLUSTERS := ./internal/engine/cluster
RACED = $$(go list ./... | grep -vxF "$$(go list $(UNRACED) $(SERVICES) $(CLUSTERS))")
# Each of these runs the conformance suite once more, with other settings.
REPEATS := ^TestConformance$$/subprocess/(default|one_worker)
# Much of a first run is compiling. It goes faster without data for debuggers, and with fewer collections, which the tests must not inherit.
check test soak lint lint-go clusters unraced race emulated soak-race soak-engines soak-random soak-builds: export GOFLAGS := $(shell go env GOFLAGS 2>/dev/null) -gcflags=all=-dwarf=false
ROOMY := GOGC=800 GOMEMLIMIT=3GiB
GO_TEST := $(ROOMY) go test -vet=off -timeout 20m -exec 'env -u GOGC -u GOMEMLIMIT'
# Inlining is a third of the time that our generic code takes to compile. SQLite's translated C is not ours to check.
# By default every process would sleep for a second as it ends.
RACE := GORACE=atexit_sleep_ms=0 $(GO_TEST) -race '-gcflags=./...=-l -dwarf=false' '-gcflags=modernc.org/sqlite/lib=-race=false -dwarf=false'
# Of a tool, only the standard library and the analyzers run for long enough to repay optimizing.
INSTALL_TOOL = $(ROOMY) GOBIN=$(@D) go install -ldflags=-w '-gcflags=all=-N -l -dwarf=false' $(patsubst %,-gcflags=%=-dwarf=false,std golang.org/x/tools/... honnef.co/...)
# For a JVM that ends within seconds, as Maven's does, and the one in which spark-submit works out its command.
QUICK_JVM := -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
test soak: export SPARK_LAUNCHER_OPTS := $(QUICK_JVM)
FUZZTIME ?= 5s

.PHONY: demo build wheel dist wheel-installed api jars check test compiled clusters unraced race emulated python pytest pytest-install \
	soak soak-race soak-engines soak-random soak-builds soak-ibis spare lint lint-go fuzz bench clean

demo: need-go need-gcc need-g++
	go run ./examples/federated

build: need-go need-gcc need-g++
	go build -o bin/dalang ./cmd/dalang

wheel: need-go need-gcc need-g++ $(PYTHON_READY)
	rm -rf dist
	$(PYTHON) -m hatchling build -t wheel

# The archive takes the wheel's command, which saves linking it again.
dist: RELEASE = dalang-$(shell $(PYTHON) -m hatchling version)-$(shell go env GOOS)-$(shell go env GOARCH)
dist: wheel
	$(PYTHON) -m zipfile --extract dist/*.whl dist/wheel
	mkdir dist/$(RELEASE)
	install -m 755 dist/wheel/dalang/bin/dalang dist/$(RELEASE)
	install -m 644 LICENSE README.md dist/$(RELEASE)
	tar -C dist --owner=0 --group=0 -czf dist/$(RELEASE).tar.gz $(RELEASE)
	rm -rf dist/wheel dist/$(RELEASE)

# Python's tests and benchmarks run what a user would install.
wheel-installed: wheel
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --no-deps --force-reinstall dist/*.whl

api: export DALANG_TEST_RENEW_API := 1
api: need-go need-gcc need-g++ $(PYTHON_READY)
	go test -count=1 -run '^TestAPI$$' ./internal/testing/testapi ./internal/frontend/server ./internal/relational/sql ./cmd/dalang
	go test -count=1 -run Reference ./internal/data/expr -rewrite
	PYTHONPATH=python:internal/frontend/python $(PYTHON) -m pytest --quiet python/tests/test_api.py

jars: need-go need-javac $(OLD_ENGINES)
	$(MKJAR) $(SPARK_JAR)
	$(MKJAR) $(FLINK_JAR)

check: lint-go
	$(GO_TEST) -short ./...

# The parts run side by side, those that use one core first, so that no core idles while one waits for a server.
test: need-go need-gcc need-g++ need-java need-javac need-mvn need-python3 need-micromamba need-apt-get need-dpkg-deb
	$(MAKE) --jobs 5 compiled $(GOLANGCI_LINT) $(ENGINES) $(OLD_ENGINES) $(DATABASES) $(STORES) $(KAFKA) $(DELTA) $(JDBC) $(BROWSER)/installed \
		$(KUBERNETES)/installed $(ETCD)/installed $(EMULATOR)/installed
	$(MAKE) --jobs 4 --keep-going --output-sync=line spare clusters python race unraced

# Parts that run at once would each compile what they share.
compiled:
	$(ROOMY) go build ./...

# These only compute, so they can wait for the moments in which the others do not.
spare:
	nice -n 10 $(MAKE) emulated lint

clusters:
	$(GO_TEST) $(CLUSTERS)

# The first line that fails must not hide the second's failures.
BOTH = status=0; $(1) || status=1; $(2) && exit $$status
unraced:
	$(call BOTH,$(GO_TEST) -run '$(HEAVY)' $(SERVICES),$(GO_TEST) $(UNRACED))

# The services come first, since their tests wait the most. The random tests draw a third of their usual cases.
race:
	$(call BOTH,$(RACE) -skip '$(HEAVY)' $(SERVICES),RAPID_CHECKS=33 $(RACE) -skip '$(REPEATS)' $(RACED))

python:
	$(MAKE) dist wheel-installed
	$(MAKE) pytest pytest-install

# Closures travel by a reading of the machine code, which each kind of build makes in its own way.
INSPECTION := -run 'Parcel|Found|Harmless|Noted|Expectations' ./internal/engine/inspect ./internal/data/codec
emulated: $(EMULATOR)/installed
	GOARCH=arm64 $(GO_TEST) -exec $(EMULATOR)/usr/bin/qemu-aarch64-static $(INSPECTION)

# What make test only samples.
soak: need-go need-gcc need-g++ need-java $(PYTHON_READY) $(ENGINES) $(OLD_ENGINES) $(DATABASES) $(STORES) $(KAFKA) $(APICURIO) $(DELTA)
	$(MAKE) --jobs 2 --keep-going --output-sync=line soak-race soak-engines soak-random soak-builds soak-ibis

soak-ibis: wheel-installed $(POSTGRES)/installed
	$(PYTHON) python/tests/ibis_suite/compare.py

soak-race:
	$(RACE) -run '^TestSpark$$/^(Conformance|DeadWorker|CancelStopsWorkers)$$' $(CLUSTERS)
	$(RACE) -run '$(REPEATS)|^Test(S3|GCS|Azure|HDFS)$$/Bulk/(Faults|CutConnections)' . ./store
	$(RACE) $(addprefix ./connector/,csv iceberg json jsonl parquet) ./internal/io/parquetrows ./platform/duckdb

soak-engines:
	$(GO_TEST) -run '^Test(Flink$$|Old|.*Cluster$$)|RandomPlans' $(CLUSTERS) -whole -plans=40
	$(GO_TEST) -run '^Test(Spark|Flink)$$/LongLoop' $(CLUSTERS) -turns=2000
	$(GO_TEST) -run 'Random|OldSpark' ./internal/engine/database -draws=500
	$(GO_TEST) -run TestAvro ./connector/kafka -apicurio
	$(GO_TEST) -run NamedJobsBesideSpark ./connector/iceberg ./connector/delta -spark-jobs

soak-random:
	$(GO_TEST) -run RandomPlans . ./internal/job/executor -rapid.checks=500
	$(GO_TEST) -run RandomQueries ./internal/relational/rules -rapid.checks=2000
	$(GO_TEST) ./internal/exec/columnar ./internal/exec/spill ./internal/relational/rel -rapid.checks=1500
	$(GO_TEST) -run ExhaustiveSearch ./internal/job/optimizer -rapid.checks=2000
	$(GO_TEST) -run TablesComeBack ./connector/csv -tables=1500
	$(GO_TEST) ./examples/streaming-wordcount -kills=24
	$(GO_TEST) ./internal/testing/kills -kills=204
	DALANG_TEST_ROUNDS=40 $(GO_TEST) -run AtRandom ./internal/testing/breakage

UNUSUAL_BUILD := -trimpath -buildmode=pie '-ldflags=-s -w'
# These builds only show that it compiles, so they need not optimize.
CROSS_BUILD := $(ROOMY) CGO_ENABLED=0 go build '-gcflags=all=-N -l -dwarf=false'
soak-builds:
	$(GO_TEST) $(UNUSUAL_BUILD) $(INSPECTION)
	$(GO_TEST) $(UNUSUAL_BUILD) -run 'Worker|Driver|Between|Disk|Sent|Conformance/subprocess/default' . ./internal/engine/worker
	$(GO_TEST) '-gcflags=./...=-N -l' $(INSPECTION)
	$(GO_TEST) -cover $(INSPECTION)
	GOOS=darwin $(CROSS_BUILD) ./internal/system/storage
	GOOS=windows $(CROSS_BUILD) . ./platform/local ./platform/spark ./platform/flink

pytest:
	$(PYTHON) -m pytest --quiet --ignore python/tests/test_install.py

pytest-install:
	$(PYTHON) -m pytest --quiet python/tests/test_install.py

# The linter runs the analyzers of go vet too.
lint-go: need-go need-gcc need-g++ $(GOLANGCI_LINT)
	! "$$(go env GOROOT)/bin/gofmt" -l $$(go list -f "{{.Dir}}/*.go" ./...) | grep .
	$(ROOMY) $(GOLANGCI_LINT) run

lint: lint-go need-javac $(PYTHON_READY) $(OLD_ENGINES)
	$(PYTHON) -m ruff check --no-cache
	$(PYTHON) -m ruff format --no-cache --check
	PYTHONPATH=$(OLD_SPARK) $(PYTHON) -m mypy --cache-dir $(TOOLS)/mypy
	$(MKJAR) -check $(SPARK_JAR)
	$(MKJAR) -check $(FLINK_JAR)
	$(MKJAR) $(PEERS_JAR)

# Shrinking each new input would by default take a minute, in which nothing else is tried.
fuzz: need-go
	git grep '^func Fuzz' '*_test.go' | sed 's|/[^/]*:func | |; s|(.*||' | while read -r package target; do \
		go test ./$$package -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 50x || exit 1; \
	done

bench: need-go need-gcc need-g++ need-java need-javac $(ENGINES) $(OLD_ENGINES) $(POSTGRES)/installed $(SEAWEEDFS)/installed $(KAFKA) $(JDBC) $(SPARK_KAFKA) \
		$(TPCDS)/installed $(WAYANG) $(PROSE)/installed wheel-installed
	$(MKJAR) $(PEERS_JAR)
	$(MKJAR) $(JARS)/wayang/peer.jar '$(JARS)/wayang/*' bench/peers/Peer.java bench/peers/KMeans.java bench/peers/wayang/*.java
	install -D $(TOOLS)/python/lib/python*/site-packages/dalang/bin/dalang $(TOOLS)/bin/dalang
	go build -o $(TOOLS)/bin/bench ./bench
	go build -o $(TOOLS)/bin ./bench/tablejobs ./bench/lakejobs
	$(TOOLS)/bin/bench -python $(PYTHON) -tpcds-python $(TPCDS)/bin/python \
		-duckdb $(TPCDS)/lib/python*/site-packages/duckdb_cli/duckdb -jdbc $(JDBC) -spark-kafka $$(echo $(SPARK_KAFKA) | tr ' ' ,) -only '$(ONLY)'

clean:
	rm -rf $(TOOLS)

$(GOLANGCI_LINT): | need-go
	$(INSTALL_TOOL) github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(subst golangci-lint-,,$(notdir $(@D)))

$(PYTHON_READY): requirements-dev.txt | need-python3
	python3 -m venv $(@D)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check -r requirements-dev.txt
	touch $@

$(TOOLS)/duckdb-extension-tpcds-%/installed: | need-python3
	python3 -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check duckdb-extension-tpcds==$* duckdb==$* duckdb-cli==2.0.1
	touch $@

# pip would compress the jars into a wheel, only to unpack that.
UNPACK = $(PYTHON) -m pip install --quiet --disable-pip-version-check --no-deps --no-compile --config-settings=--build-option=--compression=stored --upgrade --target $(@D)

$(TOOLS)/pyspark-%/installed: | $(PYTHON_READY)
	$(UNPACK) pyspark==$*
	touch $@

$(TOOLS)/flink-%/installed: | $(PYTHON_READY)
	$(UNPACK) apache-flink-libraries==$*
	touch $@

$(TOOLS)/conda-%/installed: | need-micromamba
	rm -rf $(@D)
	micromamba create --yes --quiet --root-prefix $(@D).cache --prefix $(@D) --override-channels --channel conda-forge \
		$$(echo $* | sed 's/-\([0-9]\)/=\1/')
	rm -rf $(@D).cache
	touch $@

$(GCS)/fake-gcs-server: | need-go
	$(INSTALL_TOOL) github.com/fsouza/fake-gcs-server@$(subst fake-gcs-server-,,$(notdir $(@D)))

$(AZURITE): $(NODE)/installed
	PATH=$(NODE)/bin:$$PATH npm install --silent --global --prefix $(NODE) --cache $(NODE)/cache --ignore-scripts $(subst -,@,$(@F))
	rm -rf $(NODE)/cache
	touch $@

# Two runs of Maven must not fill one repository at once.
MAVEN = mkdir -p $(@D) && MAVEN_OPTS="$(QUICK_JVM) $$MAVEN_OPTS" flock $(JARS) mvn --batch-mode --quiet -Dmaven.repo.local=$(JARS)/repository org.apache.maven.plugins:maven-dependency-plugin:3.8.1

$(KAFKA): internal/testing/testkafka/pom.xml
$(WAYANG): bench/peers/wayang/pom.xml
$(KAFKA) $(WAYANG): | need-mvn
	rm -rf $(@D)
	$(MAVEN):copy-dependencies --file $< -DoutputDirectory=$(@D)
	touch $@

# A schema registry that speaks Confluent's API.
$(APICURIO): | need-mvn
	rm -rf $(@D)
	$(MAVEN):unpack -DoutputDirectory=$(@D) -DmarkersDirectory=$(@D) -Dartifact=io.apicurio:apicurio-registry-app:2.3.1.Final:tar.gz:all
	touch $@

$(JARS)/%.jar: | need-mvn
	$(MAVEN):copy -DoutputDirectory=$@.d -Dartifact=$(subst +,:,$(basename $(@F)))
	mv $@.d/*.jar $@ && rmdir $@.d

$(JARS)/servers.jar: $(wildcard internal/testing/testserver/java/*/*.java) $(HDFS) $(YARN) $(ICEBERG) | $(OLD_ENGINES) need-javac
	$(MKJAR) $@ '$(JARS)/hdfs/*:$(JARS)/iceberg/*:$(OLD_SPARK)/pyspark/jars/*' $(filter %.java,$^)

# With lists of its own, apt downloads for any user. With no record of what is installed, it takes every package that
# these need, so that what is unpacked is the same on every machine. Only the C library must stay the system's own,
# since it goes with the loader.
APT = apt-get -qq -o Dir::State::Lists=$(@D)/apt/lists -o Dir::State::status=/dev/null -o Dir::Cache=$(@D)/apt -o Debug::NoLocking=1 -o APT::Sandbox::User=$$(id -un)
$(MARIADB)/installed: PACKAGES := 'mariadb-server-core=1:$(MARIADB_SERIES).*'
$(BROWSER)/installed: PACKAGES := chromium-headless-shell fonts-dejavu-core
$(EMULATOR)/installed: PACKAGES := qemu-user-static
$(PROSE)/installed: PACKAGES := jargon-text
$(MARIADB)/installed $(BROWSER)/installed $(EMULATOR)/installed $(PROSE)/installed: | need-apt-get need-dpkg-deb
	mkdir -p $(@D)/apt/lists/partial $(@D)/apt/archives/partial
	-$(APT) update
	$(APT) install --download-only --no-install-recommends $(PACKAGES)
	rm -f $(@D)/apt/archives/libc6_*.deb
	for package in $(@D)/apt/archives/*.deb; do dpkg-deb --extract $$package $(@D) || exit 1; done
	rm -rf $(@D)/apt
	touch $@

need-%:
	@command -v $* >/dev/null || { echo "$* is not on PATH. The README lists the toolchains that this needs." >&2; exit 1; }
