# Short cuts for Debian and Ubuntu. Each target first installs what it needs.

PYTHON_IN_VENV := $(CURDIR)/.venv/bin/python
# The package as the build leaves it, without an installation.
RUN_PYTHON := PYTHONPATH=$(CURDIR)/build/python $(PYTHON_IN_VENV)
JOBS ?= $(shell nproc)
PYTEST = $(RUN_PYTHON) -m pytest -q -n $(JOBS) --dist worksteal
# The other builds in this folder, such as the wheel's, then take their objects from the cache.
export CCACHE_BASEDIR ?= $(or $(shell ccache --get-config base_dir 2>/dev/null),$(CURDIR))

define build
	cmake -S . -B build -G Ninja --log-level=WARNING -DRUSHLIGHT_PYTHON=ON \
	  -DPython_EXECUTABLE=$(PYTHON_IN_VENV) $(1)
	cmake --build build -j $(JOBS)
endef

.PHONY: run plot generate classify train test test-build test-modest sweep compare bench lint lint-all promise format
.PHONY: fuzz build-address build-thread sanitize sanitize-threads sanitize-memcheck sanitize-racecheck

# The beamformer, in C++ and in Python. ARGS="recording.wav --angle 20" reaches both.
run:
	tools/setup
	$(call build)
	build/examples/beamformer $(ARGS)
	@echo
	$(RUN_PYTHON) examples/beamformer/beamformer.py $(ARGS)

# Its beam patterns, from Python.
plot:
	tools/setup plot
	$(call build)
	$(RUN_PYTHON) examples/beamformer/beamformer.py --plot beam_patterns.png $(ARGS)

# The programs of examples/models, as in `make generate ARGS="'Once upon a time' --device vulkan"`.
generate classify train:
	tools/setup models
	$(call build)
	$(RUN_PYTHON) examples/models/$@.py $(ARGS)

test-build:
	tools/setup test
	$(call build,-DRUSHLIGHT_TESTS=ON $(CMAKE_FLAGS))

# The suite, on every device found. A message from Vulkan's validation layer fails it.
# TESTS="tests/ops -k solve" runs only those Python tests.
test: export RUSHLIGHT_VULKAN_VALIDATE = 1
test: test-build
	$(if $(TESTS),,ctest --test-dir build --output-on-failure -j $(JOBS))
	$(PYTEST) $(TESTS)

# The suite on Vulkan alone, as on the most modest GPU. MASK=... imitates another.
MASK ?= float64,int64,narrow_storage,subgroup_shuffle,host_import,minimum_limits
test-modest:
	RUSHLIGHT_VULKAN_MASK=$(MASK) RUSHLIGHT_TEST_DEVICES=vulkan $(MAKE) test

# Exhaustive and long-running tests.
sweep: test-build
	ctest --test-dir build --output-on-failure -C sweep -R sweep
	$(PYTEST) -m sweep

# The library under Clang's sanitizers, in the folders of these names.
build-address build-thread:
	tools/setup test sanitize
	CC=clang-19 CXX=clang++-19 cmake -S . -B $@ -G Ninja --log-level=WARNING -DRUSHLIGHT_TESTS=ON \
	  -DRUSHLIGHT_SANITIZE=$(@:build-%=%) -DPython_EXECUTABLE=$(PYTHON_IN_VENV) \
	  -DRUSHLIGHT_PYTHON=$(if $(filter build-address,$@),ON,OFF)
	cmake --build $@ -j $(JOBS)

# The suite under AddressSanitizer, UndefinedBehaviorSanitizer and LeakSanitizer.
sanitize: build-address
	$(if $(TESTS),,tools/sanitize address ctest --test-dir $< --output-on-failure -j $(JOBS))
	tools/sanitize python $(PYTHON_IN_VENV) -m pytest -q -n $(JOBS) --dist worksteal $(TESTS)

# A minute of that, with the objects of `make test` for all but core and io.
.PHONY: sanitize-slice
sanitize-slice: test-build
	cmake --build build -j $(JOBS) --target rushlight_slice
	RUSHLIGHT_TEST_DEVICES=cpu tools/sanitize slice $(PYTHON_IN_VENV) -m pytest -q -n $(JOBS) \
	  $(or $(TESTS),tests/io tests/python/test_buffers.py tests/python/test_storage.py)

