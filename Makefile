# Every target sets up what it needs, and is fast when nothing has changed.

VENV := .venv
GO := CGO_ENABLED=1 go
ARM_TEST := CGO_ENABLED=0 GOOS=linux GOARCH=arm64 go test -trimpath -exec 'qemu-aarch64 -L /usr/aarch64-linux-gnu'
RACE_PACKAGES := ./engine/bench/... ./engine/internal/hub ./kernel/...
GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

# A kernel that the user registered elsewhere must not hide this checkout's.
export JUPYTER_PREFER_ENV_PATH := 1
export VIRTUAL_ENV := $(CURDIR)/$(VENV)
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)

.PHONY: run lab test test-short test-race test-host test-arm test-gpu test-slurm lint bench bench-cpu bench-notebook bench-analysis bench-features bench-transformers notebooks gpu-check dist setup prerequisites clean
.NOTPARALLEL:

run: setup
	@$(VENV)/bin/python scripts/run_notebook.py notebooks/01-tour.ipynb --html out/tour.html

# In a container the only user is often root.
lab: setup
	$(VENV)/bin/jupyter lab --allow-root notebooks

test: test-host test-race test-arm test-gpu

test-host: setup $(VENV)/test.installed $(VENV)/optimum.installed
	@scripts/prerequisites.sh host-tests
	$(GO) test -trimpath ./...
	$(VENV)/bin/pytest -q

# For the edit loop: the Go tests that need no download, no Jupyter and no reference-device conformance run.
test-short: prerequisites
	$(GO) test -trimpath -short -skip 'TestConformance/reference' ./...

# The packages that share state between goroutines, under the race detector.
# By default each instrumented subprocess would sleep for a second at exit.
test-race: export GORACE := atexit_sleep_ms=0
test-race: prerequisites
	$(GO) test -trimpath -race -short $(RACE_PACKAGES)
	$(GO) test -trimpath -race -short ./engine -run 'Close|Conformance/cpu/(independence|streaming)' -devices cpu

# The NEON kernels, under emulation.
test-arm:
	@scripts/prerequisites.sh arm-tests
	$(ARM_TEST) ./backends/cpu/internal/simd
	$(ARM_TEST) ./engine -run 'Conformance/cpu/(checkpoints|independence|ties)' -devices cpu

# The GPU back end, without a GPU. EXHAUSTIVE=1 tests every combination.
test-gpu: gpu-check $(VENV)/test.installed
	@scripts/prerequisites.sh gpu-tests
	scripts/test_gpu.sh

# Real Slurm daemons on loopback.
test-slurm: setup $(VENV)/test.installed
	@scripts/prerequisites.sh slurm-tests
	$(VENV)/bin/pytest -q -m slurm

BUNDLE := out/gpu-check

# Builds the bundle. Where there is no Go, it runs the STAGES of one that was copied there.
gpu-check:
ifeq ($(shell command -v go),)
	python3 $(BUNDLE)/gpu-check $(STAGES)
else
	@rm -rf $(BUNDLE) && mkdir -p $(BUNDLE)/script $(BUNDLE)/testdata
	CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags=-s -o $(BUNDLE) ./cmd/decodelab
	CGO_ENABLED=0 go test -c -trimpath -ldflags=-s -o $(BUNDLE) ./engine ./backends/gpu
	@cp -R engine/testdata/checkpoints $(BUNDLE)/testdata
	@cp scripts/transformers_peer.py $(BUNDLE)
	@cp scripts/gpu_check.py scripts/gpu_targets.py $(BUNDLE)/script
	@python3 -m zipapp $(BUNDLE)/script -m gpu_check:main -p '/usr/bin/env python3' -o $(BUNDLE)/gpu-check
	@rm -r $(BUNDLE)/script
	@echo "Copy $(BUNDLE) to a machine with a GPU, and run its gpu-check; --help lists the stages."
endif

lint: setup $(VENV)/lint.installed
	$(GO) run $(GOLANGCI_LINT) run
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	CGO_ENABLED=0 go vet -trimpath ./...

# Times decodelab beside its peers, into out/bench. docs/performance.md says what each part needs.
bench: bench-cpu bench-notebook bench-analysis bench-features bench-transformers
	go test -trimpath ./analysis ./engine -run - -bench 'Growth|Speculation' -benchtime 1x
	go test -trimpath ./engine/bench/internal/loadgen -run - -bench 'ChunkRate|Streams/2000'

bench-cpu bench-notebook bench-analysis bench-features: setup $(VENV)/bench.installed
	$(VENV)/bin/python scripts/$(subst -,_,$@).py out/bench

bench-transformers: setup $(VENV)/peers.installed
	$(VENV)/bin/python scripts/bench_transformers.py out/bench

# Saves the notebooks with their outputs, and the manual's plots from them.
notebooks: setup
	for notebook in notebooks/*.ipynb; do $(VENV)/bin/python scripts/run_notebook.py $$notebook --save --images docs/images || exit; done

# Release archives: this system's with the kernel, and others without it.
HERE = $(shell go env GOOS)-$(shell go env GOARCH)
TARGETS = $(sort $(HERE) linux-amd64 linux-arm64 darwin-arm64)

dist: prerequisites
	@for target in $(TARGETS); do \
		directory=out/dist/decodelab-$$target && rm -rf $$directory && mkdir -p $$directory && cp -R README.md CHANGELOG.md docs $$directory && \
		CGO_ENABLED=$$(test $$target = $(HERE) && echo 1 || echo 0) GOOS=$${target%-*} GOARCH=$${target#*-} \
			go build -trimpath -ldflags=-s -o $$directory ./cmd/decodelab && \
		tar -C out/dist -czf $$directory.tar.gz decodelab-$$target && rm -r $$directory && echo $$directory.tar.gz || exit; \
	done

NVIDIA_CARD := $(wildcard /dev/nvidiactl /usr/lib/wsl/lib/libcuda.so.1)

setup: prerequisites $(VENV)/jupyter.installed $(if $(NVIDIA_CARD),$(VENV)/cuda.installed)
	@test -x bin/decodelab || echo "Building decodelab and its kernel; the first time takes a few minutes."
	@go run -trimpath ./cmd/embedgen
	@$(GO) build -trimpath -buildvcs=false -o bin/decodelab ./cmd/decodelab
	@JUPYTER_DATA_DIR=$(VENV)/share/jupyter bin/decodelab install

$(VENV)/%.installed: scripts/requirements-%.txt | $(VENV)/bin/pip
	$(VENV)/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@

# Only its loader is used, which needs none of the gigabytes that it asks for.
$(VENV)/optimum.installed: | $(VENV)/bin/pip
	$(VENV)/bin/python -m pip install --quiet --disable-pip-version-check --no-deps optimum-benchmark==0.6.0
	@touch $@

$(VENV)/bin/pip: | prerequisites
	python3 -m venv $(VENV)

prerequisites:
	@scripts/prerequisites.sh

clean:
	rm -rf bin out $(VENV)
