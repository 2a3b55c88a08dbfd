# `make install` and `make dist`. Each part adds its commands to INSTALL_PROGRAMS.

PREFIX     ?= /usr/local
BINDIR     ?= $(PREFIX)/bin
LIBDIR     ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include

# A folder's name stays text to the shell, to sed and to pkg-config.
space          := $(subst ,, )
in_destdir      = $(call quoted,$(DESTDIR)$(1))
escaped_for_sed = $(subst |,\|,$(subst &,\&,$(subst \,\\,$(1))))
escaped_for_pc  = $(subst $(space),\$(space),$(subst ",\",$(subst ',\',$(1))))

# The option of sed that puts $(2) in place of @$(1)@.
replacing = -e $(call quoted,s|@$(1)@|$(call escaped_for_sed,$(2))|)

package_of     = cuload$(call suffix_of,$(1),-)
LIB_TO_INCLUDE = $(shell realpath -ms --relative-to=$(call quoted,$(LIBDIR)) $(call quoted,$(INCLUDEDIR)))

# The command that fills a template in cmake/ for the library $(1), as cmake/install.cmake does.
fill_template = sed \
    $(foreach name,PREFIX LIBDIR INCLUDEDIR,$(call replacing,$(name),$(call escaped_for_pc,$($(name))))) \
    $(call replacing,LIB_TO_INCLUDE,$(LIB_TO_INCLUDE)) \
    $(call replacing,VERSION,$(VERSION)) \
    $(call replacing,LIBS,-ldl) \
    $(call replacing,ARCHIVE_PREFIX,lib) \
    $(call replacing,ARCHIVE_SUFFIX,.a) \
    $(call replacing,STEM,$(call stem_of,$(1))) \
    $(call replacing,FLAG,$(flag_$(1))) \
    $(call replacing,PACKAGE,$(call package_of,$(1)))

# install_files MODE,FOLDER,FILES
install_files = install -D -m $(1) -t $(call in_destdir,$(2)) $(3)
# install_links FOLDER,LINKS
install_links = install -d $(call in_destdir,$(1)) && cp -Pf $(2) $(call in_destdir,$(1))
# install_templates FOLDER,ENDINGS,LIBRARY, for the templates cmake/culoadENDING.in
install_templates = set -e; umask 022; folder=$(call in_destdir,$(1)); mkdir -p "$$folder"; \
    for ending in $(2); do \
        $(call fill_template,$(3)) cmake/cuload$$ending.in > "$$folder/$(call package_of,$(3))$$ending"; \
    done

define install_library
$(call install_files,644,$(INCLUDEDIR),$(filter %.h,$(call pair_of,$(1))))
$(call install_files,644,$(INCLUDEDIR)/$(call package_of,$(1)),$(call compat_of,$(1))/*.h)
$(call install_files,644,$(LIBDIR),$(call archive_of,$(1)))
$(call install_files,755,$(LIBDIR),$(call shared_of,$(1)).1)
$(call install_links,$(LIBDIR),$(call shared_of,$(1)))
$(call install_files,644,$(LIBDIR)/cuload,$(call drop_in_of,$(1)))
$(call install_links,$(LIBDIR)/cuload/shared,$(call shared_drop_in_of,$(1)))
@$(call install_templates,$(LIBDIR)/pkgconfig,.pc -compat.pc,$(1))

endef

# Cargo and Maven cannot read VERSION, so make writes it into their files.
# stamp_version FILE,BEFORE,AFTER rewrites the first line that starts with BEFORE, if it is wrong.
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
	@$(call install_templates,$(LIBDIR)/cmake/cuload,-config.cmake -config-version.cmake,cuda)

DIST        := cuload-$(VERSION)
COMMIT_TIME  = $$(git log -1 --format=%ct)

# Packs the tracked files among $(2), as they stand, into the archive $(1). They go in a folder of
# the archive's name, and have the last commit's date, so that the archive is reproducible.
define pack
@mkdir -p $(dir $(1))
git ls-files -z --error-unmatch $(2) > $(1).list
tar -czf $(1).part --transform 's|^|$(notdir $(1:.tar.gz=))/|S' --mode a=rX,u+w --owner 0 --group 0 \
    --numeric-owner --mtime @$(COMMIT_TIME) --null -T $(1).list
rm $(1).list && mv $(1).part $(1)
endef

dist: $(PAIR) $(READY_PAIRS) ## Pack the sources as build/cuload-VERSION.tar.gz
	$(call pack,$(BUILD)/$(DIST).tar.gz,.)
