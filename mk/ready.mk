# The ready pairs of the other libraries, and what is made of them.

READY   := nvrtc nvjitlink nvml
pair_of  = include/cuload_$(1).h src/cuload_$(1).c
model_of = spec/$(1).json spec/$(1)-rules.toml $(GENERATOR)
READY_PAIRS := $(foreach name,$(READY),$(call pair_of,$(name)))

all: $(READY_PAIRS) $(READY:%=$(BUILD)/libcuload_%.a)

$(READY:%=include/cuload_%.h): include/cuload_%.h: $(BUILD)/%.stamp ;
$(READY:%=src/cuload_%.c): src/cuload_%.c: $(BUILD)/%.stamp ;
$(READY:%=$(BUILD)/%.stamp): $(BUILD)/%.stamp: $(call model_of,%) $(RUNTIME) \
        $(call emitters,header compat loader) \
        $(if $(filter-out $(wildcard $(READY_PAIRS)),$(READY_PAIRS)),always)
	$(GENERATE) include $*:header $*:compat
	$(GENERATE) src $*:loader
	@mkdir -p $(@D) && touch $@

$(READY:%=$(BUILD)/cuload_%.o): $(BUILD)/cuload_%.o: $(call pair_of,%)
	$(COMPILE) -fPIC -ffunction-sections -fdata-sections -c -o $@ src/cuload_$*.c

$(READY:%=$(BUILD)/libcuload_%.a): $(BUILD)/libcuload_%.a: $(BUILD)/cuload_%.o
	$(AR) rcs $@ $^
