# `make release`: what users download. Each part tests its files outside the checkout, puts them in
# $(BUILD)/release, and can be made alone.

include tools/release/setup.mk

# The wheel for cp311 serves every later Python that has the GIL too.
WHEEL_TAGS     := cp311 cp314t
wheels_for      = $(WHEEL_TAGS:%=release-wheel-%-$(1))
RELEASE_WHEELS := $(call wheels_for,x86_64) $(call wheels_for,aarch64)
RELEASE_PARTS  := release-pairs release-sdist $(RELEASE_WHEELS) release-crate release-jar release-info

# The parts are made afresh in a build folder of their own, and only a whole release leaves it.
RELEASE_BUILD := $(BUILD)/releasing

.PHONY: release release-needs release-pairs release-sdist $(RELEASE_WHEELS)
release: release-needs $(if $(HAS_JAVA),,setup-java) ## Build and test all that users download, in build/release
	rm -rf $(BUILD)/release $(RELEASE_BUILD)
	CULOAD_NO_SKIPS=1 $(MAKE) BUILD=$(RELEASE_BUILD) $(RELEASE_PARTS)
	cd $(RELEASE_BUILD)/release && sha256sum -- * > ../SHA256SUMS && mv ../SHA256SUMS .
	mv $(RELEASE_BUILD)/release $(BUILD)/release

