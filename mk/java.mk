# The Java binding: $(BUILD)/java/cuload.jar, its tests and its benchmark.

# The first JDK of version 22 or later: our own, that of JAVA_HOME, or that of the javac on PATH.
OWN_JDK := $(CACHE)/jdk
JDK     := $(firstword $(foreach home,$(OWN_JDK)/lib/jvm $(JAVA_HOME) \
               $(patsubst %/bin/javac,%,$(realpath $(shell command -v javac))), \
               $(if $(shell grep -Es '^JAVA_VERSION="(2[2-9]|[3-9][0-9])' \
                   $(call quoted,$(home)/release)),$(home))))
MVN     := $(firstword $(wildcard $(OWN_JDK)/bin/mvn) $(shell command -v mvn))
HAS_JAVA := $(and $(JDK),$(MVN))
JAVA_NEEDED := needs JDK 22 or later and Maven, which `make setup-java` installs

JAVA_BUILD := $(BUILD)/java
JAR        := $(JAVA_BUILD)/cuload.jar
JAVA_TOOLS := $(JAVA_BUILD)/tools
JAVA_MAIN  := $(shell find bindings/java/src -name '*.java')
JAVA_TESTS := $(wildcard tests/java/*.java bindings/java/examples/*.java)
JAVA_BENCH := $(wildcard bindings/java/bench/*.java)

MAVEN = $(if $(HAS_JAVA),,$(error $@ $(JAVA_NEEDED))) \
        JAVA_HOME=$(call absolute,$(JDK)) $(MVN) -q -B -f bindings/java \
        -Dcuload.build=$(call absolute,$(BUILD))
JAVAC = $(JDK)/bin/javac --release 22 -cp '$(JAR):$(JAVA_TOOLS)/*'
JAVA  = $(JDK)/bin/java --enable-native-access=ALL-UNNAMED

.PHONY: java java-inputs setup-java test-java test-java-only test-gpu-java lint-java bench-java
java: $(JAR) ## Build the Java binding, build/java/cuload.jar

# A JDK that Debian packages trusts the system's certificate authorities, and so shall this one.
setup-java: $(OWN_JDK)/ready ## Install a JDK and Maven in .cache/jdk, with micromamba
$(OWN_JDK)/ready:
	micromamba create -qy -p $(call absolute,$(@D)) -c conda-forge openjdk=25 maven
	$(foreach store,$(wildcard /etc/ssl/certs/java/cacerts),ln -sf $(store) $(@D)/lib/jvm/lib/security)
	touch $@

# The generator leaves the classes that it no longer writes.
$(JAVA_BUILD)/generated.stamp: $(foreach name,$(PAIR_NAMES),$(call model_of,$(name))) \
        $(wildcard gen/cuload_gen/emit/java/*.py)
	rm -rf $(JAVA_BUILD)/generated
	$(GENERATE) $(JAVA_BUILD)/generated $(PAIR_NAMES:%=%:java) && touch $@

# Each loader is a file of its own, so that a program unpacks only those that it uses.
JAVA_LOADERS := $(foreach name,$(PAIR_NAMES),$(JAVA_BUILD)/native/lib$(call stem_of,$(name)).so)
JAVA_EXTENTS := bindings/common/extent.c bindings/common/extent.h
AS_LOADER     = -DCULOAD_SHARED -fPIC -shared -s -o $@ $(filter %.c,$^)
$(JAVA_LOADERS): $(JAVA_BUILD)/native/lib%.so: src/%.c include/%.h
	@mkdir -p $(@D)
	$(COMPILE) $(LDFLAGS) $(AS_LOADER) -Wl,-soname,$(@F).1,-Bsymbolic-functions $(LDLIBS)
$(JAVA_BUILD)/native/libcuload.so: $(JAVA_EXTENTS)

JAVA_INPUTS := $(JAVA_BUILD)/generated.stamp $(JAVA_LOADERS)
java-inputs: $(JAVA_INPUTS)

$(JAR): $(JAVA_INPUTS) $(JAVA_MAIN) bindings/java/pom.xml
	$(MAVEN) -Dexec.skip package
	cp $(JAVA_BUILD)/maven/cuload-$(VERSION).jar $@

# After the jar, since two runs of Maven must not fill its repository at once.
$(JAVA_TOOLS).stamp: bindings/java/pom.xml | $(JAR)
	rm -rf $(JAVA_TOOLS)
	$(MAVEN) -Ptools org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
	    -DoutputDirectory=$(call absolute,$(JAVA_TOOLS)) && touch $@

$(JAVA_BUILD)/tests.stamp: $(JAVA_TESTS) $(JAR) $(JAVA_TOOLS).stamp
	rm -rf $(JAVA_BUILD)/tests
	$(JAVAC) -d $(JAVA_BUILD)/tests $(JAVA_TESTS) && touch $@

# tests/java skips itself, and says so, where this names no JDK.
export CULOAD_JDK := $(if $(HAS_JAVA),$(abspath $(JDK)))
PYTEST_NEEDS += $(if $(HAS_JAVA),$(JAVA_BUILD)/tests.stamp $(BUILD)/libcuload.so.1)

test-java: $(if $(HAS_JAVA),,setup-java) ## Set up a JDK if need be, and run the Java tests alone
	@$(MAKE) --no-print-directory test-java-only

test-java-only: $(JAVA_BUILD)/tests.stamp $(FAKE_DRIVER) $(BUILD)/libcuload.so.1 \
        | $(VENV_READY) $(TOOLKITS_READY) $(DRIVERS_READY) $(LIBRARIES_READY)
	$(PYTEST) tests/java $(PYTEST_ARGS)

JAVA_SKIPPED = $(call skipped,$@ skipped: $(JAVA_NEEDED))

# Each has a JVM to itself. A process in which a kernel has failed cannot use the GPU again.
JAVA_GPU_SUITES := $(addprefix -c=,GpuTest LifetimeTest GraphLifetimeTest GpuUpdateTest KernelTest \
                       GpuContextTest BlockingTest GpuNvmlTest) \
                   $(addprefix -m=FailureTest\#,skippedHostFunctionIsLetGo hostFunctionEndsWithItsContext)

GPU_TESTS += test-gpu-java
test-gpu-java: $(if $(HAS_JAVA),$(JAVA_BUILD)/tests.stamp)
ifdef HAS_JAVA
	set -e; for suite in $(JAVA_GPU_SUITES); do \
	    $(JAVA) -cp '$(JAR):$(JAVA_BUILD)/tests:$(JAVA_TOOLS)/*' \
	    org.junit.platform.console.ConsoleLauncher execute --disable-banner $$suite; done
	said=$$($(JAVA) -cp '$(JAR):$(JAVA_BUILD)/tests' Jit) && echo "$$said" && \
	    echo "$$said" | grep -q ' draws .* W$$'
else
	$(JAVA_SKIPPED)
endif

JAVA_LINT := -Xlint:all -Werror -d $(JAVA_BUILD)/lint
lint: lint-java
lint-java: $(if $(HAS_JAVA),$(JAVA_TOOLS).stamp $(JAR))
ifdef HAS_JAVA
	$(JDK)/bin/javac --release 22 $(JAVA_LINT)/main -Xdoclint:all,-missing $(JAVA_MAIN) \
	    $(JAVA_BUILD)/generated/cuload/*.java
	$(JAVAC) $(JAVA_LINT)/others $(JAVA_TESTS) $(JAVA_BENCH)
else
	$(JAVA_SKIPPED)
endif

$(JAVA_BUILD)/bench.jar: $(JAVA_BENCH) $(JAR) $(JAVA_TOOLS).stamp
	rm -rf $(JAVA_BUILD)/bench
	$(JAVAC) -d $(JAVA_BUILD)/bench $(JAVA_BENCH)
	$(JDK)/bin/jar cf $@ -C $(JAVA_BUILD)/bench .

BENCHES += bench-java
JAVA_REPORT = $(WITH_DRIVER) $(JAVA) -cp '$(JAR):$(JAVA_BUILD)/bench.jar:$(JAVA_TOOLS)/*' bench.Report
.PHONY: bench-java-driver bench-java-nvrtc
bench-java:
ifdef HAS_JAVA
	+@$(call in_turn,bench-java-driver bench-java-nvrtc)
else
	$(JAVA_SKIPPED)
endif

bench-java-driver: $(JAVA_BUILD)/bench.jar | $(DRIVERS_READY)
	$(JAVA_REPORT) driver

bench-java-nvrtc: $(JAVA_BUILD)/bench.jar | $(DRIVERS_READY) $(LIBRARIES_READY)
	CULOAD_NVRTC=$(call absolute,$(folder_nvrtc)/$(soname_nvrtc)) $(JAVA_REPORT) nvrtc
