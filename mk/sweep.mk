# The argument checks, held to the rules and to the real libraries. docs/checks.md has the results.
#
# `make test` sweeps real NVRTCs and nvJitLinks, and NVML as it answers before nvmlInit. On a GPU,
# test-sweep sweeps the driver and NVML, and test-sweep-tools makes each kind of mistake under
# compute-sanitizer, cuda-gdb and CUDA_LOG_FILE. The driver's graphics calls are listed as skipped
# unless libvulkan-dev, libegl-dev and libgl-dev were there for the build, and libvulkan.so.1 and
# libEGL.so.1 are there for the run. Driver 595's answers are from its forward-compatible library on
# 580's kernel module. Where the two give different codes for a NULL, the checks have 580's.
#
# To take in a newer driver:
#   1. Give its new functions valid arguments in tests/sweep/cuda/arguments.toml. Keep each managed
#      allocation to one page.
#   2. Raise `swept` in spec/rules.toml, and run `make sweep-record` on that driver.
#   3. Correct [null], [codes] and [fatal] there until `make test` passes.

SWEEP  := $(BUILD)/sweep
SWEPT  := cuda nvrtc nvjitlink nvml
SWEEPS := $(SWEPT:%=$(SWEEP)/%/sweep)
CHECKS := $(SWEPT:%=$(SWEEP)/%/checks)

CRITERION_SUITES += $(CHECKS)
PYTEST_NEEDS     += $(SWEEPS) $(SWEEP)/mistake
GPU_TESTS        += test-sweep test-sweep-tools
MYPY_FILES       += tests/sweep/generate.py tests/sweep/answers.py

$(SWEEP)/%/tables.stamp: tests/sweep/generate.py tests/sweep/%/arguments.toml $(GENERATOR)
	PYTHONPATH=gen $(PYTHON) $< $* $(@D) && touch $@
$(SWEPT:%=$(SWEEP)/%/calls.c): %/calls.c: %/tables.stamp ;
$(SWEPT:%=$(SWEEP)/%/provocations.c): %/provocations.c: %/tables.stamp ;

# What is particular to each library.
sources_of = $(filter-out %/checks.c,$(wildcard tests/sweep/$(1)/*.[ch]))
define swept_library
$(SWEEP)/$(1)/tables.stamp: $(2)
$(SWEEP)/$(1)/sweep: $(call sources_of,$(1)) $(3) $(4)
$(SWEEP)/$(1)/checks: $(wildcard tests/sweep/$(1)/checks.c) $(3)
endef
swept_pair = $(call swept_library,$(1),spec/$(1).json spec/$(1)-rules.toml,$(BUILD)/libcuload_$(1).a,$(2))
$(eval $(call swept_library,cuda,$(MODEL),$(BUILD)/libcuload.a,examples/interop.h))
$(eval $(call swept_pair,nvrtc))
$(eval $(call swept_pair,nvjitlink,$(BUILD)/libcuload_nvrtc.a))
$(eval $(call swept_pair,nvml,$(BUILD)/libcuload.a))

# Optimising thousands of functions that each run a few times would only slow the build.
SWEEP_LINK = $(COMPILE) -O0 -Wno-missing-field-initializers -Wno-override-init -Itests/sweep \
    -o $@ $(filter %.c,$^) $(filter %.a,$^)

# With the unused entry points dropped, a sweep's symbols show all that it can call.
$(SWEEPS): %/sweep: tests/sweep/sweep.c tests/sweep/calls.h %/calls.c
	$(SWEEP_LINK) -Wl,--gc-sections $(LDLIBS)

$(CHECKS): %/checks: tests/sweep/provoke.c tests/sweep/calls.h %/provocations.c | $(CRITERION_READY)
	$(SWEEP_LINK) $(CRITERION_CFLAGS) $(CRITERION_LIBS) $(LDLIBS)

$(SWEEP)/mistake: tests/sweep/mistake.c $(BUILD)/libcuload.a
	$(call link_example)

GPU_SWEEPS := test-sweep-cuda test-sweep-nvml
.PHONY: test-sweep sweep-record test-sweep-tools $(GPU_SWEEPS)
test-sweep-tools: $(SWEEP)/mistake | $(VENV_READY)
	$(PYTEST) tests/sweep/gpu_tools.py

sweep-record: SWEEP_RECORD = tests/sweep/$*
test-sweep sweep-record: $(GPU_SWEEPS)
$(GPU_SWEEPS): test-sweep-%: $(SWEEP)/%/sweep
	$< 600 > $(<D)/output.txt
	$(PYTHON) tests/sweep/answers.py $(<D)/output.txt $(SWEEP_RECORD)
