.PHONY: build demo test lint test-llvm prove install dist test-install worker bench

PASSPROOF := $(or $(CARGO_TARGET_DIR),target)/debug/passproof
CERTIFICATES := $(or $(CARGO_TARGET_DIR),target)/certificates
# Some of LLVM's own regression tests: mir/<target>/*.mir and r600/*.ll.
LLVM_TESTS ?= ../shared/llvm-tests

build:
	scripts/setup build
	cargo build --locked -p passproof

demo:
	scripts/setup demo
	cargo build --locked -p passproof
	@scripts/demo $(PASSPROOF)

test:
	scripts/setup test
	cargo test --locked --workspace

lint:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings

test-llvm: build
	$(PASSPROOF) check --lit $(LLVM_TESTS)/mir --llc llc-22 --known corpus/known.toml --allow-undecided
	$(PASSPROOF) check --lit $(LLVM_TESTS)/r600 --pass packets --llc llc-22 --known corpus/known.toml --allow-undecided

# LLVM_CONFIG=PATH builds it against another LLVM than Debian's 22.
worker:
	$(if $(LLVM_CONFIG),,scripts/setup worker)
	$(MAKE) -C passes/worker OUT=$(abspath $(or $(CARGO_TARGET_DIR),target))

bench: worker
	scripts/setup bench
	cargo build --locked --profile dist -p passproof
	scripts/bench $(subst /debug/,/dist/,$(PASSPROOF))
	scripts/bench $(subst /debug/,/dist/,$(PASSPROOF)) builds

prove: build
	rm -rf $(CERTIFICATES)
	$(PASSPROOF) prove --known corpus/known.toml --out $(CERTIFICATES)
	scripts/repeat-proofs $(CERTIFICATES)

install:
	scripts/setup build
	cargo install --locked --profile dist --path cli

dist:
	scripts/setup build
	scripts/dist

test-install:
	scripts/setup demo
	scripts/setup worker
	scripts/try-install
