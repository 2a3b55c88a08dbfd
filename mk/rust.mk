# The crate cuload-sys (Cargo.toml, bindings/rust). Its generated files are committed.

RUST_GENERATED := bindings/rust/src/generated
RUST_CASES     := $(BUILD)/rust/cases
RUST_MODELS    := $(foreach name,$(PAIR_NAMES),$(call model_of,$(name)))
RUST_SOURCES   := $(PAIR) $(READY_PAIRS) $(BUILD)/rust.stamp
RUST_MANIFESTS := Cargo.toml tests/rust/Cargo.toml bindings/rust/bench/Cargo.toml
CARGO           = CARGO_TARGET_DIR=$(call absolute,$(BUILD)/rust) cargo

all: $(BUILD)/rust.stamp
$(BUILD)/rust.stamp: $(RUST_MODELS) $(call emitters,rust) \
        $(if $(wildcard $(RUST_GENERATED)),,always)
	$(GENERATE) $(RUST_GENERATED) $(PAIR_NAMES:=:rust)
	@mkdir -p $(@D) && touch $@

$(RUST_CASES).stamp: $(RUST_MODELS) tests/rust/emitter.py $(call emitters,rust)
	$(GENERATE) $(RUST_CASES) $(PAIR_NAMES:=:rust.emitter) && touch $@

PYTEST_NEEDS += $(RUST_CASES).stamp
TIDY_NEEDS   += $(RUST_CASES).stamp
TIDY_FLAGS   += -I$(RUST_CASES)/cuda

.PHONY: lint-rust bench-rust test-gpu-rust skip-rust
lint: lint-rust
lint-rust: $(RUST_SOURCES) $(RUST_CASES).stamp
	set -e; for manifest in $(RUST_MANIFESTS); do \
	    cargo fmt --manifest-path $$manifest --check; \
	    CASES=$(call absolute,$(RUST_CASES)) $(CARGO) clippy -q --manifest-path $$manifest \
	        --all-features --all-targets -- -D warnings; done
	set -e; for a in '' nvrtc; do for b in '' nvjitlink; do for c in '' nvml; do \
	    $(CARGO) clippy -q --features "$$a $$b $$c" -- -D warnings; done; done; done
	RUSTDOCFLAGS=-Dwarnings $(CARGO) doc -q --no-deps --all-features

HAS_CARGO := $(shell command -v cargo)
BENCHES   += $(if $(HAS_CARGO),bench-rust,skip-rust)
GPU_TESTS += $(if $(HAS_CARGO),test-gpu-rust,skip-rust)

.PHONY: release-crate
release-crate: $(RUST_SOURCES) | $(VENV_READY) $(LIBRARIES_READY)
	$(CARGO) package -q --allow-dirty --no-verify
	$(PYTEST) tests/rust/released_crate.py
	$(call deliver,$(BUILD)/rust/package/cuload-sys-$(VERSION).crate)

skip-rust:
	$(call skipped,Skipping Rust: install it from https://rustup.rs)

# cudarc looks for NVRTC only on the library path, and for none after 12.
RUST_BENCH_NVRTC := $(LIBRARIES)/nvrtc-12.9.86/nvidia/cuda_nvrtc/lib
bench-rust: $(RUST_SOURCES) | $(DRIVERS_READY) $(LIBRARIES_READY)
	$(CARGO) build -q --release --manifest-path bindings/rust/bench/Cargo.toml
	$(WITH_DRIVER) $(BUILD)/rust/release/cuload-bench driver
	LD_LIBRARY_PATH=$(call absolute,$(RUST_BENCH_NVRTC)) $(BUILD)/rust/release/cuload-bench nvrtc
	$(BUILD)/rust/release/cuload-bench nvml

test-gpu-rust: $(RUST_SOURCES) $(RUST_CASES).stamp
	@said=$$($(CARGO) run -q --example graph) && echo "$$said" && test "$${said%% *}" = Verified
	@said=$$($(CARGO) run -q --all-features --example jit) && echo "$$said" && \
	    echo "$$said" | grep -q '^Verified' && echo "$$said" | grep -q ' draws .* W$$'
	CASES=$(call absolute,$(RUST_CASES)) $(CARGO) test -q \
	    --manifest-path tests/rust/Cargo.toml --test gpu
