# `make lint`. Each part adds what its C files need to parse to TIDY_FLAGS and TIDY_NEEDS, its
# typed Python outside gen/ to MYPY_FILES, and linters of its own as prerequisites of `lint`.

C_FILES    = $(shell git ls-files '*.c' '*.h' '*.cpp' ':!include' ':!src/cuload*.c')
# The files of src/runtime and libraries are checked where they are compiled: inside the pairs.
TIDY_FILES = $(filter-out src/runtime/% libraries/% $(TIDY_PARTS),$(filter %.c,$(C_FILES))) \
    $(filter %.c,$(PAIR) $(READY_PAIRS))

# Or the analyser would go through the whole search again from each of a thousand entry points.
TIDY_FLAGS += -Xclang -analyzer-config -Xclang min-cfg-size-treat-functions-as-large=6

.PHONY: lint lint-c lint-py format
lint: lint-c lint-py ## Run the formatters in check mode, the linters and mypy

lint-c: $(PAIR) $(READY_PAIRS) $(TIDY_NEEDS) | $(LINT_READY) $(CRITERION_READY)
	@$(VENV)/bin/clang-format --dry-run --Werror $(C_FILES)
	@printf '%s\n' $(TIDY_FILES) | xargs -P $$(nproc) -I{} $(VENV)/bin/clang-tidy --quiet {} -- \
	    -fno-caret-diagnostics -Iinclude -Iinclude/compat $(CRITERION_CFLAGS) $(TIDY_FLAGS)

lint-py: | $(LINT_READY)
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy gen $(MYPY_FILES)

format: | $(LINT_READY) ## Format the C and Python sources
	$(VENV)/bin/clang-format -i $(C_FILES)
	$(VENV)/bin/ruff format
