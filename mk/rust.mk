# The crate cuload-sys (Cargo.toml, bindings/rust). Its generated files are committed.

RUST_GENERATED := bindings/rust/src/generated
RUST_CASES     := $(BUILD)/rust/cases/calls.rs
RUST_MANIFESTS := Cargo.toml tests/rust/Cargo.toml bindings/rust/bench/Cargo.toml
CARGO           = CARGO_TARGET_DIR=$(call absolute,$(BUILD)/rust) cargo

all: $(BUILD)/rust.stamp
$(BUILD)/rust.stamp: $(MODEL) $(call emitters,rust) $(if $(wildcard $(RUST_GENERATED)/mod.rs),,always)
	$(GENERATE) $(RUST_GENERATED) rust
	@mkdir -p $(@D) && touch $@

$(RUST_CASES): $(MODEL) tests/rust/emitter.py $(call emitters,rust)
	$(GENERATE) $(@D) rust.emitter && touch $@

PYTEST_NEEDS += $(RUST_CASES)
TIDY_NEEDS   += $(RUST_CASES)
TIDY_FLAGS   += -I$(dir $(RUST_CASES))

.PHONY: lint-rust bench-rust test-gpu-rust skip-rust
lint: lint-rust
lint-rust: $(PAIR) $(BUILD)/rust.stamp $(RUST_CASES)
	set -e; for manifest in $(RUST_MANIFESTS); do \
	    cargo fmt --manifest-path $$manifest --check; \
	    CASES=$(call absolute,$(dir $(RUST_CASES))) $(CARGO) clippy -q --manifest-path $$manifest \
	        --all-targets -- -D warnings; done
	RUSTDOCFLAGS=-Dwarnings $(CARGO) doc -q --no-deps

HAS_CARGO := $(shell command -v cargo)
BENCHES   += $(if $(HAS_CARGO),bench-rust,skip-rust)
GPU_TESTS += $(if $(HAS_CARGO),test-gpu-rust,skip-rust)

skip-rust:
	$(call skipped,Skipping Rust: install it from https://rustup.rs)

bench-rust: $(PAIR) $(BUILD)/rust.stamp | $(DRIVERS_READY)
	$(CARGO) build -q --release --manifest-path bindings/rust/bench/Cargo.toml
	$(WITH_DRIVER) $(BUILD)/rust/release/cuload-bench

test-gpu-rust: $(PAIR) $(BUILD)/rust.stamp $(RUST_CASES)
	@said=$$($(CARGO) run -q --example graph) && echo "$$said" && test "$${said%% *}" = Verified
	CASES=$(call absolute,$(dir $(RUST_CASES))) $(CARGO) test -q \
	    --manifest-path tests/rust/Cargo.toml --test gpu
