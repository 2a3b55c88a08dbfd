# The specs are committed, and extracted again only on request.

.PHONY: spec spec-check
spec: | $(VENV_READY) ## Extract the specs from the releases in spec/toolkits.toml
	$(EXTRACT) cuda $(TOOLKITS) --spec
	@set -e; for name in $(READY); do $(EXTRACT) $$name $(TOOLKITS)/$$name --spec; done
	$(MAKE) $(PAIR) $(READY_PAIRS)

spec-check: | $(VENV_READY) ## Say whether NVIDIA has published a release that the specs lack
	@$(EXTRACT).check spec/toolkits.toml $(PAIR_NAMES)
