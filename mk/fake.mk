# The recording fake driver (tests/fake/fake.h), and the tests of the entry points over it.

FAKE_DRIVER := $(BUILD)/fake/libcuda.so.1
FAKE_PARTS  := $(BUILD)/fake/fake_driver.inc
FAKE_FLAGS   = -Itests/fake -I$(BUILD)/fake -DFAKE_DRIVER=$(call c_path,$(FAKE_DRIVER))

$(FAKE_PARTS): $(MODEL) tests/fake/emitter.py
	$(GENERATE) $(@D) fake.emitter && touch $@

$(FAKE_DRIVER): tests/fake/driver.c tests/fake/call.c tests/fake/fake.h $(FAKE_PARTS) $(PAIR)
	$(COMPILE) -O0 $(FAKE_FLAGS) -fPIC -shared -Wl,-soname,$(@F),-Bsymbolic -o $@ \
	    $(filter tests/%.c,$^)

$(BUILD)/tests/dispatch: tests/dispatch/dispatch.c tests/fake/callers.c tests/fake/call.c \
        $(BUILD)/libcuload.a $(FAKE_DRIVER) | $(CRITERION_READY)
	@mkdir -p $(@D)
	$(COMPILE) -O0 $(FAKE_FLAGS) $(CRITERION_CFLAGS) -pthread -o $@ $(filter %.c %.a,$^) \
	    $(CRITERION_LIBS) $(LDLIBS)

CRITERION_SUITES += $(BUILD)/tests/dispatch
PYTEST_NEEDS     += $(FAKE_DRIVER)
TIDY_NEEDS       += $(FAKE_PARTS)
TIDY_FLAGS       += $(FAKE_FLAGS)
