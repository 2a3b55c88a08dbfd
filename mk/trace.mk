# cuload-trace: one executable, which carries its stand-in for libcuda.so.1 inside it.

TRACE        := $(BUILD)/trace
TRACE_TABLES := $(TRACE)/trace_wrappers.inc
TRACE_NEEDS  := $(wildcard tools/trace/*.h) $(TRACE_TABLES) $(PAIR)
TRACE_FLAGS   = -I$(TRACE) -DSTANDIN='"$(TRACE)/standin.so"'
TRACE_COMPILE = $(COMPILE) $(TRACE_FLAGS) -pthread

all: $(BUILD)/cuload-trace
INSTALL_PROGRAMS += $(BUILD)/cuload-trace

$(TRACE_TABLES): $(MODEL) $(call emitters,trace)
	$(GENERATE) $(@D) trace && touch $@

$(TRACE)/checked.o: $(PAIR) $(TRACE_TABLES)
	$(COMPILE) -g0 -fPIC -DCULOAD_EVERY_SYMBOL -include $(TRACE)/trace_checked.h -c -o $@ src/cuload.c

# Its name leaves room in the stand-in for the path of the real driver: see tools/trace/stage.c.
$(TRACE)/placeholder.so: | $(TRACE_TABLES)
	$(CC) -shared -Wl,-soname,$$(printf %04095d 0) -o $@ -x c /dev/null

$(TRACE)/standin.so: $(addprefix tools/trace/,standin.c format.c session.c) $(TRACE)/checked.o \
        $(TRACE)/placeholder.so $(TRACE_NEEDS)
	$(TRACE_COMPILE) -g0 -fPIC -fvisibility=hidden -shared $(LDFLAGS) -o $@ \
	    -Wl,-soname,libcuda.so.1,-Bsymbolic,-z,nodelete,--no-as-needed \
	    $(filter tools/%.c %.o %.so,$^) $(LDLIBS)

$(BUILD)/cuload-trace: $(addprefix tools/trace/,main.c program.c report.c session.c stage.c) \
        $(BUILD)/libcuload.a $(TRACE)/standin.so $(TRACE_NEEDS)
	$(TRACE_COMPILE) $(LDFLAGS) -o $@ $(filter tools/%.c %.a,$^) $(LDLIBS)

$(TRACE)/calls: tools/trace/bench/calls.c $(EXAMPLE_NEEDS)
	$(call link_example)

# The tests' driver, and the programs that they trace.
$(TRACE)/driver/libcuda.so.1: tests/trace/driver.c $(PAIR)
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -shared -Wl,-soname,$(@F),-Bsymbolic -o $@ $< $(LDLIBS)

$(TRACE)/linked: tests/trace/program.c $(TRACE)/driver/libcuda.so.1
	$(COMPILE) -pthread -o $@ $^ -Wl,--enable-new-dtags,-rpath,'$$ORIGIN/driver'

$(TRACE)/vendored: tests/trace/program.c $(BUILD)/libcuload.a
	$(call link_example,-pthread)

$(TRACE)/every_call: tests/trace/every_call.c $(FAKE_DRIVER) $(BUILD)/libcuload.a
	$(call link_example,-O0 $(FAKE_FLAGS) tests/fake/callers.c tests/fake/call.c)

.PHONY: bench-trace test-gpu-frameworks
BENCHES += bench-trace
bench-trace: $(BUILD)/cuload-trace $(TRACE)/calls | $(DRIVERS_READY)
	@$(WITH_DRIVER) $(PYTHON) tools/trace/bench/bench.py $^

GPU_TESTS += test-gpu-frameworks
test-gpu-frameworks: $(BUILD)/cuload-trace
	$(PYTHON) tests/trace/frameworks.py $< $(TRACE)

PYTEST_NEEDS += $(addprefix $(TRACE)/,calls linked vendored every_call)
MYPY_FILES   += tools/trace/bench/bench.py
TIDY_NEEDS   += $(TRACE_TABLES)
TIDY_FLAGS   += $(TRACE_FLAGS)
