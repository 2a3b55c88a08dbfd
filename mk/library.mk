# The driver's pair, and the libraries made of it.

PAIR := include/cuload.h src/cuload.c
# What every generated file depends on, besides its emitter.
GENERATOR := VERSION $(wildcard gen/cuload_gen/*.py libraries/*.toml)
MODEL     := spec/cuda.json spec/rules.toml spec/effects.toml $(GENERATOR)
RUNTIME   := $(wildcard src/runtime/* libraries/*.[ch] libraries/cuda/*)
emitters = $(patsubst %,gen/cuload_gen/emit/%.py,$(1))

# Whatever the checkout's path holds, it stays text to the shell, and in a C string to the compiler.
quoted   = '$(subst ','\'',$(1))'
absolute = $(call quoted,$(abspath $(1)))
c_path   = $(call quoted,"$(subst ",\",$(abspath $(1)))")

# With -L$(BUILD)/cuload, -lcuda links the archive. With -L$(BUILD)/cuload/shared, the shared library.
DROP_IN := $(BUILD)/cuload/libcuda.a $(BUILD)/cuload/cuload-pull.o

all: $(PAIR) $(BUILD)/libcuload.a $(BUILD)/libcuload.so $(DROP_IN) $(BUILD)/cuload/shared/libcuda.so

# The generator leaves an unchanged file alone, so a stamp records that it has run.
$(PAIR): $(BUILD)/pair.stamp ;
$(BUILD)/pair.stamp: $(MODEL) $(call emitters,header compat loader) $(RUNTIME) \
        $(if $(filter-out $(wildcard $(PAIR)),$(PAIR)),always)
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("The generator needs \
	Python 3.11 or later; name one with PYTHON=. The committed pair needs no Python.")'
	$(GENERATE) include header compat
	$(GENERATE) src loader
	@mkdir -p $(@D) && touch $@

.PHONY: always

$(BUILD)/gen/entry_points.inc: $(MODEL) $(call emitters,entry_points)
	$(GENERATE) $(@D) entry_points && touch $@

# With a section for each function and slot, --gc-sections can drop those that a program never calls.
$(BUILD)/cuload.o: $(PAIR)
	$(COMPILE) -fPIC -ffunction-sections -fdata-sections -c -o $@ src/cuload.c

$(BUILD)/libcuload.a: $(BUILD)/cuload.o
	$(AR) rcs $@ $^

# Its few imports are bound at start-up, which keeps them out of a first call and read-only.
$(BUILD)/libcuload.so.1: $(PAIR)
	$(COMPILE) -DCULOAD_SHARED -fPIC -shared -Wl,-soname,$(@F),-Bsymbolic-functions,-z,now \
	    $(LDFLAGS) -o $@ src/cuload.c $(LDLIBS)

$(BUILD)/libcuload.so: $(BUILD)/libcuload.so.1
	ln -sf $(<F) $@

$(BUILD)/cuload/libcuda.a: cmake/libcuda.ld | $(BUILD)/libcuload.a $(BUILD)/cuload/cuload-pull.o
	cp $< $@

$(BUILD)/cuload/cuload-pull.o: cmake/pull.c include/cuload.h
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -fdata-sections -c -o $@ $<

$(BUILD)/cuload/shared/libcuda.so: $(BUILD)/libcuload.so.1
	@mkdir -p $(@D)
	ln -sf ../../$(<F) $@
