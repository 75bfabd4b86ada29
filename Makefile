# `make help` lists the targets. Each installs the tools that it needs: see infra/tools.mk.

.DEFAULT_GOAL := help
.PHONY: help run test simulate test-llama test-release lint docs pictures bench measure-redaction build cli lambdas dist dist-cli dist-lambda deploy

include infra/tools.mk

CARGO ?= cargo
ENV_FILE ?= $(wildcard .env)
ARCH ?= x86_64
STACK ?= nitless
# The last released commit. `make test-release` opens the data that it writes.
RELEASED := ac061ee
SEEDS ?= 0..10000
THREADS ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) + 2)

export CARGO_TARGET_DIR := $(CURDIR)/target
export SAM_CLI_TELEMETRY := 0

# The SDKs would otherwise look for real credentials, on disk and on the network.
no_aws := AWS_EC2_METADATA_DISABLED=true AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test \
	AWS_REGION=us-east-1 AWS_DEFAULT_REGION=us-east-1

# Cargo picks the features of a dependency by the packages it is asked for, and builds it once for
# each choice. Tests and benchmarks therefore always ask for the same: all of them.
everything := --locked --workspace

lambda_flag_x86_64 := --x86-64
lambda_flag_arm64 := --arm64

version = $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
host = $(shell rustc --print host-tuple)
cli_package = nitless-$(version)-$(host)
lambda_package = nitless-$(version)-lambda-$(ARCH)
functions = ingress worker dashboard
scripts = $(wildcard functions/lib/web/assets/*.js)

# $(call pack,FOLDER UNDER dist): turns it into an archive and that archive's checksum.
pack = cd dist && tar -czf $1.tar.gz $1 && rm -r $1 \
	&& $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) $1.tar.gz > $1.tar.gz.sha256

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1:/p' $(MAKEFILE_LIST) | awk -F: '{ printf "  %-19s%s\n", $$1, $$2 }'

run: ## Review a sample change, or the one that REPO=path and BASE=rev choose
	$(CARGO) build --locked --package nitless
	@$(PYTHON) infra/run.py --nitless target/debug/nitless --sample target/sample \
		--repo "$(REPO)" --base "$(BASE)" --env-file "$(ENV_FILE)"

# The stack's tests mostly wait, for a lease or a schedule, so more run at once than there are cores.
test: tools ## Run the tests, those of the stack on debug binaries
	$(CARGO) build $(everything) --bins --tests
	$(no_aws) $(CARGO) test $(everything) --no-fail-fast -- --test-threads $(THREADS)

simulate: ## Play 10,000 random stories on virtual time, or those of SEEDS=7 or SEEDS=0..500
	SIM_SEEDS=$(SEEDS) $(CARGO) test $(everything) --test it -- --nocapture every_seed

test-llama: $(TINY_WEIGHTS) $(LLAMA) ## Review through a real llama.cpp, in each of its protocols
	$(CARGO) build $(everything) --bins --tests
	$(PYTHON) -B infra/protocols.py target/debug/nitless

# Cargo takes any earlier build of these crates for that of the commit, so none may be left.
test-release: dist tools ## Check the archives, `cargo install`, the steps that deploy, and an upgrade
	rm -rf target/installed/build/release/.fingerprint/nitless*
	$(CARGO) install --locked --force --root target/installed --target-dir target/installed/build \
		--git "file://$(CURDIR)" --rev $$(git rev-parse HEAD) nitless
	$(CARGO) install --locked --debug --root target/released --target-dir target/released/build \
		--git "file://$(CURDIR)" --rev $$(git rev-parse $(RELEASED)) nitless
	$(CARGO) build $(everything) --bins --tests
	$(no_aws) $(CARGO) test $(everything) --test it -- --ignored release::

lint: $(LINTERS) $(CHECKERS) $(SAM) ## Check formatting, and run the linters and the type checker
	$(CARGO) fmt --all --check
	cd infra && ../$(BIN)/ruff format --check && ../$(BIN)/ruff check && ../$(BIN)/mypy
	$(BIN)/biome ci --error-on-warnings --indent-style space --line-width 120 $(scripts)
	$(tsc) --noEmit --allowJs --checkJs --strict --target es2022 $(scripts)
	$(BIN)/shellcheck .ci/run action/*.sh
	$(no_aws) $(BIN)/sam validate --lint --template template.yaml
	$(BIN)/actionlint -shellcheck $(BIN)/shellcheck .github/workflows/*.yml docs/workflows/*.yml
	$(BIN)/zizmor --offline --quiet --strict-collection action.yml docs/workflows/*.yml
	$(BIN)/cargo-deny --locked check bans licenses sources
	$(CARGO) clippy $(everything) --all-targets -- --deny warnings

docs: ## Rewrite docs/settings.md and .env.example from the settings' declarations
	UPDATE_DOCS=1 $(CARGO) test $(everything) --bins settings::pages

pictures: tools ## Draw every page of the dashboard into target/pictures, and the README's pictures
	$(CARGO) build $(everything) --bins --tests
	$(CARGO) test $(everything) --test it -- --ignored ::pictures

bench: build tools ## Measure the release binaries; ONLY=review picks a part of docs/dev/measurements.md
	$(no_aws) $(CARGO) bench $(everything) --profile dev --bench bench -- \
		"$(CURDIR)/target/release/nitless" "$(CURDIR)/target/lambda" $(ONLY)

measure-redaction: ## Count leaks, and false marks in the latest commits of CLONES='folder ...'
	CLONES="$(abspath $(wildcard $(CLONES)))" $(CARGO) test $(everything) --no-fail-fast --lib --test it -- \
		--ignored --nocapture redact

build: cli lambdas ## Build target/release/nitless and target/lambda/*/bootstrap

dist: dist-cli dist-lambda ## Pack nitless, and the stack ready to deploy, into archives under dist/

dist-cli: cli
	rm -rf dist/$(cli_package)
	mkdir -p dist/$(cli_package)/completions
	cp target/release/nitless LICENSE README.md dist/$(cli_package)
	for pair in bash:nitless.bash fish:nitless.fish zsh:_nitless; do \
		target/release/nitless completions $${pair%:*} > dist/$(cli_package)/completions/$${pair#*:} || exit; \
	done
	$(call pack,$(cli_package))

dist-lambda: lambdas
	rm -rf dist/$(lambda_package)
	mkdir -p dist/$(lambda_package)
	cp LICENSE dist/$(lambda_package)
	sed -e 's|CodeUri: target/lambda/\(.*\)|CodeUri: \1.zip|' -e 's|x86_64, arm64|$(ARCH)|' \
		-e 's|Default: x86_64|Default: $(ARCH)|' template.yaml > dist/$(lambda_package)/template.yaml
	for name in $(functions); do \
		$(PYTHON) -m zipfile --create dist/$(lambda_package)/$$name.zip target/lambda/$$name/bootstrap || exit; \
	done
	$(call pack,$(lambda_package))

deploy: build $(SAM) ## Deploy to AWS; takes STACK=name, ARCH=arm64 and PARAMETERS='Name=value'
	$(BIN)/sam deploy --template template.yaml --stack-name "$(STACK)" --resolve-s3 \
		--capabilities CAPABILITY_IAM --no-fail-on-empty-changeset \
		$(if $(AWS_REGION),--region "$(AWS_REGION)") \
		--parameter-overrides Architecture=$(ARCH) $(PARAMETERS)
	@echo "A new stack refuses webhooks until: target/release/nitless setup --stack $(STACK)"

cli:
	$(CARGO) build --locked --release --package nitless

# Zig links these against a C library that Lambda has, whatever this machine's. One command builds
# all, so that they share their dependencies, and with the workspace's own release profile.
lambdas: $(CARGO_LAMBDA)
	PATH="$(CURDIR)/$(TOOLS)/cargo-lambda/bin:$$PATH" cargo-lambda lambda build --locked --release \
		--disable-optimizations $(functions:%=--package nitless-%) \
		$(or $(lambda_flag_$(ARCH)),$(error ARCH must be x86_64 or arm64))
