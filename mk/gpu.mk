# `make test-gpu`. Each part adds the targets that need a GPU to GPU_TESTS.

# The names of CUDA 10.0 bind differently in each major version, so their tests run at each.
GPU_CUDA10_SOURCES := $(addprefix tests/gpu/,gpu.c capture.c graph.c original.c external.c coverage.c)
GPU_SOURCES        := $(GPU_CUDA10_SOURCES) \
                      $(addprefix tests/gpu/,platform.c executor.c spaces.c context.c modes.c)
GPU_OLDER          := $(call both_modes,$(BUILD)/gpu/cuda11 $(BUILD)/gpu/cuda12)
GPU_NEWEST         := $(call both_modes,$(BUILD)/gpu/cuda13)
GPU_PROGRAMS       := $(GPU_NEWEST) $(GPU_OLDER)
PYTEST_NEEDS       += $(GPU_PROGRAMS)

# Each test is a process with a context, which takes some hundred megabytes of the GPU's memory.
GPU_TEST_FLAGS ?= --jobs 4

$(GPU_OLDER): $(GPU_CUDA10_SOURCES)
$(GPU_NEWEST): $(GPU_SOURCES)
$(GPU_PROGRAMS): $(BUILD)/gpu/cuda%: tests/gpu/gpu.h tests/gpu/kernels.ptx $(EXAMPLE_NEEDS) \
                                     | $(CRITERION_READY)
	@mkdir -p $(@D)
	$(COMPILE) $(CRITERION_CFLAGS) -DCULOAD_CUDA_MAJOR=$(subst -per-thread, $(PER_THREAD),$*) \
	    $(filter %.c,$^) $(BUILD)/libcuload.a -Wl,--wrap=dlsym -pthread \
	    $(CRITERION_LIBS) $(LDFLAGS) $(LDLIBS) -o $@

# Running a program leaves the list of symbols that it called: see tests/gpu/coverage.c.
GPU_LOOKUPS := $(GPU_PROGRAMS:=.lookups)
.PHONY: test-gpu test-gpu-workloads $(GPU_LOOKUPS)
$(GPU_LOOKUPS): %.lookups: %
	@rm -f $@
	CULOAD_LOOKUPS=$@ $< $(GPU_TEST_FLAGS) --filter '!(coverage/*)'
	CULOAD_LOOKUPS=$@ $< $(GPU_TEST_FLAGS) --filter 'coverage/*'

GPU_TESTS += test-gpu-workloads
test-gpu-workloads: $(GPU_LOOKUPS)
	@sort -u $^ > $(BUILD)/gpu/exercised.txt
	@echo "The workloads called $$(wc -l < $(BUILD)/gpu/exercised.txt) symbols of" \
	    "$$(sed -E 's/(_v[0-9]+)?(_pt..)?$$//' $(BUILD)/gpu/exercised.txt | sort -u | wc -l)" \
	    "functions, listed in $(BUILD)/gpu/exercised.txt"

test-gpu: ## Run the tests that need a GPU; fails without one
	@$(MAKE) --no-print-directory $(GPU_TESTS)