# What cannot be fetched into $(CACHE) is asked for first, and not after minutes of building.
release-needs:
	$(if $(filter x86_64,$(shell uname -m)),,$(error A release is made on x86-64 Linux))
	@: $(MICROMAMBA)
	@: $(call need,cargo,install Rust from https://rustup.rs)
	@: $(call need,qemu-aarch64,apt install qemu-user)
	@: $(call need,wine,apt install wine wine64)
	@: $(call need,x86_64-w64-mingw32-gcc,apt install gcc-mingw-w64-x86-64)

UNTESTED := $(BUILD)/untested
deliver   = install -D -m 644 -t $(BUILD)/release $(1)

# ------------------------------------------------------------------------------ The ready pairs

PAIRS_ARCHIVE := $(UNTESTED)/cuload-pairs-$(VERSION).tar.gz

release-pairs: $(PAIR) $(READY_PAIRS) $(PY_NVML) \
        | $(DRIVERS)/595 $(LIBRARIES)/nvrtc-13.5.79 $(LIBRARIES)/nvjitlink-13.5.79
	$(call pack,$(PAIRS_ARCHIVE),LICENSE include $(filter %.c,$(PAIR) $(READY_PAIRS)))
	tests/release/check-pairs $(PAIRS_ARCHIVE) $(DRIVERS)/595 $(folder_nvrtc) $(folder_nvjitlink) \
	    $(dir $(PY_NVML))
	$(call deliver,$(PAIRS_ARCHIVE))

TIDY_FLAGS += -Iinclude/compat-nvml

# ---------------------------------------------------------------------- cuload-info, ready to run

LINUX_INFOS := release-info-linux-x86_64 release-info-linux-aarch64
INFO_FOLDER  = cuload-info-$(VERSION)-$(@:release-info-%=%)

.PHONY: release-info $(LINUX_INFOS) release-info-windows-x64
release-info: $(LINUX_INFOS) release-info-windows-x64
$(LINUX_INFOS) release-info-windows-x64: $(INFO_NEEDS) $(READY_PAIRS)

# Fills $(INFO_FOLDER), and builds a fake driver beside it, with the compiler $(1) and the flags $(2).
define build_info
rm -rf $(UNTESTED)/$(INFO_FOLDER)*
install -D -m 644 -t $(UNTESTED)/$(INFO_FOLDER) LICENSE
$(1) $(WARNINGS) -Iinclude $(INFO_FLAGS) -Os -s -o $(UNTESTED)/$(INFO_FOLDER)/cuload-info \
    $(INFO_SOURCES) $(filter %.c,$(READY_PAIRS)) $(2)
$(1) -Iinclude -fPIC -shared -o $(UNTESTED)/$(INFO_FOLDER).fake tests/loader/fake.c $(2)
chmod a=rX,u+w $(UNTESTED)/$(INFO_FOLDER) $(UNTESTED)/$(INFO_FOLDER)/*
touch -d @$(COMMIT_TIME) $(UNTESTED)/$(INFO_FOLDER) $(UNTESTED)/$(INFO_FOLDER)/*
endef

check_info = tests/release/check-info $(UNTESTED)/$(INFO_FOLDER).$(1) $(UNTESTED)/$(INFO_FOLDER).fake

$(LINUX_INFOS): release-info-linux-%: | $(RELEASE_CACHE)/gcc-%/ready
	$(call build_info,$(call gcc_for,$*),-ldl)
	tar -czf $(UNTESTED)/$(INFO_FOLDER).tar.gz --sort name --owner 0 --group 0 --numeric-owner \
	    -C $(UNTESTED) $(INFO_FOLDER)
	$(call check_info,tar.gz) $(call on_oldest_glibc,$*)
	$(if $(filter x86_64,$*),$(call check_info,tar.gz))
	$(call deliver,$(UNTESTED)/$(INFO_FOLDER).tar.gz)

release-info-windows-x64:
	$(call build_info,$(cc_windows),-Xlinker --no-insert-timestamp)
	TZ=UTC $(PYTHON) -m zipfile -c $(UNTESTED)/$(INFO_FOLDER).zip $(UNTESTED)/$(INFO_FOLDER)
	WINEPREFIX=$(call absolute,$(UNTESTED)/wine) WINEDEBUG=-all \
	    WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe= $(call check_info,zip) wine
	$(call deliver,$(UNTESTED)/$(INFO_FOLDER).zip)

# -------------------------------------------------------------------------- The Python packages

SDIST := $(UNTESTED)/$(DIST).tar.gz

# It starts from the tracked files, so that nothing else in the checkout can get into a package.
.PHONY: untested-sdist
untested-sdist: dist | $(RELEASE_TOOLS_READY)
	rm -rf $(UNTESTED)/$(DIST) && mkdir -p $(UNTESTED)
	tar -xf $(BUILD)/$(DIST).tar.gz -C $(UNTESTED)
	$(RELEASE_TOOLS)/bin/python -m build -qq --sdist -o $(UNTESTED) $(UNTESTED)/$(DIST)

# The fake driver and NVML of the Python tests, for a processor and the oldest glibc.
fake_for = $(patsubst $(BUILD)/%,$(UNTESTED)/fakes-$(2)/%,$(1))
.PHONY: fakes-x86_64 fakes-aarch64
fakes-x86_64 fakes-aarch64: fakes-%: $(PAIR) $(READY_PAIRS) \
        | $(RELEASE_CACHE)/gcc-%/ready $(RELEASE_CACHE)/nvidia-%/ready
	$(MAKE) -s BUILD=$(UNTESTED)/$@ CC=$(call gcc_for,$*) $(call fake_for,$(PY_DEVICE) $(PY_NVML),$*)

# Builds the sdist with the Python $(1), such as cp311-x86_64. The compiler's flags are that Python's
# and those of setup.py, as they are for `pip install .`.
build_wheel = env -u CFLAGS -u LDFLAGS $(RELEASE_TOOLS)/bin/python -m pip -q \
    --python $(RELEASE_CACHE)/python-$(1)/bin/python wheel --no-deps --no-cache-dir $(SDIST)

# Tests the wheel in $(UNTESTED)/$@ with the Python $(1).
check_wheel = CULOAD_DRIVER=$(call absolute,$(call fake_for,$(PY_DEVICE),$(processor))) \
    CULOAD_NVML=$(call absolute,$(call fake_for,$(PY_NVML),$(processor))) \
    PYTHONPATH=$(call absolute,$(RELEASE_CACHE)/nvidia-$(processor)) \
    tests/release/check-wheel $(UNTESTED)/$@/*.whl $(RELEASE_TOOLS)/dependencies \
    $(RELEASE_CACHE)/python-$(1)

# The sdist is tested as a user builds it: with this machine's compiler.
NEWEST_PYTHON := $(lastword $(LATER_PYTHONS))
release-sdist: processor = x86_64
release-sdist: untested-sdist fakes-x86_64 | $(RELEASE_CACHE)/python-$(NEWEST_PYTHON)/ready
	rm -rf $(UNTESTED)/$@
	$(call build_wheel,$(NEWEST_PYTHON)) -w $(UNTESTED)/$@
	$(call check_wheel,$(NEWEST_PYTHON))
	$(RELEASE_TOOLS)/bin/twine check --strict $(SDIST)
	$(call deliver,$(SDIST))

$(call wheels_for,x86_64): release-wheel-%-x86_64: fakes-x86_64 \
        | $(RELEASE_CACHE)/python-%-x86_64/ready
$(call wheels_for,aarch64): release-wheel-%-aarch64: fakes-aarch64 \
        | $(RELEASE_CACHE)/python-%-x86_64/ready $(RELEASE_CACHE)/python-%-aarch64/ready

# Every wheel is tested on the oldest glibc, where pip refuses one whose tag asks for a newer.
# These are also tested on this machine's.
release-wheel-cp314t-x86_64: native_pythons = cp314t-x86_64
release-wheel-cp311-x86_64: native_pythons = cp311-x86_64 $(LATER_PYTHONS)
release-wheel-cp311-x86_64: | $(LATER_PYTHONS:%=$(RELEASE_CACHE)/python-%/ready)

# A Python for x86-64 builds each wheel, and these settings tell it which processor that is for.
for_processor = _PYTHON_HOST_PLATFORM=linux-$(processor) \
    CC=$(call gcc_for,$(processor)) LDSHARED=$(call gcc_for,$(processor))' -shared' \
    CPPFLAGS=-I$$(realpath $(RELEASE_CACHE)/python-$(tag)-$(processor)/include/python3*) \
    $(if $(filter cp314t,$(tag)),SETUPTOOLS_EXT_SUFFIX=.cpython-314t-$(processor)-linux-gnu.so)

$(RELEASE_WHEELS): tag       = $(word 3,$(subst -, ,$@))
$(RELEASE_WHEELS): processor = $(word 4,$(subst -, ,$@))
$(RELEASE_WHEELS): untested-sdist
	rm -rf $(UNTESTED)/$@
	$(for_processor) $(call build_wheel,$(tag)-x86_64) -w $(UNTESTED)/$@/built
	PATH=$(call absolute,$(RELEASE_TOOLS)/bin):"$$PATH" SOURCE_DATE_EPOCH=$(COMMIT_TIME) \
	    auditwheel repair -w $(UNTESTED)/$@ $(UNTESTED)/$@/built/*.whl
	$(call check_wheel,$(tag)-$(processor)) $(call on_oldest_glibc,$(processor))
	set -e; for python in $(native_pythons); do $(call check_wheel,$$python); done
	$(RELEASE_TOOLS)/bin/twine check --strict $(UNTESTED)/$@/*.whl
	$(call deliver,$(UNTESTED)/$@/*.whl)
