CACHE := $(CURDIR)/.cache
VENV := $(CACHE)/venv
BIN := $(VENV)/bin
NEWEST := $(CACHE)/core-newest
PACKAGES := $(CACHE)/packages
IN_LAB := tests/lab/enter.sh "$(PACKAGES)"
LAB_BASE := .cache/test-tools .cache/lab-packages
LAB := $(LAB_BASE) $(addprefix .cache/,lab-system lab-browser lab-boot lab-domain lab-openstack vcsim kube-apiserver powershell oldest-core newest-core awx)
# A path in ARGS replaces testpaths.
INTEGRATION = -o testpaths=tests/integration -m "not soak" $(ARGS)
# The targets that the tests selected by the pytest arguments $(1) need. The test run reports any collection error.
list_tools = $(LAB_BASE) $(addprefix .cache/,$(shell "$(BIN)/pytest" -p tests.lab.tools --collect-only $(1) | sed -n 's/^lab tools://p'))
# Lab tests mostly wait for protocol timeouts, so two cores need this many pytest workers to stay busy.
WORKERS := 6
SEEDS := 300
CONFIGS := all
# ansible-test fetches pip's installer from the internet for these.
ONLINE_SANITY := ansible-doc changelog import pep8 pylint runtime-metadata validate-modules yamllint
export ANSIBLE_COLLECTIONS_PATH := $(CURDIR)/collections

.PHONY: test check lint ruff mypy ansible-lint galaxy sanity unit integration soak differential demo benchmark docs clean

test:
	$(MAKE) --jobs 3 --output-sync $(LAB) galaxy lint unit
	$(MAKE) integration

check:
	$(MAKE) --jobs 4 --output-sync unit lint

lint: ansible-lint mypy ruff

ruff: .cache/test-tools
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .

mypy: .cache/test-tools
	"$(BIN)/mypy"

ansible-lint: .cache/test-tools
	PATH="$(BIN):$$PATH" ansible-lint --profile production --offline

galaxy: .cache/newest-core
	scripts/check-package.sh "$(NEWEST)" galaxy

sanity: .cache/newest-core
	scripts/check-package.sh "$(NEWEST)" sanity $(if $(ONLINE),,$(addprefix --skip-test ,$(ONLINE_SANITY))) $(ARGS)

unit: .cache/test-tools
	"$(BIN)/pytest" -n 2 tests/unit $(ARGS)

integration: $(LAB_BASE)
	$(MAKE) --jobs 3 --output-sync $(if $(ARGS),$(call list_tools,$(INTEGRATION)),$(LAB))
	"$(BIN)/python" -m compileall -q plugins tests/lab
	$(IN_LAB) "$(BIN)/pytest" -n $(WORKERS) --dist loadgroup $(INTEGRATION)

soak: differential $(LAB)
	$(IN_LAB) "$(BIN)/pytest" -n 4 --dist loadgroup -m soak tests/integration $(ARGS)
	$(IN_LAB) env GROUNDCREW_SEEDS=$(SEEDS) "$(BIN)/pytest" -n 6 tests/integration/seeded $(ARGS)

differential: $(LAB_BASE)
	$(IN_LAB) env GROUNDCREW_CONFIGS=$(CONFIGS) "$(BIN)/pytest" -n 4 tests/integration/differential $(ARGS)

demo: .cache/demo-tools
	scripts/demo.sh "$(BIN)/python" "$(PACKAGES)"

benchmark: .cache/demo-tools .cache/lab-packages .cache/lab-boot .cache/vcsim
	"$(BIN)/python" -m compileall -q plugins
	$(IN_LAB) "$(BIN)/python" -m tests.benchmark.speed
	$(IN_LAB) "$(BIN)/python" -m tests.benchmark.repairs
	$(IN_LAB) "$(BIN)/python" -m tests.benchmark.hosts
	$(IN_LAB) "$(BIN)/python" -m tests.benchmark.boot
	$(IN_LAB) "$(BIN)/python" -m tests.benchmark.hardware_and_images
	$(IN_LAB) "$(BIN)/python" -m tests.benchmark.inventory
	$(IN_LAB) "$(BIN)/python" -m tests.benchmark.silence
	$(IN_LAB) "$(BIN)/python" -m tests.benchmark.rehearsal
	$(IN_LAB) "$(BIN)/python" -m tests.benchmark.logs

docs: .cache/demo-tools
	PYTHONPATH=collections "$(BIN)/python" scripts/check_reference.py > docs/checks.md
	PYTHONPATH=collections "$(BIN)/python" scripts/role_readmes.py

clean:
	rm -rf .cache

.cache/demo-tools: requirements.txt tests/requirements-demo.txt
	scripts/make-venv.sh "$(VENV)" --fast
	"$(BIN)/pip" install --quiet -r tests/requirements-demo.txt
	touch $@

.cache/test-tools: .cache/demo-tools tests/requirements.txt
	"$(BIN)/pip" install --quiet -r tests/requirements.txt
	touch $@

.cache/lab-packages: tests/lab/packages.txt tests/lab/unpack.sh
	tests/lab/unpack.sh "$(PACKAGES)" $<
	touch $@

.cache/lab-system: tests/lab/system-packages.txt tests/lab/unpack.sh
	tests/lab/unpack.sh "$(PACKAGES)-system" $< --whole
	touch $@

.cache/lab-browser: tests/lab/browser-packages.txt tests/lab/unpack.sh
	tests/lab/unpack.sh "$(CACHE)/browser" $<
	touch $@

.cache/lab-boot: tests/lab/boot-packages.txt tests/lab/unpack.sh
	tests/lab/unpack.sh "$(CACHE)/boot" $<
	touch $@

.cache/lab-domain: tests/lab/domain-packages.txt tests/lab/unpack.sh
	tests/lab/unpack.sh "$(CACHE)/domain" $<
	touch $@

.cache/oldest-core: requirements.txt | .cache/test-tools
	scripts/make-venv.sh "$(CACHE)/core-2.16" --fast
	"$(CACHE)/core-2.16/bin/pip" install --quiet 'ansible-core~=2.16.0' dnspython
	touch $@

# After demo-tools, which installs python3-venv where it is missing.
.cache/newest-core: tests/requirements-galaxy.txt | .cache/demo-tools
	python=$$(scripts/find-python.sh 3.13 "$(CACHE)/python") && PYTHON=$$python scripts/make-venv.sh "$(NEWEST)"
	"$(NEWEST)/bin/pip" install --quiet --no-compile -r $<
	touch $@

# The package ansible is the one place on PyPI that holds awx.awx.
.cache/awx: | .cache/test-tools
	"$(BIN)/pip" download --quiet --no-deps --ignore-requires-python --dest $@.new ansible==12.0.0
	cd $@.new && "$(BIN)/python" -c 'import sys, zipfile; wheel = zipfile.ZipFile(sys.argv[1]); \
		wheel.extractall(members=[name for name in wheel.namelist() if "/awx/awx/" in name])' *.whl && rm *.whl
	mv $@.new $@

.cache/vcsim: tests/lab/vcsim/main.go tests/lab/vcsim/packages.txt tests/lab/vcsim/build.sh
	tests/lab/vcsim/build.sh "$(CURDIR)/$@"

.cache/lab-openstack: tests/lab/openstack/requirements.txt | .cache/demo-tools
	scripts/make-venv.sh "$(CACHE)/openstack"
	"$(CACHE)/openstack/bin/pip" install --quiet --no-deps -r $<
	touch $@

.cache/kube-apiserver .cache/powershell: | .cache/test-tools
	"$(BIN)/python" tests/lab/fetch_program.py $@
