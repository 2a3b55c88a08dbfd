# The Python binding, built in place as $(BUILD)/python/cuload. setup.py builds the same for pip.

PY         := $(BUILD)/python
PY_INCLUDE := $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))' 2>&-)
PY_SOURCES := $(wildcard bindings/python/src/*/*.c)
PY_OBJECTS := $(PY_SOURCES:bindings/python/src/%.c=$(PY)/%.o) $(PY)/tables.o $(PY)/wrappers.o \
              $(PY)/extent.o
PY_GUESTS  := $(READY:%=$(PY)/cuload/_%.abi3.so)
PY_PACKAGE := $(patsubst bindings/python/%,$(PY)/%,$(wildcard bindings/python/cuload/*.*)) \
              $(PY)/cuload/_core.abi3.so $(PY_GUESTS)
PY_FLAGS    = -Ibindings/python/src -isystem $(PY_INCLUDE)
PY_COMPILE  = $(COMPILE) $(PY_FLAGS) -fPIC -fvisibility=hidden -fno-plt -c -o $@ $<
PY_HEADERS := $(wildcard bindings/python/src/*/*.h bindings/common/*.h) $(PAIR)
PY_FAKE    := $(PY)/fake/libcuda.so.1
PY_NVML    := $(PY)/nvml/libnvidia-ml.so.1
PY_NVML535 := $(PY)/nvml-535/libnvidia-ml.so.1
PY_DEVICE  := $(PY)/simulator/libcuda.so.1

$(PY)/tables.c $(PY)/wrappers.c: $(PY)/generated.stamp ;
$(PY)/generated.stamp: $(MODEL) $(wildcard gen/cuload_gen/emit/python/*.py)
	$(GENERATE) $(@D) python && touch $@

$(PY)/%.o: bindings/python/src/%.c $(PY_HEADERS)
	@mkdir -p $(@D)
	$(PY_COMPILE)

$(PY)/extent.o: bindings/common/extent.c $(PY_HEADERS) | $(PY)/generated.stamp
	$(PY_COMPILE)

$(PY)/%.o: $(PY)/%.c $(PY_HEADERS)
	$(PY_COMPILE)

$(PY)/cuload/_core.abi3.so: $(PY_OBJECTS) $(BUILD)/libcuload.a
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $^ $(LDLIBS) -lm

# Each other library is an extension of its own.
$(READY:%=$(PY)/%/tables.c): $(PY)/%/tables.c: $(foreach name,$(READY),$(call model_of,$(name))) \
        $(wildcard gen/cuload_gen/emit/python/*.py)
	$(GENERATE) $(PY) $*:python && touch $@

$(PY_GUESTS): $(PY)/cuload/_%.abi3.so: $(PY)/%/tables.c $(PY_HEADERS) $(READY_PAIRS)
	$(COMPILE) $(PY_FLAGS) -Isrc -fPIC -fvisibility=hidden -fno-plt $(LDFLAGS) -shared -o $@ \
	    $< $(<D)/loader.c $(LDLIBS)

$(PY)/cuload/%: bindings/python/cuload/%
	@mkdir -p $(@D) && cp $< $@

$(PY)/fake_defaults.o: tests/python/fake_defaults.c $(FAKE_PARTS) $(PAIR)
	@mkdir -p $(@D)
	$(COMPILE) -O1 $(FAKE_FLAGS) -fPIC -c -o $@ $<

$(PY_FAKE): $(addprefix tests/python/,fake.c fake_graphs.c fake_parts.h) $(BUILD)/gen/entry_points.inc
$(PY_DEVICE): $(wildcard tests/python/simulator/*)
$(PY_FAKE) $(PY_DEVICE): $(PY)/fake_defaults.o
	@mkdir -p $(@D)
	$(COMPILE) -O1 -I$(BUILD)/gen -fPIC -shared -pthread -Wl,-soname,$(@F),-Bsymbolic \
	    -o $@ $(filter %.c %.o,$^)

$(PY_NVML): tests/python/fake_nvml.c $(call pair_of,nvml)
$(PY_NVML535): tests/libraries/processes.c
$(PY_NVML535): FAKE_KIND := -DLARGER_ENTRIES
$(PY_NVML) $(PY_NVML535):
	@mkdir -p $(@D)
	$(COMPILE) -O1 $(FAKE_KIND) -fPIC -shared -Wl,-soname,$(@F) -o $@ $(filter tests/%.c,$^)

# Python without the GIL, from conda-forge. Without micromamba its test is listed as skipped.
PY_FREE := $(if $(shell command -v micromamba),$(CACHE)/python-free/ready)
$(CACHE)/python-free/ready:
	rm -rf $(@D)
	micromamba create -qy -p $(call absolute,$(@D)) -c conda-forge python-freethreading=3.14 pip setuptools
	touch $@

.PHONY: python wheel test-gpu-python bench-python
python: $(PY_PACKAGE) ## Build the Python module in build/python; needs Python.h

# What users get: the wheel, installed into a folder of its own.
PY_INSTALLED := $(PY)/installed
wheel: | $(VENV_READY)
	rm -rf $(PY_INSTALLED) $(PY)/wheel
	$(VENV)/bin/python -m pip wheel -q --no-deps --no-build-isolation -w $(PY)/wheel .
	$(VENV)/bin/python -m pip install -q --no-deps --target $(PY_INSTALLED) $(PY)/wheel/*.whl

test-gpu-python: wheel
	CULOAD_INSTALLED=$(call absolute,$(PY_INSTALLED)) $(VENV)/bin/python -m pytest -q tests/python/device \
	    $(wildcard tests/python/test_gpu*.py)

PY_PEER := $(CACHE)/python-peer-$(call checksum,bindings/python/bench/requirements.txt)
$(PY_PEER): | $(VENV_READY)
	$(VENV)/bin/python -m pip install -q --target $@ -r bindings/python/bench/requirements.txt

$(PY)/from_c.so: bindings/python/bench/from_c.c $(BUILD)/libcuload.a
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -shared -o $@ $^ $(LDLIBS)

# On the fake driver, and then on the machine's own if it has a GPU.
python_bench = PYTHONPATH=$(PY_INSTALLED):$(PY_PEER) $(VENV)/bin/python \
               bindings/python/bench/$(1).py $(PY)/from_c.so
bench-python: wheel $(PY)/from_c.so $(PY_FAKE) | $(PY_PEER)
	LD_LIBRARY_PATH=$(call absolute,$(dir $(PY_FAKE))) $(call python_bench,compare)
	$(if $(HAS_GPU),echo && $(call python_bench,compare) && echo && $(call python_bench,compiled))

$(PY)/libraries_from_c.so: bindings/python/bench/libraries_from_c.c $(BUILD)/libcuload_nvml.a
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -shared -o $@ $^ $(LDLIBS)

# NVRTC needs no GPU. NVML is left out without one.
PY_NVRTC = $(lastword $(filter $(LIBRARIES)/nvrtc-%,$(WHEELS)))
.PHONY: bench-python-libraries
bench-python-libraries: wheel $(PY)/libraries_from_c.so | $(PY_PEER) $(PY_NVRTC)
	PYTHONPATH=$(PY_INSTALLED):$(PY_PEER):$(PY_NVRTC) $(VENV)/bin/python \
	    bindings/python/bench/libraries.py $(PY)/libraries_from_c.so

.PHONY: lint-python
lint-python: $(PY_PACKAGE) | $(LINT_READY)
	MYPYPATH=$(PY) $(VENV)/bin/mypy $(wildcard examples/*.py) bindings/python/bench \
	    $(addprefix $(PY)/cuload/,_names.py _libraries.py _files.py _kernel_types.py _peers.py) \
	    $(addprefix $(PY)/cuload/,_pools.py _compile.py _compile_source.py _compile_types.py) \
	    $(PY)/cuload/_compile_headers.py

ifneq ($(wildcard $(PY_INCLUDE)/Python.h),)
PYTEST_NEEDS += $(PY_PACKAGE) $(PY_FAKE) $(PY_NVML) $(PY_NVML535) $(PY_DEVICE) $(PY_FREE)
GPU_TESTS    += test-gpu-python
BENCHES      += bench-python bench-python-libraries
TIDY_NEEDS   += $(BUILD)/gen/entry_points.inc
TIDY_FLAGS   += $(PY_FLAGS) -I$(BUILD)/gen
MYPY_FILES   += setup.py
lint: lint-python
else
TIDY_PARTS   += $(PY_SOURCES)
GPU_TESTS    += skip-python
BENCHES      += skip-python

.PHONY: skip-python
skip-python:
	$(call skipped,Skipping Python: apt install python3-dev)
endif
