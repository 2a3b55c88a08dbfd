# `make bench`. Each part adds its own benchmark target to BENCHES.

BENCH  := $(BUILD)/bench
ROUTES := direct pointer $(shell $(CC) -E -include ffnvcodec/dynlink_loader.h - \
              </dev/null >/dev/null 2>&1 && echo ffnvcodec) vendored shared

# The fake is only there to link against: its soname finds the real driver at run time. With
# CULOAD_API empty, the functions are declared as plainly as in NVIDIA's header.
route_direct    = -DCULOAD_API= $(FAKE_DRIVER)
route_pointer   = -DROUTE_POINTER
route_ffnvcodec = -DROUTE_FFNVCODEC
route_vendored  = $(BUILD)/libcuload.a
route_shared    = -L$(BUILD) -lcuload -Wl,-rpath,$(call absolute,$(BUILD))
ROUTE_NEEDS     = $(wildcard tools/bench/*.h) $(FAKE_DRIVER) $(BUILD)/libcuload.a $(BUILD)/libcuload.so

# Aligned loops keep their place in memory from deciding the result.
$(BENCH)/loops/%.so: tools/bench/loops.c $(ROUTE_NEEDS)
	@mkdir -p $(@D)
	$(COMPILE) -falign-loops=64 -fPIC -shared -o $@ $< $(route_$*) $(LDLIBS)

# Linking to this has the real driver mapped at start-up, and takes no symbol from it.
$(BENCH)/empty.so:
	@mkdir -p $(@D)
	$(CC) -shared -Wl,-soname,libcuda.so.1 -o $@ -xc /dev/null

$(BENCH)/first_call/%: tools/bench/first_call.c $(ROUTE_NEEDS) $(BENCH)/empty.so
	@mkdir -p $(@D)
	$(COMPILE) -o $@ $< $(route_$*) -Wl,--gc-sections,--no-as-needed $(BENCH)/empty.so $(LDLIBS)

$(BENCH)/calls $(BENCH)/no_driver: $(BENCH)/%: tools/bench/%.c examples/example.h $(ROUTE_NEEDS)
	$(call link_example,-pthread)

# The machine's own driver, or where it has none a real one that loads without a GPU.
WITH_DRIVER := $(if $(HAS_GPU),,LD_LIBRARY_PATH=$(call absolute,$(DRIVERS)/595))

.PHONY: bench bench-calls bench-costs bench-no-driver
BENCHES := bench-calls bench-costs bench-no-driver $(BENCHES)
bench: ## Time every interface beside its peers
	@for bench in $(BENCHES); do echo; echo "== $$bench"; $(MAKE) -s $$bench || exit; done

bench-calls: $(BENCH)/calls $(ROUTES:%=$(BENCH)/loops/%.so) | $(DRIVERS_READY)
	$(if $(filter ffnvcodec,$(ROUTES)),,@echo "Skipping ffnvcodec: apt install libffmpeg-nvenc-dev")
	$(WITH_DRIVER) $^

bench-costs: $(addprefix $(BENCH)/first_call/,$(filter-out direct,$(ROUTES))) \
        | $(DRIVERS_READY) $(TOOLKITS_READY)
	$(WITH_DRIVER) PYTHONPATH=gen $(PYTHON) tools/bench/costs.py $(FAKE_DRIVER) $(TOOLKITS) $^

bench-no-driver: $(BENCH)/no_driver
	$<

MYPY_FILES += tools/bench/costs.py
