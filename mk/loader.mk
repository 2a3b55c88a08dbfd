# Programs and fake drivers for the tests of the search, of host processes and of platforms, built
# once for each target in $(BUILD)/targets/TARGET. tests/targets.py runs them.

TARGETS := $(BUILD)/targets

cc_glibc   = $(CC)
cc_asan    = $(CC) -fsanitize=address,undefined -fno-sanitize-recover=all
cc_tsan    = $(CC) -fsanitize=thread
cc_musl    = musl-gcc
cc_aarch64 = aarch64-linux-gnu-gcc
cc_windows = x86_64-w64-mingw32-gcc -static

LINUX_TARGETS := glibc asan tsan musl aarch64

# A compiler can be there without its C library or its sanitizers, so each is asked for a program.
# That takes time, which only the tests should pay.
builds = $(shell mkdir -p $(TARGETS)/$(1) && echo 'int main(void) { return 0; }' | \
    $(cc_$(1)) -include stdio.h -xc - -o $(TARGETS)/$(1)/empty.exe 2>/dev/null && echo $(1))
ifneq ($(filter test test-py targets,$(MAKECMDGOALS)),)
INSTALLED_TARGETS := $(foreach t,$(LINUX_TARGETS) windows,$(call builds,$(t)))
endif
installed = $(filter $(1),$(INSTALLED_TARGETS))

target_of = $(firstword $(subst /, ,$(patsubst $(TARGETS)/%,%,$(1))))
TARGET_CC = mkdir -p $(@D) && $(cc_$(call target_of,$@)) $(WARNINGS) -Werror -Iinclude -fPIC -o $@
INPUTS    = $(filter-out src/cuload.c,$(filter %.c %.o,$^))

$(TARGETS)/%/cuload.o: $(PAIR)
	$(TARGET_CC) -c src/cuload.c

# The kinds of tests/loader/fake.c.
AS_DRIVER       := -Wl,-soname,libcuda.so.1
fake_good       := $(AS_DRIVER)
fake_old        := $(AS_DRIVER) -DVERSION=12020
fake_stand_in   := $(AS_DRIVER) -DVERSION=12080
fake_stub       := $(AS_DRIVER) -DSTUB
fake_unresolved := $(AS_DRIVER) -DUNRESOLVED
fake_nameless   := -DVERSION=12060
fake_unrelated  := -Wl,-soname,libgone.so -DNOT_A_DRIVER
fake_needy       = $(AS_DRIVER) -Wl,--no-as-needed $(@D)/unrelated.so
fake_compiler   := -Wl,-soname,libnvidia-ptxjitcompiler.so.1 -DCOMPILER
fake_old_compiler := $(fake_compiler) -DVERSION=12020
FAKES := good old stand_in stub unresolved nameless unrelated needy compiler old_compiler
fakes  = $(foreach t,$(1),$(2:%=$(TARGETS)/$(t)/%.so))

WINDOWS_FAKES := $(call fakes,windows,good old stub unrelated)
$(call fakes,$(LINUX_TARGETS),$(FAKES)) $(WINDOWS_FAKES): tests/loader/fake.c include/cuload.h
	$(TARGET_CC) -shared $< $(fake_$(basename $(@F))) $(if $(filter $@,$(WINDOWS_FAKES)),,-ldl)
$(call fakes,$(LINUX_TARGETS),needy): %/needy.so: %/unrelated.so

PROBE       := $(addprefix tests/loader/,probe.c probe.h per_thread.c)
LINUX_PROBE := $(PROBE) $(addprefix tests/loader/,host_linux.c sandbox.c machine.c)
PROBE_LIBS  := -Wl,--wrap=dlopen,--wrap=open,--wrap=access,--wrap=realpath,--wrap=glob \
               -pthread -ldl

$(TARGETS)/%/probe: $(LINUX_PROBE) $(TARGETS)/%/cuload.o
	$(TARGET_CC) $(INPUTS) -rdynamic $(PROBE_LIBS)

$(TARGETS)/%/probe-static: $(LINUX_PROBE) $(TARGETS)/%/cuload.o
	$(TARGET_CC) $(INPUTS) -static $(PROBE_LIBS)

$(TARGETS)/%/probe.exe: $(PROBE) tests/loader/host_windows.c $(TARGETS)/%/cuload.o
	$(TARGET_CC) $(INPUTS)

$(TARGETS)/%/plugin.so: tests/loader/plugin.c $(TARGETS)/%/cuload.o
	$(TARGET_CC) -shared $(INPUTS) -ldl

