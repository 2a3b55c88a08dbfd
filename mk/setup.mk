# What development needs and users do not, fetched into $(CACHE) on first use.

# A stamp's name has the checksum of its input, so that a fresh checkout does not redo the work.
checksum = $(firstword $(shell cat $(1) | cksum))

# The recipe of a target whose toolchain is absent. CI installs them all, so there it fails.
skipped = @echo '$(1)'; test -z "$$CULOAD_NO_SKIPS"

# The path of the program $(1), or an error that gives the remedy $(2).
need = $(or $(shell command -v $(1)),$(error This needs $(1): $(2)))

HAS_MICROMAMBA := $(shell command -v micromamba)
MICROMAMBA      = $(call need,micromamba,see https://mamba.readthedocs.io)

# Installs the packages $(1) of conda-forge in the target's folder.
conda_install = rm -rf $(@D) && $(MICROMAMBA) create -qy -p $(call absolute,$(@D)) -c conda-forge $(1)

VENV       := $(CACHE)/venv
VENV_READY := $(VENV)/ready-$(call checksum,tools/setup/requirements.txt)
LINT_READY := $(VENV)/lint-$(call checksum,tools/setup/requirements-lint.txt)

# Debian's Python lacks ensurepip unless python3-venv is installed. Then pip installs itself from
# Debian's wheel.
$(VENV)/bin/pip:
	if $(PYTHON) -c 'import ensurepip' 2>/dev/null; then $(PYTHON) -m venv $(VENV); else \
	    $(PYTHON) -m venv --without-pip $(VENV) && \
	    tools/setup/unpack-debs $(CACHE)/pip python3-pip-whl && \
	    wheel=$$(echo $(CACHE)/pip/usr/share/python-wheels/pip-*.whl) && \
	    $(VENV)/bin/python $$wheel/pip install -q $$wheel; fi

$(VENV_READY): | $(VENV)/bin/pip
	$(VENV)/bin/python -m pip install -q -r tools/setup/requirements.txt
	touch $@

$(LINT_READY): | $(VENV_READY)
	$(VENV)/bin/python -m pip install -q -r tools/setup/requirements-lint.txt
	touch $@

# NVIDIA's headers, as $(TOOLKITS)/12.4/cuda.h and $(TOOLKITS)/nvml/12.4/nvml.h. Those of NVRTC and
# nvJitLink come with a gigabyte of libraries, so only `make spec` fetches them all.
EXTRACT        := PYTHONPATH=gen $(VENV)/bin/python -m cuload_gen.extract
TOOLKITS       := $(CACHE)/toolkits
TOOLKITS_READY := $(TOOLKITS)/ready-$(call checksum,spec/toolkits.toml)

$(TOOLKITS_READY): | $(VENV_READY)
	$(EXTRACT) cuda $(TOOLKITS)
	$(EXTRACT) nvml $(TOOLKITS)/nvml
	touch $@

# Real drivers, which load without a GPU, and the toolkit's link-time stub, from conda-forge.
# Without micromamba they stay absent, and the tests that need them are listed as skipped.
DRIVERS       := $(CACHE)/drivers
DRIVERS_READY := $(if $(HAS_MICROMAMBA),$(DRIVERS)/575 $(DRIVERS)/595 $(DRIVERS)/stub)

# /dev/nvidiactl would be no sign of a GPU, since a driver makes it even on a machine without one.
HAS_GPU := $(or $(wildcard /proc/driver/nvidia /dev/dxg),$(shell command -v nvidia-smi))

# Makes the target a link to the folder $(2) of the packages $(1), which come without dependencies.
conda_folder = $(MICROMAMBA) create -qy --no-deps -p $(call absolute,$@.env) -c conda-forge $(1) && \
	ln -sfn $(@F).env/$(2) $@
$(DRIVERS)/575: ; $(call conda_folder,cuda-compat-impl=575.57.08,cuda-compat)
$(DRIVERS)/595: ; $(call conda_folder,cuda-compat-impl=595.45.04,cuda-compat)
$(DRIVERS)/stub: ; $(call conda_folder,cuda-driver-dev_linux-64=13.2.75,targets/x86_64-linux/lib/stubs)

# The other real libraries, which tests/support.py finds. They too work without a GPU.
LIBRARIES := $(CACHE)/libraries
WHEELS    := $(addprefix $(LIBRARIES)/nvrtc-,11.8.89 12.9.86 13.0.88 13.5.79) \
             $(addprefix $(LIBRARIES)/nvjitlink-,12.0.140 12.9.86 13.5.79)
NVMLS     := $(addprefix $(LIBRARIES)/nvml-,470 535 550)
STUBS     := $(if $(HAS_MICROMAMBA),$(LIBRARIES)/nvrtc-stub $(LIBRARIES)/nvml-stub)
LIBRARIES_READY := $(WHEELS) $(NVMLS) $(STUBS)
test-py: | $(LIBRARIES_READY)

# Each folder is a site-packages with one wheel. Before 13, a wheel's name has its major version.
wheel_suffix = $(if $(filter 11.%,$*),-cu11)$(if $(filter 12.%,$*),-cu12)
wheel_folder = rm -rf $@.part && $(VENV)/bin/python -m pip install -q --no-deps --no-compile \
    --only-binary=:all: --target $@.part $(1)$(wheel_suffix)==$* && mv $@.part $@
$(filter $(LIBRARIES)/nvrtc-%,$(WHEELS)): $(LIBRARIES)/nvrtc-%: | $(VENV)/bin/pip
	$(call wheel_folder,nvidia-cuda-nvrtc)
$(filter $(LIBRARIES)/nvjitlink-%,$(WHEELS)): $(LIBRARIES)/nvjitlink-%: | $(VENV)/bin/pip
	$(call wheel_folder,nvidia-nvjitlink)

# Only Debian packages NVML by itself. Where that fails, its tests are listed as skipped.
$(LIBRARIES)/nvml-470: ; -tools/setup/unpack-non-free $@ bookworm libnvidia-tesla-470-ml1
$(LIBRARIES)/nvml-535: ; -tools/setup/unpack-non-free $@ bookworm libnvidia-ml1
$(LIBRARIES)/nvml-550: ; -tools/setup/unpack-non-free $@ trixie libnvidia-ml1

$(LIBRARIES)/%-stub:
	$(call conda_folder,cuda-$*-dev=13.2.51,targets/x86_64-linux/lib/stubs)

# Zig's C compiler builds a release's binaries for other processors and for an old glibc.
ZIG_VERSION := 0.15.2
ZIG_FOLDER  := $(CACHE)/zig-$(ZIG_VERSION)
ZIG_READY   := $(ZIG_FOLDER)/ready
ZIG         := $(ZIG_FOLDER)/ziglang/zig
export ZIG_GLOBAL_CACHE_DIR := $(abspath $(ZIG_FOLDER)/cache)
export ZIG_LOCAL_CACHE_DIR  := $(ZIG_GLOBAL_CACHE_DIR)

$(ZIG_READY): | $(VENV)/bin/pip
	rm -rf $(@D)
	$(VENV)/bin/python -m pip install -q --no-compile --target $(@D) ziglang==$(ZIG_VERSION)
	touch $@

# The linters of the workflow and of the shell scripts.
SCRIPT_LINTERS := $(CACHE)/script-linters

$(SCRIPT_LINTERS)/ready:
	$(call conda_install,actionlint=1.7.12 shellcheck=0.11.0)
	touch $@

# A private Criterion, so that testing needs no root.
# To use another, set CRITERION to its prefix and CRITERION_LIBDIR.
CRITERION        ?= $(CACHE)/criterion/usr
CRITERION_LIBDIR ?= $(CRITERION)/lib/$(shell uname -m)-linux-gnu
CRITERION_READY  := $(CRITERION)/include/criterion/criterion.h
CRITERION_CFLAGS  = -isystem $(CRITERION)/include
CRITERION_LIBS    = -L$(CRITERION_LIBDIR) -lcriterion \
                    -Wl,--disable-new-dtags,-rpath,$(call absolute,$(CRITERION_LIBDIR))

$(CACHE)/criterion/usr/include/criterion/criterion.h:
	tools/setup/unpack-debs $(CACHE)/criterion libcriterion-dev
