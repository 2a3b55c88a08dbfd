# Each library's generated pair. mk/ready.mk compiles them.

# The pairs that the bindings, the tools, the tests and the installation have.
READY      := nvrtc nvjitlink nvml
PAIR_NAMES := cuda $(READY)
# Any descriptor with a [ready] table has its pair built, even before it is listed above.
EVERY_PAIR := $(basename $(notdir $(shell grep -l '^\[ready\]' libraries/*.toml)))

# The driver's names have no suffix: cuload.h and include/compat, beside cuload_nvml.h and
# include/compat-nvml.
suffix_of = $(addprefix $(2),$(filter-out cuda,$(1)))
stem_of   = cuload$(call suffix_of,$(1),_)
compat_of = include/compat$(call suffix_of,$(1),-)
pair_of   = include/$(call stem_of,$(1)).h src/$(call stem_of,$(1)).c
rules_of  = $(if $(filter cuda,$(1)),spec/rules.toml spec/effects.toml,spec/$(1)-rules.toml $(wildcard spec/$(1)-effects.toml))

# What every generated file depends on, besides its emitter.
GENERATOR := VERSION $(wildcard gen/cuload_gen/*.py libraries/*.toml)
model_of   = spec/$(1).json $(call rules_of,$(1)) $(GENERATOR)
emitters   = $(patsubst %,gen/cuload_gen/emit/%.py,$(1))

PAIR        := $(call pair_of,cuda)
MODEL       := $(call model_of,cuda)
READY_PAIRS := $(foreach name,$(READY),$(call pair_of,$(name)))
RUNTIME     := $(wildcard src/runtime/* libraries/*.[ch] libraries/cuda/*)

# Whatever the checkout's path holds, it stays text to the shell, and in a C string to the compiler.
quoted   = '$(subst ','\'',$(1))'
absolute = $(call quoted,$(abspath $(1)))
c_path   = $(call quoted,"$(subst ",\",$(abspath $(1)))")

# Defines the rules in the variable $(1) once for each library, whose name they get as $(1).
for_each_library = $(foreach library,$(EVERY_PAIR),$(eval $(call $(1),$(library))))

all: $(PAIR) $(READY_PAIRS)

# The generator leaves an unchanged file alone, so a stamp records that it has run.
define pair_inputs
$(call pair_of,$(1)): $(BUILD)/$(1).stamp ;
$(BUILD)/$(1).stamp: $(call model_of,$(1)) \
        $(if $(filter-out $(wildcard $(call pair_of,$(1))),$(call pair_of,$(1))),always)
endef
$(call for_each_library,pair_inputs)

$(EVERY_PAIR:%=$(BUILD)/%.stamp): $(BUILD)/%.stamp: $(call emitters,header compat loader) $(RUNTIME)
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("The generator needs \
	Python 3.11 or later; name one with PYTHON=. The committed pair needs no Python.")'
	$(GENERATE) include $*:header $*:compat
	$(GENERATE) src $*:loader
	@mkdir -p $(@D) && touch $@

.PHONY: always

$(BUILD)/gen/entry_points.inc: $(MODEL) $(call emitters,entry_points)
	$(GENERATE) $(@D) entry_points && touch $@
