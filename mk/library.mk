# The vendored pair, and the libraries made of it.

PAIR := include/cuload.h src/cuload.c
# What every generated file depends on, besides its emitter.
MODEL := spec/cuda.json spec/rules.toml VERSION $(wildcard gen/cuload_gen/*.py)
emitters = $(patsubst %,gen/cuload_gen/emit/%.py,$(1))

all: $(PAIR) $(BUILD)/libcuload.a $(BUILD)/libcuload.so

# The generator leaves an unchanged file alone, so a stamp records that it has run.
$(PAIR): $(BUILD)/pair.stamp ;
$(BUILD)/pair.stamp: $(MODEL) $(call emitters,header compat loader) $(wildcard src/runtime/*) \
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

$(BUILD)/libcuload.so.1: $(PAIR)
	$(COMPILE) -DCULOAD_SHARED -fPIC -shared -Wl,-soname,$(@F),-Bsymbolic-functions $(LDFLAGS) \
	    -o $@ src/cuload.c $(LDLIBS)

$(BUILD)/libcuload.so: $(BUILD)/libcuload.so.1
	ln -sf $(<F) $@
