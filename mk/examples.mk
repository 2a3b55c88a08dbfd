# The examples, as $(BUILD)/examples/NAME and, in per-thread stream mode, NAME-per-thread.

PER_THREAD := -DCUDA_API_PER_THREAD_DEFAULT_STREAM
both_modes  = $(foreach program,$(1),$(program) $(program)-per-thread)

HAS_VULKAN   := $(wildcard /usr/include/vulkan/vulkan.h $(BUILD)/examples/vulkan)
DEMO         := $(call both_modes,$(BUILD)/examples/graph)
EXAMPLES     := $(DEMO) $(BUILD)/examples/jit \
                $(call both_modes,$(addprefix $(BUILD)/examples/,probe $(if $(HAS_VULKAN),vulkan)))
EXAMPLE_NEEDS = examples/example.h examples/interop.h $(BUILD)/libcuload.a
PYTEST_NEEDS += $(EXAMPLES)

link_example = mkdir -p $(@D) && $(COMPILE) $(1) $< $(filter %.a,$^) $(LDFLAGS) $(LDLIBS) -o $@

$(BUILD)/examples/%-per-thread: examples/%.c $(EXAMPLE_NEEDS)
	$(call link_example,$(PER_THREAD))

$(BUILD)/examples/%: examples/%.c $(EXAMPLE_NEEDS)
	$(call link_example)

$(BUILD)/examples/jit: $(READY_ARCHIVES)

.PHONY: demo test-gpu-examples
demo: $(DEMO) ## Run a captured graph on the GPU in both stream modes, or say why not
	@set -e; for example in $(DEMO); do $$example; done

# An example succeeds without a GPU, so here what it says decides.
GPU_TESTS += test-gpu-examples
test-gpu-examples: $(EXAMPLES)
	@set -e; for example in $(EXAMPLES); do said=$$($$example); echo "$$example: $$said"; \
	    case $$said in "No GPU"*) exit 1;; \
	        "No Vulkan"* | *"No NV"* | *"No nvJitLink"*) test -z "$$CULOAD_NO_SKIPS";; esac; done
