# The specs are committed, and extracted again only on request. `make spec-NAME` does one library.

SPEC_TARGETS := $(EVERY_PAIR:%=spec-%)

.PHONY: spec spec-check $(SPEC_TARGETS)
spec: $(SPEC_TARGETS) ## Extract the specs from the releases in spec/toolkits.toml

$(SPEC_TARGETS): spec-%: | $(VENV_READY)
	$(EXTRACT) $* $(TOOLKITS)$(call suffix_of,$*,/) --spec
	$(MAKE) $(call pair_of,$*)

spec-check: | $(VENV_READY) ## Say whether NVIDIA has published a release that the specs lack
	@$(EXTRACT).check spec/toolkits.toml $(EVERY_PAIR)

# The library that docs/architecture.md adds. Its test takes the wheel from here, and so needs no
# network. Headers are always those of x86-64, and the library is this machine's.
EXAMPLE_WHEELS := $(CACHE)/wheels/nvfatbin-13.5.76
test-py: | $(EXAMPLE_WHEELS)
$(EXAMPLE_WHEELS): $(CACHE)/wheels/nvfatbin-%: | $(VENV)/bin/pip
	set -e; for platform in --platform=manylinux2010_x86_64 ''; do $(VENV)/bin/python -m pip download \
	    -q --no-deps --only-binary=:all: $$platform -d $@.part nvidia-nvfatbin==$*; done
	mv $@.part $@
