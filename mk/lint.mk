# `make lint`. Each part adds what its C files need to parse to TIDY_FLAGS and TIDY_NEEDS, its
# typed Python outside gen/ to MYPY_FILES, and linters of its own as prerequisites of `lint`.

C_FILES    = $(shell git ls-files '*.c' '*.h' '*.cpp' ':!include' ':!src/cuload*.c')
# The files of src/runtime and libraries are checked where they are compiled: inside the pairs.
TIDY_FILES = $(filter-out src/runtime/% libraries/% $(TIDY_PARTS),$(filter %.c,$(C_FILES))) \
    $(filter %.c,$(PAIR) $(READY_PAIRS))

# Without this limit, the analyser goes through the whole search from each of a thousand entry points.
TIDY_FLAGS += -Xclang -analyzer-config -Xclang min-cfg-size-treat-functions-as-large=6

.PHONY: lint lint-c lint-py lint-scripts format
lint: lint-c lint-py lint-scripts ## Run the formatters in check mode, the linters and mypy

lint-c: $(PAIR) $(READY_PAIRS) $(TIDY_NEEDS) | $(LINT_READY) $(CRITERION_READY)
	@$(VENV)/bin/clang-format --dry-run --Werror $(C_FILES)
	@printf '%s\n' $(TIDY_FILES) | xargs -P $$(nproc) -I{} $(VENV)/bin/clang-tidy --quiet {} -- \
	    -fno-caret-diagnostics -Iinclude -Iinclude/compat $(CRITERION_CFLAGS) $(TIDY_FLAGS)

lint-py: | $(LINT_READY)
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy gen $(MYPY_FILES)

SHELL_SCRIPTS = .ci/run $(filter-out %.txt,$(wildcard tools/setup/* tests/release/check-*))

lint-scripts: | $(if $(HAS_MICROMAMBA),$(SCRIPT_LINTERS)/ready)
ifdef HAS_MICROMAMBA
	$(SCRIPT_LINTERS)/bin/shellcheck $(SHELL_SCRIPTS)
	$(SCRIPT_LINTERS)/bin/actionlint -shellcheck $(SCRIPT_LINTERS)/bin/shellcheck .github/workflows/*.yml
else
	$(call skipped,Skipping actionlint and shellcheck: install micromamba)
endif

format: | $(LINT_READY) ## Format the C and Python sources
	$(VENV)/bin/clang-format -i $(C_FILES)
	$(VENV)/bin/ruff format
