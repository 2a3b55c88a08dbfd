# Each pair, ready to link: as an archive, as a shared library, and in answer to NVIDIA's -l flag.

# The flag is the library's name, except for these.
flag_nvjitlink := nvJitLink
flag_nvml      := nvidia-ml
$(foreach name,$(EVERY_PAIR),$(eval flag_$(name) ?= $(name)))

archive_of = $(BUILD)/lib$(call stem_of,$(1)).a
shared_of  = $(BUILD)/lib$(call stem_of,$(1)).so
# With -L$(BUILD)/cuload, the flag links the archive. With -L$(BUILD)/cuload/shared, the shared library.
drop_in_of        = $(BUILD)/cuload/lib$(flag_$(1)).a $(BUILD)/cuload/$(call stem_of,$(1))-pull.o
shared_drop_in_of = $(BUILD)/cuload/shared/lib$(flag_$(1)).so

READY_ARCHIVES := $(foreach name,$(READY),$(call archive_of,$(name)))

define linkable
all: $(call archive_of,$(1)) $(call shared_of,$(1)) $(call drop_in_of,$(1)) $(call shared_drop_in_of,$(1))

# With a section for each function and slot, --gc-sections can drop those that a program never calls.
$(BUILD)/$(call stem_of,$(1)).o: $(call pair_of,$(1))
	$$(COMPILE) -fPIC -ffunction-sections -fdata-sections -c -o $$@ $$(filter %.c,$$^)

$(call archive_of,$(1)): $(BUILD)/$(call stem_of,$(1)).o
	$$(AR) rcs $$@ $$^

# Its few imports are bound at start-up, which keeps them out of a first call and read-only.
$(call shared_of,$(1)).1: $(call pair_of,$(1))
	$$(COMPILE) -DCULOAD_SHARED -fPIC -shared -Wl,-soname,$$(@F),-Bsymbolic-functions,-z,now \
	    $$(LDFLAGS) -o $$@ $$(filter %.c,$$^) $$(LDLIBS)

$(call shared_of,$(1)): $(call shared_of,$(1)).1
	ln -sf $$(<F) $$@

$(firstword $(call drop_in_of,$(1))): cmake/drop-in.ld.in \
        | $(call archive_of,$(1)) $(lastword $(call drop_in_of,$(1)))
	sed 's/@STEM@/$(call stem_of,$(1))/g; s/@FLAG@/$(flag_$(1))/g' $$< > $$@

$(lastword $(call drop_in_of,$(1))): cmake/pull.c
	@mkdir -p $$(@D)
	$$(COMPILE) -DLAST_ERROR=$(call stem_of,$(1))_last_error -fPIC -fdata-sections -c -o $$@ $$<

$(call shared_drop_in_of,$(1)): $(call shared_of,$(1)).1
	@mkdir -p $$(@D)
	ln -sf ../../$$(<F) $$@
endef
$(call for_each_library,linkable)

all: $(BUILD)/cuload/drop-in.cmake
$(BUILD)/cuload/drop-in.cmake: cmake/drop-in.cmake
	install -D -m 644 $< $@