# The loader's cuDriverGetVersion is made local, to give way to the one that this exports.
$(TARGETS)/%/interposer.so: tests/loader/interposer.c $(TARGETS)/%/cuload.o
	objcopy --localize-symbol=cuDriverGetVersion $(@D)/cuload.o $@.o
	$(TARGET_CC) -shared $< $@.o -ldl

# Every entry point, over the recording fake. The glibc build runs a thousand times.
$(TARGETS)/%/recorder.so: tests/fake/driver.c tests/fake/call.c $(BUILD)/fake/fake_driver.inc $(PAIR)
	$(TARGET_CC) $(FAKE_FLAGS) -shared $(INPUTS) -fno-sanitize=all

$(TARGETS)/%/callers.o: tests/fake/callers.c $(BUILD)/fake/fake_driver.inc include/cuload.h
	$(TARGET_CC) $(FAKE_FLAGS) -fno-sanitize=all $(if $(filter glibc,$*),-O2 -fno-inline) -c $<

STRESS := tests/loader/stress.c tests/fake/call.c $(TARGETS)/%/callers.o
$(TARGETS)/glibc/stress: $(subst %,glibc,$(STRESS)) $(BUILD)/cuload.o
	$(TARGET_CC) $(FAKE_FLAGS) $(INPUTS) -pthread -ldl
$(TARGETS)/%/stress: $(STRESS) $(TARGETS)/%/cuload.o
	$(TARGET_CC) $(FAKE_FLAGS) $(INPUTS) -pthread -ldl
$(TARGETS)/%/stress.exe: $(STRESS) $(TARGETS)/%/cuload.o
	$(TARGET_CC) $(FAKE_FLAGS) $(INPUTS) -pthread

INFO_PAIRS := $(foreach name,$(READY),$(TARGETS)/%/$(name)/pair.o)
# It looks for /proc and /dev in the working directory.
$(TARGETS)/%/cuload-info: $(INFO_SOURCES) $(INFO_NEEDS) $(INFO_PAIRS) tests/loader/machine.c
	$(TARGET_CC) $(INFO_FLAGS) -DROOT='"."' $(INPUTS) $(PROBE_LIBS)
$(TARGETS)/%/cuload-info.exe: $(INFO_SOURCES) $(INFO_NEEDS) $(INFO_PAIRS)
	$(TARGET_CC) $(INFO_FLAGS) $(INPUTS)

# The Criterion suites. pytest runs their sanitized builds, where the machine allows it.
SUITE_FLAGS = $(CRITERION_CFLAGS) $(FAKE_FLAGS) $(GOOD_DRIVER) -pthread $(CRITERION_LIBS) -ldl
GOOD_DRIVER = -DGOOD_DRIVER=$(call c_path,$(TARGETS)/glibc/good.so)

$(TARGETS)/%/load: tests/loader/load.c $(TARGETS)/%/cuload.o $(TARGETS)/glibc/good.so \
        | $(CRITERION_READY)
	$(TARGET_CC) $(INPUTS) $(SUITE_FLAGS)

$(TARGETS)/%/dispatch: tests/dispatch/dispatch.c tests/fake/call.c $(TARGETS)/%/callers.o \
        $(TARGETS)/%/cuload.o $(FAKE_DRIVER) | $(CRITERION_READY)
	$(TARGET_CC) $(INPUTS) $(SUITE_FLAGS)

TARGET_PROGRAMS := $(call fakes,$(call installed,$(LINUX_TARGETS)),$(FAKES) plugin recorder) \
    $(foreach t,$(call installed,$(LINUX_TARGETS)), \
        $(addprefix $(TARGETS)/$(t)/,cuload.o callers.o probe stress)) \
    $(foreach t,$(call installed,glibc musl),$(TARGETS)/$(t)/probe-static) \
    $(foreach t,$(call installed,glibc asan),$(TARGETS)/$(t)/cuload-info) \
    $(if $(call installed,asan),$(TARGETS)/asan/load $(TARGETS)/asan/dispatch) \
    $(TARGETS)/glibc/interposer.so $(BUILD)/examples/mock \
    $(if $(call installed,windows),$(WINDOWS_FAKES) $(addprefix $(TARGETS)/windows/, \
        cuload.o callers.o recorder.so probe.exe stress.exe cuload-info.exe))

.PHONY: targets
targets: $(TARGET_PROGRAMS)

CRITERION_SUITES += $(TARGETS)/glibc/load
PYTEST_NEEDS     += targets
TIDY_FLAGS       += $(GOOD_DRIVER)
