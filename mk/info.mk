# cuload-info. It compiles the driver's loader itself, to watch the search.

INFO_SOURCES := $(wildcard tools/info/*.c)
INFO_OBJECTS := $(INFO_SOURCES:tools/%.c=$(BUILD)/%.o)
INFO_NEEDS   := tools/info/info.h tools/cuda_version.h $(PAIR) $(filter %.h,$(READY_PAIRS)) \
    $(BUILD)/gen/entry_points.inc
INFO_FLAGS    = -Isrc -I$(BUILD)/gen

all: $(BUILD)/cuload-info
INSTALL_PROGRAMS += $(BUILD)/cuload-info

$(BUILD)/info/%.o: tools/info/%.c $(INFO_NEEDS)
	@mkdir -p $(@D)
	$(COMPILE) $(INFO_FLAGS) -c -o $@ $<

$(BUILD)/cuload-info: $(INFO_OBJECTS) $(READY_ARCHIVES)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

TIDY_NEEDS += $(BUILD)/gen/entry_points.inc
TIDY_FLAGS += $(INFO_FLAGS)
