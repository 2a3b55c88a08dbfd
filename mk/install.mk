# `make install` and `make dist`. Each part adds its commands to INSTALL_PROGRAMS.

PREFIX     ?= /usr/local
BINDIR     ?= $(PREFIX)/bin
LIBDIR     ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include

# A folder's name stays text to the shell, to sed and to pkg-config.
space  := $(subst ,, )
staged  = $(call quoted,$(DESTDIR)$(1))
for_sed = $(subst |,\|,$(subst &,\&,$(subst \,\\,$(1))))
for_pc  = $(subst $(space),\$(space),$(subst ",\",$(subst ',\',$(1))))
filling = -e $(call quoted,s|@$(1)@|$(call for_sed,$(2))|)

# The templates are those of cmake/install.cmake. Those of pkg-config are filled for a library, $(1).
package_of = cuload$(call suffix_of,$(1),-)
fill = sed $(foreach name,PREFIX LIBDIR INCLUDEDIR,$(call filling,$(name),$(call for_pc,$($(name))))) \
    $(call filling,VERSION,$(VERSION)) $(call filling,LIBS,-ldl) \
    $(call filling,ARCHIVE_PREFIX,lib) $(call filling,ARCHIVE_SUFFIX,.a) \
    $(call filling,STEM,$(call stem_of,$(1))) $(call filling,FLAG,$(flag_$(1))) \
    $(call filling,PACKAGE,$(call package_of,$(1))) \
    $(call filling,LIB_TO_INCLUDE,$(shell \
        realpath -ms --relative-to=$(call quoted,$(LIBDIR)) $(call quoted,$(INCLUDEDIR))))
install_filled = set -e; umask 022; folder=$(call staged,$(LIBDIR)/$(1)); mkdir -p "$$folder"; \
    for name in $(2); do $(call fill,$(3)) cmake/cuload$$name.in \
        > "$$folder/$(call package_of,$(3))$$name"; done
install_files  = install -D -m $(1) -t $(call staged,$(2)) $(3)
install_links  = install -d $(call staged,$(1)) && cp -Pf $(2) $(call staged,$(1))

define install_library
$(call install_files,644,$(INCLUDEDIR),$(filter %.h,$(call pair_of,$(1))))
$(call install_files,644,$(INCLUDEDIR)/$(call package_of,$(1)),$(call compat_of,$(1))/*.h)
$(call install_files,644,$(LIBDIR),$(call archive_of,$(1)))
$(call install_files,755,$(LIBDIR),$(call shared_of,$(1)).1)
$(call install_links,$(LIBDIR),$(call shared_of,$(1)))
$(call install_files,644,$(LIBDIR)/cuload,$(call drop_in_of,$(1)))
$(call install_links,$(LIBDIR)/cuload/shared,$(call shared_drop_in_of,$(1)))
@$(call install_filled,pkgconfig,.pc -compat.pc,$(1))

endef

# Cargo and Maven cannot read VERSION, so their one line for it follows that file.
stamp_version = grep -qxF '$(2)$(VERSION)$(3)' $(1) || sed -i '0,\|^$(2).*|s||$(2)$(VERSION)$(3)|' $(1)
all dist: $(BUILD)/version.stamp
$(BUILD)/version.stamp: VERSION
	@$(call stamp_version,Cargo.toml,version = ",")
	@$(call stamp_version,bindings/java/pom.xml,  <version>,</version>)
	@mkdir -p $(@D) && touch $@

.PHONY: install dist
install: all ## Install the libraries, headers and tools under DESTDIR and PREFIX
	$(if $(filter /%,$(firstword $(PREFIX))),,$(error PREFIX must be an absolute path: $(PREFIX)))
	$(foreach library,$(PAIR_NAMES),$(call install_library,$(library)))
	$(call install_files,644,$(LIBDIR)/cuload,cmake/drop-in.cmake)
	$(call install_files,644,$(LIBDIR)/cmake/cuload,cmake/cuload-libraries.cmake)
	$(call install_files,755,$(BINDIR),$(INSTALL_PROGRAMS))
	@$(call install_filled,cmake/cuload,-config.cmake -config-version.cmake)

DIST := cuload-$(VERSION)

# The tracked files as they stand, dated by the last commit so that the archive is reproducible.
dist: $(PAIR) $(READY_PAIRS) ## Pack the sources as build/cuload-VERSION.tar.gz
	git ls-files -z --error-unmatch . > $(BUILD)/dist.list
	tar -czf $(BUILD)/$(DIST).part --transform 's|^|$(DIST)/|S' --mode a=rX,u+w --owner 0 --group 0 \
	    --numeric-owner --mtime @$$(git log -1 --format=%ct) --null -T $(BUILD)/dist.list
	mv $(BUILD)/$(DIST).part $(BUILD)/$(DIST).tar.gz
