# The examples, as $(BUILD)/examples/NAME and, in per-thread stream mode, NAME-per-thread.

PER_THREAD   := -DCUDA_API_PER_THREAD_DEFAULT_STREAM
EXAMPLE_NEEDS = $(wildcard examples/*.h) $(BUILD)/libcuload.a
DEMO         := $(BUILD)/examples/graph $(BUILD)/examples/graph-per-thread

link_example = mkdir -p $(@D) && $(COMPILE) $(1) $< $(BUILD)/libcuload.a $(LDFLAGS) $(LDLIBS) -o $@

$(BUILD)/examples/%-per-thread: examples/%.c $(EXAMPLE_NEEDS)
	$(call link_example,$(PER_THREAD))

$(BUILD)/examples/%: examples/%.c $(EXAMPLE_NEEDS)
	$(call link_example)

.PHONY: demo
demo: $(DEMO) ## Run a captured graph on the GPU in both stream modes, or say why not
	@set -e; for example in $(DEMO); do $$example; done
