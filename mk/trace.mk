# cuload-trace: one executable, which carries inside it the library that traced processes load.

TRACE        := $(BUILD)/trace
TRACE_TABLES := $(TRACE)/trace_wrappers.inc
TRACE_NEEDS  := $(wildcard tools/trace/*.h) tools/cuda_version.h $(TRACE_TABLES) $(PAIR)
TRACE_FLAGS   = -I$(TRACE) -DLIBRARY_FILE='"$(TRACE)/library.so"'
TRACE_COMPILE = $(COMPILE) $(TRACE_FLAGS) -pthread -fPIC -fvisibility=hidden

all: $(BUILD)/cuload-trace
INSTALL_PROGRAMS += $(BUILD)/cuload-trace

$(TRACE_TABLES): $(MODEL) $(call emitters,trace)
	$(GENERATE) $(@D) trace && touch $@

TRACE_SHARED   := functions gaps queue session
TRACE_LIBRARY  := $(TRACE_SHARED) audit calls command cuload drivers format inject libc misses \
    object pretend restart
TRACE_LAUNCHER := $(TRACE_SHARED) main options program report stage summary witness

$(TRACE)/cuload.o: $(PAIR) | $(TRACE_TABLES)
	$(TRACE_COMPILE) -c -o $@ src/cuload.c

$(TRACE)/%.o: tools/trace/%.c $(TRACE_NEEDS)
	$(TRACE_COMPILE) -c -o $@ $<

$(TRACE)/cuload.o $(TRACE)/calls.o: TRACE_COMPILE += -g0

# Whatever CFLAGS says, hook_dlsym must end in a tail call.
$(TRACE)/libc.o: TRACE_COMPILE += -O2 -foptimize-sibling-calls

$(TRACE)/library.so: $(TRACE_LIBRARY:%=$(TRACE)/%.o)
	$(TRACE_COMPILE) -shared -Wl,-z,now,--strip-debug $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(TRACE)/stage.o: tools/trace/stage.c $(TRACE)/library.so
	$(TRACE_COMPILE) -DLIBRARY_CHECKSUM=\"$$(cksum < $(TRACE)/library.so | tr ' ' -)\" -c -o $@ $<

$(BUILD)/cuload-trace: $(TRACE_LAUNCHER:%=$(TRACE)/%.o)
	$(TRACE_COMPILE) $(LDFLAGS) -o $@ $^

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

.PHONY: bench-trace test-gpu-frameworks test-gpu-fall-backs
BENCHES += bench-trace
bench-trace: $(BUILD)/cuload-trace $(TRACE)/calls | $(DRIVERS_READY)
	@$(WITH_DRIVER) $(PYTHON) tools/trace/bench/bench.py $^

GPU_TESTS += test-gpu-frameworks test-gpu-fall-backs
test-gpu-frameworks: $(BUILD)/cuload-trace
	$(PYTHON) tests/trace/frameworks.py $< $(TRACE)

test-gpu-fall-backs: $(BUILD)/cuload-trace $(BUILD)/examples/probe
	$(PYTHON) tests/trace/fall_backs.py $^

PYTEST_NEEDS += $(addprefix $(TRACE)/,calls linked vendored every_call)
MYPY_FILES   += tools/trace/bench/bench.py
TIDY_NEEDS   += $(TRACE_TABLES)
TIDY_FLAGS   += $(TRACE_FLAGS) -DLIBRARY_CHECKSUM='"0"'
