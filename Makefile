SHELL := bash
.SHELLFLAGS := -euo pipefail -c

TARGET := $(or $(CARGO_TARGET_DIR),target)
PROGRAM := $(TARGET)/debug/kubelet-access
SCRIPTS := .ci/run scripts/rootfs e2e/tools e2e/lab e2e/release e2e/demo/run e2e/bench/usage e2e/bench/scan
PLATFORMS := linux/amd64,linux/arm64
TAG := $(shell sed -n 's/^appVersion: //p' charts/kubelet-access/Chart.yaml)
WITH_TOOLS := tools=$$(e2e/tools --tests) && PATH=$$tools:$$PATH &&

# Cluster tests often wait, and each takes about 1 GB.
TEST_THREADS ?= 4
# Every file or folder of tests but the cluster's.
QUICK_TESTS := $(filter-out cluster,$(basename $(notdir $(wildcard crates/*/tests/* e2e/tests/*))))
OLDEST_K8S := 1.31.4
RELEASE_BOUND_TESTS := authorizer::files kubelet::the_kubelet pod::the_chart guard::it_stops \
	restraint::a_stolen_token_can_only policies::the_api watching::a_watch

.PHONY: help build check demo test test-long test-oldest test-release lint generate bench image

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 14

build: ## Build for debugging
	cargo build --locked --workspace

demo: build ## Show the operator on a throwaway control plane
	e2e/demo/run $(PROGRAM)

# With many control planes at once, Kubernetes' programs need less CPU time so.
test test-long test-oldest: export GOGC := 400
test test-long test-oldest: export GOMAXPROCS := 1
test test-long test-oldest: export GOMEMLIMIT := 1GiB

check: ## Check the format, run clippy, and run every test that needs no cluster
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	$(WITH_TOOLS) cargo test --locked --workspace --no-fail-fast --lib --bins $(addprefix --test ,$(QUICK_TESTS))

test: lint build ## Run the linters, and all tests but the long ones
	$(WITH_TOOLS) cargo test --locked --workspace --no-fail-fast -- --test-threads $(TEST_THREADS)

test-long: build ## Run the cluster tests that CI has no time for: large inputs, random edits and outages
	$(WITH_TOOLS) cargo test --locked --workspace --test cluster -- --ignored --test-threads $(TEST_THREADS)

test-oldest: build ## Run the tests that depend most on the release against the oldest one
	export K8S_VERSION=$(OLDEST_K8S) && $(WITH_TOOLS) cargo test --locked --workspace --test cluster -- \
		--test-threads $(TEST_THREADS) $(RELEASE_BOUND_TESTS)

test-release: ## Try the last commit as `cargo install` and `cargo package` build it
	e2e/release

lint: ## Run the linters
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	cargo test --locked --workspace --test imports
	$(WITH_TOOLS) shellcheck $(SCRIPTS) && helm lint --strict --quiet charts/kubelet-access
	$(WITH_TOOLS) cargo deny --locked --workspace check licenses bans sources

bench: ## Measure the operator on a large cluster and on a tenth of it, then scan, usage, costly shapes and a fleet
	cargo build --locked --release --workspace
	for divisor in 10 1; do $(TARGET)/release/scale $(TARGET)/release/kubelet-access $$divisor; done
	e2e/bench/scan $(TARGET)/release/kubelet-access
	e2e/bench/usage $(TARGET)/release/kubelet-access
	$(TARGET)/release/shapes $(TARGET)/release/kubelet-access
	$(TARGET)/release/fleet $(TARGET)/release/kubelet-access

generate: ## Rewrite crds/ and config/install/ from the Rust types and the chart
	UPDATE=1 cargo test --workspace --test generated

image: ## Build the image for amd64 and arm64, and push it to IMAGE
	$(if $(IMAGE),,$(error name the repository to push to, as in `make image IMAGE=REGISTRY/kubelet-access`))
	docker buildx build --platform $(PLATFORMS) --tag $(IMAGE):$(TAG) --push .
