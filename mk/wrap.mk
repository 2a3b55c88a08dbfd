# The recipes of `cuload-gen wrap`: real headers to test them on, GPU tests and the benchmark.

# Headers and stubs, as CUDA 12.4 and 13.0 have them. NCCL's header comes only with its library.
maths_12 := libcublas-dev=12.4.5.8 libcusolver-dev=11.6.1.9 libcusparse-dev=12.3.1.170 \
            libcufft-dev=11.2.1.3 cuda-cudart-dev_linux-64=12.4.127 \
            cuda-crt-dev_linux-64=12.4.131 cuda-cccl_linux-64=12.4.127
maths_13 := libcublas-dev=13.1.0.3 libcusolver-dev=12.0.4.66 libcusparse-dev=12.6.3.3 \
            libcufft-dev=12.0.0.61 cuda-cudart-dev_linux-64=13.0.96 \
            cuda-crt-dev_linux-64=13.0.88 cuda-cccl_linux-64=13.0.85
MATHS       := $(LIBRARIES)/maths-13
MATHS_READY := $(if $(shell command -v micromamba),$(LIBRARIES)/maths-12 $(MATHS) $(LIBRARIES)/nccl-2)

$(LIBRARIES)/maths-%: ; $(call conda_folder,$(maths_$*),targets/x86_64-linux)
$(LIBRARIES)/nccl-2: ; $(call conda_folder,nccl=2.22.3.1,.)

# HIP 5 is a system package. Only Debian's unstable suite has newer headers by themselves.
$(LIBRARIES)/hip-newer: ; -tools/setup/unpack-non-free $@ 'sid main' libamdhip64-dev

test-py: | $(MATHS_READY) $(LIBRARIES)/hip-newer

# ------------------------------------------------------------------ Programs over wrapped pairs

WRAPPED := $(BUILD)/wrapped

# The machine's own headers, since the libraries that it has must be of their major version.
CUDA_HOME ?= /usr/local/cuda
ROCM_PATH ?= /opt/rocm
WRAP_HEADERS := $(wildcard $(CUDA_HOME)/include $(ROCM_PATH)/include \
                    $(addsuffix /lib/python3*/site-packages/nvidia/nccl/include,$(VIRTUAL_ENV))) \
                $(MATHS)/include $(LIBRARIES)/nccl-2/include
WRAP_FLAGS   := $(addprefix -isystem ,$(WRAPPED) $(WRAP_HEADERS))

can_wrap     = $(shell $(1) -c 'import clang.cindex, elftools' 2>/dev/null && echo $(1))
WRAP_PYTHON  = $(or $(call can_wrap,$(VENV)/bin/python),$(call can_wrap,$(PYTHON)))
WITH_GEN     = PYTHONPATH=gen$(if $(PYTHONPATH),:$(PYTHONPATH)) $(or $(WRAP_PYTHON),$(PYTHON))

recipes_of_dense      := cublas cusolver
recipes_of_fft        := cufft
recipes_of_sparse     := cusparse
recipes_of_collective := nccl
recipes_of_either_gpu := hip
ON_GPU         := $(addprefix tests/recipes/,dense.c fft.c sparse.c collective.c) examples/either_gpu.c
ON_GPU_NAMES   := $(basename $(notdir $(ON_GPU)))
wrapped_for     = $(recipes_of_$(1):%=$(WRAPPED)/cuload_%.c)

$(WRAPPED)/cuload_%.c: libraries/%.toml $(ON_GPU) $(RUNTIME) $(wildcard gen/cuload_gen/*/*.py)
	@$(WITH_GEN) -m cuload_gen wrap $* $(addprefix -I,$(wildcard $(WRAP_HEADERS))) \
	    --used-by $(ON_GPU) -o $(@D)
	@touch $@

define over_recipes
$(WRAPPED)/$(1): $(filter %/$(1).c,$(ON_GPU)) $(call wrapped_for,$(1)) tests/recipes/on_gpu.h \
        $(EXAMPLE_NEEDS)
	$$(call link_example,$$(WRAP_FLAGS) $(call wrapped_for,$(1)))
endef
$(foreach name,$(ON_GPU_NAMES),$(eval $(call over_recipes,$(name))))

# A program is skipped for want of its library, or of the headers and libclang that its pairs need.
.PHONY: test-gpu-recipes $(ON_GPU_NAMES:%=test-gpu-%)
GPU_TESTS += test-gpu-recipes
test-gpu-recipes: $(ON_GPU_NAMES:%=test-gpu-%)
$(ON_GPU_NAMES:%=test-gpu-%): test-gpu-%: $(BUILD)/libcuload.a
	@set -e; if $(MAKE) -s $(call wrapped_for,$*); then $(MAKE) -s $(WRAPPED)/$*; \
	    said=$$($(WRAPPED)/$*) || { echo "$$said"; exit 1; }; echo "$$said"; \
	    case $$said in *Skipping*) test -z "$$CULOAD_NO_SKIPS";; *Verified*) ;; *) exit 1;; esac; \
	else echo "Skipping $*: cannot wrap $(recipes_of_$*) here"; test -z "$$CULOAD_NO_SKIPS"; fi

.PHONY: wrapped-for-lint
wrapped-for-lint: | $(VENV_READY) $(MATHS_READY)
	@$(MAKE) -s $(foreach name,$(ON_GPU_NAMES),$(call wrapped_for,$(name)))

TIDY_NEEDS += wrapped-for-lint
TIDY_FLAGS += $(WRAP_FLAGS)

# ------------------------------------------------------------------------------------ Benchmark

.PHONY: bench-wrap
bench-wrap: | $(VENV_READY) $(MATHS_READY)
	$(if $(MATHS_READY),$(WITH_GEN) tools/bench/wrap.py $(MATHS),@echo "Skipping: needs micromamba")

BENCHES    += bench-wrap
MYPY_FILES += tools/bench/wrap.py