# The C++ tests that start threads, under ThreadSanitizer. Their names say so.
sanitize-threads: build-thread
	tools/sanitize thread $</tests/rushlight_tests --gtest_filter='*Thread*-*Nvrtc*'

# Each parser's fuzzer for SECONDS of CPU time. FUZZERS="npz checkpoint" runs only those.
fuzz: SECONDS = 60
fuzz: test-build build-address
	tools/setup fuzz
	cmake --build build-address -j $(JOBS) --target fuzzers
	PYTHONPATH=build/python:tests tools/sanitize address $(PYTHON_IN_VENV) tests/fuzz/run_fuzzers.py \
	  --seconds $(SECONDS) $(FUZZERS)

# Hostile calls of every operator. ARGS="--devices vulkan --seed 7" reaches the fuzzer, and
# SANITIZE=address runs it under the sanitizers.
.PHONY: fuzz-operators
fuzz-operators: $(if $(SANITIZE),build-address,test-build)
	RUSHLIGHT_EXACT_ALLOCATIONS=1 PYTHONPATH=.:tests:tests/fuzz:build/python \
	  $(if $(SANITIZE),tools/sanitize python) $(PYTHON_IN_VENV) -m operator_fuzzer $(ARGS)

# The tests of CUDA under compute-sanitizer.
sanitize-memcheck sanitize-racecheck: test-build
	PYTHONPATH=build/python tools/sanitize $(@:sanitize-%=%) $(PYTHON_IN_VENV) -m pytest -q -k cuda $(TESTS)

# Mixed work from 8 threads on every device, which must leave memory and handle counts flat.
.PHONY: soak
soak: SECONDS = 1200
soak: test-build
	PYTHONPATH=build/python:tests $(PYTHON_IN_VENV) tests/soak/soak.py $(SECONDS) $(ARGS)

# Tests that compare with PyTorch itself, which is a large download, as are the models' weights.
# SHARE=0.1 runs a seeded tenth of those on its operator samples. TESTS="-k svd" reaches pytest.
SHARE ?= 1
compare: test-build
	tools/setup reference models
	$(PYTEST) tests/reference --share $(SHARE) $(TESTS)

.PHONY: dist test-packages test-compilers test-aarch64 test-clean-system

# The sdist and a self-contained wheel, in dist/.
dist:
	tools/setup dist
	CMAKE_ARGS="$(CMAKE_FLAGS)" CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(PYTHON_IN_VENV) tools/dist.py

# Every way to install or link. With the same warnings throughout, its builds share their objects.
test-packages: CMAKE_FLAGS = -DRUSHLIGHT_WERROR=ON
test-packages: test-build dist
	CMAKE_ARGS="$(CMAKE_FLAGS)" $(RUN_PYTHON) -m pytest -q -m "" --basetemp build-packages tests/packages

COMPILERS ?= g++-12 g++-13 clang++-19
test-compilers:
	tools/setup test
	JOBS=$(JOBS) tools/test-compilers $(COMPILERS)

test-aarch64:
	JOBS=$(JOBS) tools/test-aarch64

test-clean-system:
	tools/test-clean-system make run test

DEVICE ?= cpu
bench:
	tools/setup reference
	$(call build)
	$(RUN_PYTHON) -m bench.speed $(DEVICE)
	$(RUN_PYTHON) -m bench.scaling $(DEVICE)
	$(RUN_PYTHON) -m bench.growth
	$(RUN_PYTHON) -m bench.sweep $(DEVICE)
	$(RUN_PYTHON) -m bench.compiled $(DEVICE)

# clang-tidy is slow, so `lint` gives it only the files that changed last.
lint: test-build
	tools/setup dev models
	tools/lint --recent

lint-all: test-build
	tools/setup dev models
	tools/lint

# Adds new public names to the lists that tests/project/test_promised_names.py holds us to.
promise: test-build
	PYTHONPATH=build/python:tests $(PYTHON_IN_VENV) tests/project/promised_names.py

# Writes docs/operators.md.
.PHONY: reference
reference: test-build
	PYTHONPATH=build/python:.:tests:tests/fuzz $(PYTHON_IN_VENV) tests/manual/operator_support.py

format:
	tools/setup dev
	git ls-files -z '*.h' '*.cpp' | xargs -0 .venv/bin/clang-format -i
	.venv/bin/ruff format
