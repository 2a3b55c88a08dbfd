# The tests of the other ready pairs, for each target of mk/loader.mk. What is for one pair is built
# in $(TARGETS)/TARGET/NAME.

$(READY:%=$(BUILD)/fake/%/fake_driver.inc): $(BUILD)/fake/%/fake_driver.inc: $(call model_of,%) \
        tests/fake/emitter.py
	$(GENERATE) $(@D) $*:fake.emitter && touch $@

PAIR_CC = $(TARGET_CC) -Itests/fake -I$(BUILD)/fake/$(notdir $(@D))
# Wine runs a program whatever its name, but MinGW adds this to one that has no suffix.
exe = $(if $(filter windows,$(1)),.exe)

# $(1) is the target and $(2) the pair. The fake and its callers are not what the sanitizers watch.
define pair_programs
$(TARGETS)/$(1)/$(2)/pair.o: $(call pair_of,$(2))
	$$(TARGET_CC) -c $$(INPUTS)
$(TARGETS)/$(1)/$(2)/recorder.so: tests/fake/driver.c tests/fake/call.c $(call fake_of,$(2))
	$$(PAIR_CC) -fno-sanitize=all -shared $$(INPUTS)
$(TARGETS)/$(1)/$(2)/callers.o: tests/fake/callers.c $(call fake_of,$(2))
	$$(PAIR_CC) -fno-sanitize=all -c $$(INPUTS)
$(TARGETS)/$(1)/$(2)/pair$(call exe,$(1)): tests/dispatch/pair.c
$(TARGETS)/$(1)/$(2)/stress$(call exe,$(1)): tests/loader/stress.c
$(addprefix $(TARGETS)/$(1)/$(2)/,pair$(call exe,$(1)) stress$(call exe,$(1))): tests/fake/call.c \
        $(addprefix $(TARGETS)/$(1)/$(2)/,callers.o pair.o)
	$$(PAIR_CC) $$(INPUTS) -pthread $(if $(call exe,$(1)),,-ldl)
endef
fake_of = tests/fake/fake.h $(BUILD)/fake/$(1)/fake_driver.inc include/cuload_$(1).h
$(foreach t,$(LINUX_TARGETS) windows,$(foreach n,$(READY),$(eval $(call pair_programs,$(t),$(n)))))

# One program has all the pairs, and one small fake can be any library: see tests/libraries/fake.c.
FINDER = tests/libraries/finder.c $(foreach n,$(READY),$(TARGETS)/%/$(n)/pair.o)
$(LINUX_TARGETS:%=$(TARGETS)/%/finder): $(TARGETS)/%/finder: $(FINDER) tests/loader/machine.c
	$(TARGET_CC) $(INPUTS) $(PROBE_LIBS)
$(TARGETS)/windows/finder.exe: $(TARGETS)/%/finder.exe: $(FINDER)
	$(TARGET_CC) $(INPUTS)

$(TARGETS)/%/any.so: tests/libraries/fake.c
	$(TARGET_CC) -fno-sanitize=all -shared $< -Wl,-soname,a-test-puts-the-soname-here \
	    $(if $(call exe,$*),,-ldl)

targets: $(foreach t,$(INSTALLED_TARGETS),$(addprefix $(TARGETS)/$(t)/,any.so finder$(call exe,$(t)) \
    $(foreach n,$(READY),$(addprefix $(n)/,recorder.so pair$(call exe,$(t)) stress$(call exe,$(t))))))

TIDY_FLAGS += -Iinclude/compat-nvrtc -Iinclude/compat-nvjitlink
