# What building and testing the wheels needs, fetched into $(CACHE)/release on first use.

WHEEL_GLIBC   := 2.17
RELEASE_CACHE := $(CACHE)/release

# A compiler for each processor. The binding runs fewer instructions from GCC than from zig's Clang.
gcc_for     = $(call absolute,$(RELEASE_CACHE)/gcc-$(1)/bin/$(1)-conda-linux-gnu-gcc)
sysroot_for = $(call absolute,$(RELEASE_CACHE)/gcc-$(1)/$(1)-conda-linux-gnu/sysroot)
conda_platform_x86_64  := linux-64
conda_platform_aarch64 := linux-aarch64

# As it comes, this compiler makes its own folder the run path of all that it links.
$(RELEASE_CACHE)/gcc-%/ready:
	$(call conda_install,gcc_impl_$(conda_platform_$*)=14.3.0 sysroot_$(conda_platform_$*)=$(WHEEL_GLIBC))
	sed -i 's/%{!static:-rpath [^}]*}//' $(@D)/lib/gcc/*/*/specs
	touch $@

# The words that start a program on the glibc of a processor's compiler.
on_oldest_glibc = $(call need,qemu-$(1),apt install qemu-user) -L $(call sysroot_for,$(1)) \
    -E LD_LIBRARY_PATH=$(call sysroot_for,$(1))/lib64

# Pythons, by tag and processor, as in python-cp314t-aarch64. NVRTC needs a libstdc++, and this
# machine's would not load on the oldest glibc.
LATER_PYTHONS := cp312-x86_64 cp313-x86_64 cp314-x86_64 cp315-x86_64
conda_python_cp311  := python=3.11 libstdcxx
conda_python_cp312  := python=3.12
conda_python_cp313  := 'python=3.13.*=*_cp313'
conda_python_cp314  := 'python=3.14.*=*_cp314'
conda_python_cp314t := 'python=3.14.*=*_cp314t' libstdcxx
conda_python_cp315  := 'python=3.15.*=*_cp315'

# A Python that is to run on the oldest glibc must not ask for a newer one.
$(foreach tag,cp311 cp314t,$(RELEASE_CACHE)/python-$(tag)-%/ready): \
    export CONDA_OVERRIDE_GLIBC := $(WHEEL_GLIBC)
$(RELEASE_CACHE)/python-%-x86_64/ready:
	$(call conda_install,--no-pyc $(conda_python_$*))
	touch $@
$(RELEASE_CACHE)/python-%-aarch64/ready:
	$(call conda_install,--no-pyc $(conda_python_$*) --platform linux-aarch64)
	touch $@

# The packaging tools, and the package's dependencies for an installation that has no index.
RELEASE_TOOLS       := $(RELEASE_CACHE)/tools
RELEASE_TOOLS_READY := $(RELEASE_TOOLS)/ready-$(call checksum,tools/release/requirements.txt)

$(RELEASE_TOOLS_READY): | $(RELEASE_CACHE)/python-cp311-x86_64/ready
	$(RELEASE_CACHE)/python-cp311-x86_64/bin/python -m venv --clear $(@D)
	$(@D)/bin/python -m pip install -q -r tools/release/requirements.txt
	$(@D)/bin/python -m pip download -q --only-binary=:all: -d $(@D)/dependencies pyelftools
	touch $@

# NVIDIA's NVRTC and nvJitLink. Those of CUDA 13 need a newer glibc.
$(RELEASE_CACHE)/nvidia-%/ready: | $(RELEASE_TOOLS_READY)
	rm -rf $(@D)
	$(RELEASE_TOOLS)/bin/python -m pip install -q --no-deps --platform manylinux2014_$* \
	    --target $(@D) nvidia-cuda-nvrtc-cu12==12.9.86 nvidia-nvjitlink-cu12==12.9.86
	touch $@
