# Every target installs what it needs. `make help` lists them.
BUILD ?= build
VENV ?= .venv
PEERS ?= .venv-peers
JOBS ?= $(shell nproc)
PYTHON = $(abspath $(VENV))/bin/python
DEVELOP = -DRUNNEL_TESTS=ON -DRUNNEL_WERROR=ON -DRUNNEL_PYTHON=ON -DPython_EXECUTABLE=$(PYTHON)
PYTEST = PYTHONPATH=$(abspath $(1))/python RUNNEL_BUILD=$(abspath $(1)) $(PYTHON) -m pytest -q
C_FILES = $(shell git ls-files '*.c' '*.h' '*.cc')

.PHONY: all demo develop test test-one test-slow test-avx512 sanitize test-threads lint format bench sweep fuzz deb wheel help clean

all: ## build/runnel, build/librunnel.so and build/librunnel.a
	@tools/install-packages build
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DRUNNEL_TESTS=OFF
	@cmake --build $(BUILD)

demo: all ## classify a handwritten digit
	$(BUILD)/runnel run examples/digits/model -i examples/digits/seven.png

# A virtual environment with the packages of a requirements file.
define environment
	@tools/install-packages python
	test -x $(@D)/bin/python || /usr/bin/python3 -m venv $(@D)
	$(@D)/bin/python -m pip install -q -r $<
	@touch $@
endef
$(VENV)/installed: tests/requirements.txt
	$(environment)
$(PEERS)/installed: bench/requirements.txt
	$(environment)

develop: $(VENV)/installed ## also build the Python package, in build/python, and the tests
	@tools/install-packages build test
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(DEVELOP)
	@cmake --build $(BUILD) --target all unit_tests

test: develop ## run the tests, against TensorFlow from PyPI
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure
	[ "$$(uname -m)" != x86_64 ] || tests/emulated/run.sh neon $(BUILD)/neon
	$(call PYTEST,$(BUILD)) -n $(JOBS) --dist loadfile --durations 10

test-one: develop ## run the Python tests that match a name: make test-one T=lstm
	$(call PYTEST,$(BUILD)) -k '$(T)'

test-slow: develop ## run the tests that take minutes each
	$(PYTHON) -m pip install -q -r tests/requirements-slow.txt
	$(call PYTEST,$(BUILD)) -m slow

test-avx512: ## check the AVX-512 kernels on an emulator, which takes minutes
	@tools/install-packages build emulator
	tests/emulated/run.sh avx512 $(BUILD)/avx512

# Python itself leaks and is not built with the sanitizers, so leaks are left to the C tests.
sanitize: $(VENV)/installed ## run the tests under ASan and UBSan
	@tools/install-packages build test
	@cmake -S . -B $(BUILD)-sanitize -G Ninja --log-level=WARNING $(DEVELOP) \
	    -DRUNNEL_WERROR=OFF -DRUNNEL_SANITIZE=address,undefined
	@cmake --build $(BUILD)-sanitize --target all unit_tests
	ctest --test-dir $(BUILD)-sanitize -j $(JOBS) --output-on-failure
	LD_PRELOAD="$$(cc -print-file-name=libasan.so) $$(cc -print-file-name=libstdc++.so)" \
	    ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
	    $(call PYTEST,$(BUILD)-sanitize) -n $(JOBS) --dist loadfile

test-threads: $(VENV)/installed ## run the server's tests under TSan
	@tools/install-packages build test
	@cmake -S . -B $(BUILD)-threads -G Ninja --log-level=WARNING -DRUNNEL_SANITIZE=thread
	@cmake --build $(BUILD)-threads --target runnel
	TSAN_OPTIONS=halt_on_error=1 $(call PYTEST,$(BUILD)-threads) tests/python/test_serve*.py

lint: develop ## check formatting, and run clang-tidy, ruff and mypy
	@tools/install-packages lint
	@clang-format --dry-run --Werror $(C_FILES)
	$(PYTHON) tools/tidy.py $(BUILD)
	$(PYTHON) -m ruff format --check -q .
	$(PYTHON) -m ruff check -q .
	$(PYTHON) -m mypy

