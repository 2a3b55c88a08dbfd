# The spec is committed, and extracted again only on request.

.PHONY: spec
spec: | $(VENV_READY) ## Extract spec/cuda.json from the toolkits in spec/toolkits.toml
	PYTHONPATH=gen $(VENV)/bin/python -m cuload_gen.extract spec/toolkits.toml $(TOOLKITS) \
	    --spec spec/cuda.json
	$(MAKE) $(PAIR)
