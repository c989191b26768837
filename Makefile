.PHONY: build demo test lint test-llvm install

PASSPROOF := $(or $(CARGO_TARGET_DIR),target)/debug/passproof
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
	$(PASSPROOF) check --lit $(LLVM_TESTS)/mir --llc llc-22 --known corpus/known.toml
	$(PASSPROOF) check --lit $(LLVM_TESTS)/r600 --pass packets --llc llc-22 --known corpus/known.toml

install:
	scripts/setup build
	cargo install --locked --path cli
