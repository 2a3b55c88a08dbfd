# `make bench`. Each part adds its own benchmark target to BENCHES.

BENCH := $(BUILD)/bench

soname_cuda      := libcuda.so.1
soname_nvrtc     := libnvrtc.so.13
soname_nvjitlink := libnvJitLink.so.13
soname_nvml      := libnvidia-ml.so.1

# The machine's own driver and NVML or, where it has none, real ones that load without a GPU.
folder_cuda      := $(if $(HAS_GPU),,$(DRIVERS)/595)
folder_nvrtc     := $(LIBRARIES)/nvrtc-13.5.79/nvidia/cu13/lib
folder_nvjitlink := $(LIBRARIES)/nvjitlink-13.5.79/nvidia/cu13/lib
folder_nvml       = $(if $(HAS_GPU),,$(LIBRARIES)/nvml-535/usr/lib/$(shell uname -m)-linux-gnu/nvidia/current)
with_library = $(if $(folder_$(1)),LD_LIBRARY_PATH=$(call absolute,$(folder_$(1))))
WITH_DRIVER := $(call with_library,cuda)

peers_cuda := $(shell $(CC) -E -include ffnvcodec/dynlink_loader.h - \
                  </dev/null >/dev/null 2>&1 && echo ffnvcodec)
loaders_of  = pointer $(peers_$(1)) vendored shared

# With this macro empty, the functions are declared as plainly as in NVIDIA's header.
route_direct    = -D$(shell echo $(call stem_of,$(1)) | tr a-z A-Z)_API= $(call mapping,$(1))
route_pointer   = -DROUTE_POINTER
route_ffnvcodec = -DROUTE_FFNVCODEC
route_vendored  = $(call archive_of,$(1))
route_shared    = -L$(BUILD) -l$(call stem_of,$(1)) -Wl,-rpath,$(call absolute,$(BUILD))

# empty.so has only the soname, so linking to it has the real library mapped at start-up.
mapping     = -Wl,--no-as-needed $(BENCH)/$(1)/empty.so
bench_flags = -Itools/bench/$(1) -DSONAME='"$(soname_$(1))"'
bench_needs = $(wildcard tools/bench/*.h tools/bench/$(1)/*.h) $(BENCH)/$(1)/empty.so \
              $(call archive_of,$(1)) $(call shared_of,$(1))
# The recipe of a program of library $(1), by the route that is its name.
bench_link  = mkdir -p $(@D) && $(COMPILE) $(call bench_flags,$(1)) -o $@ $< $(call route_$*,$(1))

define benchmarks
$(BENCH)/$(1)/empty.so:
	@mkdir -p $$(@D)
	$$(CC) -shared -Wl,-soname,$(soname_$(1)) -o $$@ -xc /dev/null

# Aligned loops keep their place in memory from deciding the result.
$(BENCH)/$(1)/loops/%.so: tools/bench/loops.c $(call bench_needs,$(1))
	$$(call bench_link,$(1)) -falign-loops=64 -fPIC -shared $$(LDLIBS)

$(BENCH)/$(1)/unmapped/%: tools/bench/first_call.c $(call bench_needs,$(1))
	$$(call bench_link,$(1)) -Wl,--gc-sections $$(LDLIBS)

$(BENCH)/$(1)/mapped/%: tools/bench/first_call.c $(call bench_needs,$(1))
	$$(call bench_link,$(1)) -Wl,--gc-sections $$(call mapping,$(1)) $$(LDLIBS)

$(BENCH)/$(1)/calls: tools/bench/calls.c examples/example.h $(call bench_needs,$(1))
	$$(call link_example,$$(call bench_flags,$(1)) -pthread)

.PHONY: bench-calls-$(1) bench-costs-$(1)
bench-calls-$(1): $(BENCH)/$(1)/calls $(patsubst %,$(BENCH)/$(1)/loops/%.so,direct $(call loaders_of,$(1)))
	$$(call with_library,$(1)) $$^

bench-costs-$(1): $(foreach state,unmapped mapped,$(addprefix $(BENCH)/$(1)/$(state)/,$(call loaders_of,$(1))))
	$$(call with_library,$(1)) PYTHONPATH=gen $$(PYTHON) tools/bench/costs.py $(1) $(call shared_of,$(1)) $$^
endef
$(call for_each_library,benchmarks)

bench-calls-cuda bench-costs-cuda: | $(DRIVERS_READY)
$(READY:%=bench-calls-%) $(READY:%=bench-costs-%): | $(LIBRARIES_READY)

$(BENCH)/no_driver: tools/bench/no_driver.c tools/bench/clock.h $(BUILD)/libcuload.a
	$(call link_example)

# One after another, whatever -j says, so that none disturbs the next.
in_turn = for bench in $(1); do echo; echo "== $$bench"; $(MAKE) -s $$bench || exit; done

.PHONY: bench bench-calls bench-costs bench-build-times bench-no-driver
BENCHES := bench-calls bench-costs bench-build-times bench-no-driver $(BENCHES)
bench: ## Time every interface beside its peers
	+@$(call in_turn,$(BENCHES))

bench-calls bench-costs:
	$(if $(peers_cuda),,@echo "Skipping ffnvcodec: apt install libffmpeg-nvenc-dev")
	+@$(call in_turn,$(PAIR_NAMES:%=$@-%))

bench-build-times: $(PAIR) | $(TOOLKITS_READY)
	PYTHONPATH=gen $(PYTHON) tools/bench/build_times.py $(TOOLKITS)

bench-no-driver: $(BENCH)/no_driver
	$<

MYPY_FILES += $(addprefix tools/bench/,build_times.py costs.py measure.py)
TIDY_FLAGS += $(call bench_flags,cuda)
