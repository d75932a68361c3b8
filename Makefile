PREFIX ?= /usr/local

export CGO_ENABLED := 0

.PHONY: build build-kubernetes install-kubernetes uninstall-kubernetes demo test unit soak test-long test-everyday test-agents test-kernels test-limits test-kubernetes test-arm64 test-parity test-install test-compat bench bench-kubernetes lint cross generate install uninstall release clean

build: ## Build every binary into bin/
	bash scripts/build.sh bin

build-kubernetes: ## Build the Kubernetes plugins, and the programs that run in a pod, into bin/
	bash scripts/build-kubernetes.sh bin

demo: build ## Show a write inside a workspace succeed, and one outside it denied
	@bash scripts/demo.sh

TESTFLAGS ?= -short
test: ## Run the unit tests, and each quick black-box test on one runner; with TESTFLAGS= run them all on every runner, as CI does
	go test -count=1 -timeout 20m $(TESTFLAGS) ./...

unit: ## Run only the tests that start no sandbox
	go test $$(go list ./... | grep -v /itest/)

soak: ## Make many calls while plugins are killed and stopped; SOAKFLAGS=-short is CI's run
	go test -count=1 -timeout 60m -tags soak -v ./itest/soak $(SOAKFLAGS)

test-everyday: ## Compare everyday tasks, confined and unconfined, by their effect on disk
	go test -count=1 -timeout 30m -tags everyday ./itest/everyday $(EVERYDAYFLAGS)
	go test -count=1 -tags everyday ./itest/proxy -run Slow $(filter -heavy,$(EVERYDAYFLAGS))

test-agents: ## Run real agents against a scripted model; scripts/agent-tools.sh installs them
	go test -count=1 -timeout 20m -tags agents ./itest/agents $(AGENTSFLAGS)

test-long: ## Run the black-box tests with every round, and as every user on every runner
	go test -count=1 -timeout 60m -tags soak $$(go list ./itest/... | grep -v /itest/soak)

test-kernels: build ## Boot older kernels under QEMU, and run Cordon on them
	bash scripts/test-kernels.sh

test-limits: build ## Boot systemd under QEMU, and try the limits on memory, processes and CPUs there
	bash scripts/test-limits.sh

test-kubernetes: ## Start a cluster whose node is a QEMU guest, and test against it; scripts/kubernetes-tools.sh installs Kubernetes
	bash scripts/test-kubernetes.sh $(KUBERNETESFLAGS)

test-arm64: ## Boot arm64 under QEMU, and run the black-box tests that depend on the architecture
	bash scripts/test-arm64.sh

test-parity: build ## Compare Go's and CPython's own tests, confined and unconfined; PARITYFLAGS=-short is CI's run
	go test -count=1 -timeout 30m -tags parity -parallel 3 -v ./itest/parity $(PARITYFLAGS)

test-install: build ## Install in every supported way, and run a confined command with each
	bash scripts/test-install.sh

test-compat: ## Check the Go API, protocol, plugins, logs and deployment of every release against this tree
	bash scripts/test-compat.sh

bench: build ## Time Cordon beside bare bash, raw bwrap and its peers
	go run ./bench -bin bin $(BENCHFLAGS)

bench-kubernetes: build ## Start the test cluster, and measure a session in a pod beside kubectl exec
	bash scripts/bench-kubernetes.sh $(BENCHFLAGS)

lint: ## Check formatting, lint, the .proto files and generated code
	bash scripts/lint.sh

cross: ## Build and vet for every supported platform
	bash scripts/cross.sh

generate: ## Regenerate the Go code of the .proto files
	bash scripts/generate.sh

install: build ## Install under PREFIX (and DESTDIR)
	bash scripts/install.sh "$(DESTDIR)$(PREFIX)"

uninstall: ## Remove what install put under PREFIX
	bash scripts/install.sh --remove "$(DESTDIR)$(PREFIX)"

install-kubernetes: build-kubernetes ## Install the Kubernetes plugins under PREFIX (and DESTDIR)
	bash scripts/install-kubernetes.sh "$(DESTDIR)$(PREFIX)"

uninstall-kubernetes: ## Remove what install-kubernetes put under PREFIX
	bash scripts/install-kubernetes.sh --remove "$(DESTDIR)$(PREFIX)"

release: ## Build the release archives and packages into dist/, without publishing
	goreleaser release --snapshot --clean

clean: ## Remove what building and testing left
	rm -rf bin dist .cache /var/tmp/cordon-test-$$(id -u)-*