format: $(VENV)/installed ## format the C and Python sources
	@tools/install-packages lint
	@clang-format -i $(C_FILES)
	$(PYTHON) -m ruff format -q .

# MODELS=other_models races the second set; NAMES="tcn unet" only some; RACE takes race.py's options.
MODELS ?= models
CASES = $(BUILD)-cases/$(MODELS)
bench: $(PEERS)/installed ## race the suite against TensorFlow, XLA, LiteRT, ONNX Runtime, OpenVINO
	@tools/install-packages build
	$(PEERS)/bin/python -m pip install -q --force-reinstall --no-deps .
	$(PEERS)/bin/python bench/$(MODELS).py $(CASES) $(NAMES)
	$(PEERS)/bin/python bench/convert.py $(addprefix $(CASES)/,$(or $(NAMES),*))
	$(PEERS)/bin/python bench/race.py $(addprefix $(CASES)/,$(or $(NAMES),*)) \
	    --chart $(CASES).png --json $(CASES).json $(RACE)

sweep: develop ## time single ops against TensorFlow
	PYTHONPATH=$(abspath $(BUILD))/python $(PYTHON) bench/sweep.py

# TARGETS="text mlir" fuzzes only some. Findings go to $(BUILD)-fuzz/found.
TARGETS ?= graph_def saved_model text checkpoint tflite mlir core graphs example wav picture npy \
    csv json grpc rules
SECONDS ?= 900
fuzz: develop ## fuzz each parser and the compiler under ASan and UBSan, for SECONDS each
	@tools/install-packages fuzz
	@CC=clang CXX=clang++ cmake -S . -B $(BUILD)-fuzz -G Ninja --log-level=WARNING \
	    -DRUNNEL_FUZZ=ON -DRUNNEL_SANITIZE=address,undefined
	@cmake --build $(BUILD)-fuzz --target fuzz
	test -d $(BUILD)-fuzz/seeds || RUNNEL_SEEDS=$(BUILD)-fuzz/seeds \
	    $(call PYTEST,$(BUILD)) -o pythonpath='tests/fuzz tests/python' -p seeds
	cd $(BUILD)-fuzz && for target in $(TARGETS); do mkdir -p found seeds/$$target && \
	    RUNNEL_FUZZ_TARGET=$$target ./fuzz seeds/$$target -max_total_time=$(SECONDS) \
	        -artifact_prefix=found/$$target- || exit; done

deb: all ## a Debian package, in dist
	@tools/install-packages package
	cpack --config $(BUILD)/CPackConfig.cmake -B dist

wheel: ## an sdist, and a manylinux wheel that is built from it, in dist
	@tools/install-packages build python
	/usr/bin/python3 -m venv $(BUILD)-wheel
	$(BUILD)-wheel/bin/pip install -q build auditwheel patchelf wheel
	rm -rf $(BUILD)-wheel/plain $(BUILD)-wheel/repaired
	git rev-parse --short=12 HEAD > packaging/commit
	$(BUILD)-wheel/bin/python -m build -o $(BUILD)-wheel/plain; \
	    status=$$?; rm packaging/commit; exit $$status
	cd $(BUILD)-wheel && PATH=$$PWD/bin:$$PATH auditwheel repair -w repaired plain/*.whl
	$(BUILD)-wheel/bin/python packaging/wheel_licences.py $(BUILD)-wheel/repaired/*.whl
	mkdir -p dist && mv $(BUILD)-wheel/plain/*.tar.gz $(BUILD)-wheel/repaired/*.whl dist

clean: ## remove what was built
	rm -rf $(BUILD) $(BUILD)-sanitize $(BUILD)-threads $(BUILD)-cases $(BUILD)-fuzz $(BUILD)-wheel dist

help: ## show this list
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' Makefile | expand -t 14
