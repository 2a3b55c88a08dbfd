# The argument checks, held to the rules and to a real driver. docs/checks.md describes both.

SWEEP := $(BUILD)/sweep

CRITERION_SUITES += $(SWEEP)/checks
PYTEST_NEEDS     += $(SWEEP)/sweep $(SWEEP)/mistake
GPU_TESTS        += test-sweep test-sweep-tools
MYPY_FILES       += tests/sweep/generate.py tests/sweep/answers.py

$(SWEEP)/tables.stamp: tests/sweep/generate.py tests/sweep/arguments.toml $(MODEL)
	PYTHONPATH=gen $(PYTHON) $< $(@D) && touch $@
$(SWEEP)/calls.c $(SWEEP)/provocations.c: $(SWEEP)/tables.stamp ;

# Optimising thousands of functions that each run a few times would only slow the build.
SWEEP_LINK = $(COMPILE) -O0 -Wno-missing-field-initializers -Wno-override-init -Itests/sweep \
    -o $@ $(filter %.c %.a,$^)

SWEEP_SOURCES := sweep.c calls.h $(foreach part,objects shared graphics,$(part).c $(part).h)

$(SWEEP)/sweep: $(addprefix tests/sweep/,$(SWEEP_SOURCES)) $(SWEEP)/calls.c examples/interop.h \
        $(BUILD)/libcuload.a
	$(SWEEP_LINK) $(LDLIBS)

$(SWEEP)/checks: $(addprefix tests/sweep/,checks.c calls.h) $(SWEEP)/provocations.c \
        $(BUILD)/libcuload.a | $(CRITERION_READY)
	$(SWEEP_LINK) $(CRITERION_CFLAGS) $(CRITERION_LIBS) $(LDLIBS)

$(SWEEP)/mistake: tests/sweep/mistake.c $(BUILD)/libcuload.a
	$(call link_example)

.PHONY: test-sweep sweep-record test-sweep-tools
test-sweep-tools: $(SWEEP)/mistake | $(VENV_READY)
	$(PYTEST) tests/sweep/gpu_tools.py

sweep-record: SWEEP_RECORD = tests/sweep
test-sweep sweep-record: $(SWEEP)/sweep
	$< 600 > $(SWEEP)/output.txt
	$(PYTHON) tests/sweep/answers.py $(SWEEP)/output.txt $(SWEEP_RECORD)
