# `make release-jar`: the jar of mk/java.mk, with loaders for every platform that has CUDA.

RELEASE_JAR := $(BUILD)/untested/cuload-$(VERSION).jar
JAR_GLIBC   := 2.17
JAR_EXTRAS  := $(JAVA_BUILD)/release

# Each platform as Java names it, and as zig does.
jar_target_Linux-amd64   := x86_64-linux-gnu.$(JAR_GLIBC)
jar_target_Linux-aarch64 := aarch64-linux-gnu.$(JAR_GLIBC)
jar_target_Windows-amd64 := x86_64-windows-gnu
JAR_CC = mkdir -p $(@D) && $(ZIG) cc -target $(jar_target_$(notdir $(@D))) $(WARNINGS) -O2 -Iinclude

JAR_STEMS := $(foreach name,$(PAIR_NAMES),$(call stem_of,$(name)))
JAR_LINUX := $(foreach arch,amd64 aarch64,$(JAR_STEMS:%=$(JAR_EXTRAS)/cuload/Linux-$(arch)/lib%.so))
JAR_DLLS  := $(JAR_STEMS:%=$(JAR_EXTRAS)/cuload/Windows-amd64/%.dll)

$(JAR_LINUX) $(JAR_DLLS): mk/java_release.mk | $(ZIG_READY)
$(filter %/libcuload.so %/cuload.dll,$(JAR_LINUX) $(JAR_DLLS)): $(JAVA_EXTENTS)

JAR_LINK_LINUX = $(JAR_CC) $(AS_LOADER) -Wl,-soname,$(@F).1,-Bsymbolic -ldl
$(JAR_EXTRAS)/cuload/Linux-amd64/lib%.so: src/%.c include/%.h
	$(JAR_LINK_LINUX)
$(JAR_EXTRAS)/cuload/Linux-aarch64/lib%.so: src/%.c include/%.h
	$(JAR_LINK_LINUX)
$(JAR_EXTRAS)/cuload/Windows-amd64/%.dll: src/%.c include/%.h
	$(JAR_CC) $(AS_LOADER) $(filter %.def,$^)
$(JAR_EXTRAS)/cuload/Windows-amd64/cuload.dll: bindings/java/extent.def

# The date is that of pom.xml, so that the same sources give the same jar.
$(RELEASE_JAR): $(JAR) $(JAR_LINUX) $(JAR_DLLS)
	install -D -m 644 $(JAR) $@
	echo 'Minimum-Glibc: $(JAR_GLIBC)' > $(JAR_EXTRAS)/manifest
	$(JDK)/bin/jar --update --file $@ --date 1980-02-01T00:00:00Z --manifest $(JAR_EXTRAS)/manifest \
	    $(patsubst $(JAR_EXTRAS)/%,-C $(JAR_EXTRAS) %,$(JAR_LINUX) $(JAR_DLLS))

# The other platforms' Java, for QEMU and Wine. Where one cannot be had, its tests are listed as skipped.
OTHER_JDKS := $(CACHE)/jdk-aarch64 $(CACHE)/jdk-windows
$(CACHE)/jdk-aarch64:
	-tools/setup/unpack-arm64 $@ trixie openjdk-25-jre-headless
$(CACHE)/jdk-windows:
	-micromamba create -qy -p $(call absolute,$@) --platform win-64 -c conda-forge openjdk=24

# tests/targets.py starts Wine only if `builds` has left its program.
.PHONY: release-jar
release-jar: $(RELEASE_JAR) $(JAVA_BUILD)/tests.stamp $(FAKE_PARTS) | $(VENV_READY) $(OTHER_JDKS)
	@: $(call builds,windows)
	ZIG=$(call absolute,$(ZIG)) $(PYTEST) tests/java/released_jar.py
	$(call deliver,$<)
