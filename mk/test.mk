# `make test`. Each part adds its Criterion programs to CRITERION_SUITES, and what its pytest
# files expect to find built to PYTEST_NEEDS.

PYTEST = BUILD=$(BUILD) CACHE=$(CACHE) $(VENV)/bin/python -m pytest -q

.PHONY: test test-c test-py
test: test-c test-py ## Set up what is missing and run every suite that needs no GPU

test-c: $(CRITERION_SUITES)
	@set -e; for suite in $(CRITERION_SUITES); do echo $$suite; $$suite; done

test-py: all $(PYTEST_NEEDS) | $(VENV_READY) $(TOOLKITS_READY) $(DRIVERS_READY)
	$(PYTEST) -n auto $(PYTEST_ARGS)
