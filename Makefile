SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.DEFAULT_GOAL := help
MAKEFLAGS += --no-print-directory

VERSION ?= dev
PLATFORMS ?=
FAULTS ?= 1000
SEED ?= 0
KINDS ?=
RUN ?= .
export BERTH_VERSION := $(VERSION)
export CGO_ENABLED := 0

LDFLAGS := -s -w -X berth.dev/berth/api/version.Version=$(VERSION)
COMMANDS := $(addprefix ./cmd/,berth berth-agent berth-coordinator berth-relay)
TAGS := e2e,long,bench,chaos
TOOL := go run ./integration/cmd/lab tool

# A value reaches the program as one word, whatever it holds, so that the program can say what is wrong with it.
quote = '$(subst ','\'',$(1))'
release = go run ./integration/cmd/release $(1) -version $(call quote,$(VERSION))$(if $(PLATFORMS), -platforms $(call quote,$(PLATFORMS)))

# Under sudo, Go and the caller's modules must still be found. Root keeps its own build cache.
SUDO := $(if $(filter 0,$(shell id -u)),,sudo env "PATH=$$PATH" "GOMODCACHE=$$(go env GOMODCACHE)" "BERTH_CACHE=$${BERTH_CACHE:-}")

.PHONY: help build images push dist generate lint test test-long demo demo-down bench simulate chaos chaos-broken

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-13s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the programs into bin/
	go build -ldflags '$(LDFLAGS)' -o bin/ $(COMMANDS)

images: ## Build the images into dist/, pulling nothing
	go run ./integration/cmd/images

dist: ## Put the programs, the images, the chart and checksums in dist/release/ [VERSION=1.2.3] [PLATFORMS=linux/amd64]
	$(call release,dist)

push: ## Build and push the images for amd64 and arm64: REGISTRY=registry.example/games [VERSION=1.2.3] [PLATFORMS=linux/amd64]
	$(call release,push) -registry $(call quote,$(REGISTRY))

generate: ## Regenerate the CRDs, deep copies and gRPC code
	dirs=$$($(TOOL) controller-gen protoc-gen-go protoc-gen-go-grpc buf | sed 's|/[^/]*$$||' | paste -sd:); \
		PATH="$$dirs:$$PATH" go generate ./api/...

# golangci-lint caches findings with their absolute paths. Read from another checkout's cache, they lose
# their nolint comments and fail clean code, so each checkout has its own.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/lint
lint: ## Run go vet, golangci-lint and helm lint
	go vet -tags $(TAGS) ./...
	lint=$$($(TOOL) golangci-lint); "$$lint" run ./...
	helm=$$($(TOOL) helm); "$$helm" lint --strict charts/berth

# "make lint" runs go vet, which would go over every dependency again for the race detector.
test: ## Run the unit and API-server tests with the race detector, then the end-to-end tests (as root)
	@{ status=0; \
		CGO_ENABLED=1 go test -json -race -vet off ./... || status=1; \
		go test -json -tags e2e -p 1 -count 1 -timeout 45m ./integration/internal/cluster ./integration/e2e || status=1; \
		exit $$status; } | go run ./integration/cmd/testreport

test-long: ## Run only the end-to-end tests that are too slow for CI (as root)
	names=$$(grep -rlE '^//go:build .*[ (]long\b' integration/e2e integration/cmd/release | xargs -r sed -nE 's/^func (Test\w+)\(\w+ \*testing\.T\).*/\1/p' | paste -sd'|'); \
		go test -tags e2e,long -v -p 1 -count 1 -timeout 60m -run "^($$names)\$$" ./integration/cmd/release ./integration/e2e

demo: ## Start a local cluster with Berth and a game on it (uses sudo)
	go build -o bin/ ./integration/cmd/demo ./integration/cmd/lab
	@mkdir -p dist
	@trap '$(if $(SUDO),sudo chown -R $(shell id -u):$(shell id -g) dist)' EXIT; $(SUDO) bin/demo

demo-down: ## Remove the local cluster
	go build -o bin/ ./integration/cmd/lab
	$(SUDO) bin/lab down

bench: ## Measure Berth on a local cluster (as root) [RUN=Host|Release|Records|Demand|Resource|Regions] [ARGS=-help]
	go test -tags bench -v -count 1 -timeout 60m -run '^$$' -bench '$(RUN)' -benchtime 1x ./integration/bench -args $(ARGS)

simulate: ## Measure Berth on simulated nodes [RUN=Cluster|Scale|Gossip|Overload|Waiting|Soak] [ARGS=-help]
	go test -tags bench -v -count 1 -timeout 90m -run '^$$' -bench '$(RUN)' -benchtime 1x ./integration/simulation -args $(ARGS)

chaos: ## Run random faults against a local cluster (as root) [FAULTS=1000] [SEED=7] [KINDS=drain,lose-state]
	go test -tags chaos -v -count 1 -timeout 0 -run '^TestChaos$$' ./integration/chaos -faults '$(FAULTS)' -seed '$(SEED)' -kinds '$(KINDS)'

chaos-broken: ## Show that the chaos checker catches broken builds (as root) [KINDS=lose-state]
	go test -tags chaos -v -count 1 -timeout 45m -run '^TestBroken' ./integration/chaos -kinds '$(KINDS)'
