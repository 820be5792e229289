PREFIX ?= /usr/local
DIST ?= dist
ARCHES ?= amd64 arm64
# The last release's tag without its v, in a form that both dpkg and rpm accept.
VERSION ?= $(or $(shell git describe --tags --match 'v[0-9]*' 2>/dev/null | sed 's/^v//; s/-/+/; s/-/./g'),0.0.0)

TOOLS := .cache/tools
export CGO_ENABLED := 0
# A shared cache replays another checkout's findings, without their nolint marks once it is deleted.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/lint

GO_TEST = GOPROBE_TEST_BINARY='$(CURDIR)/bin/goprobe' go test -count=1 -timeout=30m -exec "'$(CURDIR)/scripts/as-root.sh'" $(ARGS)
# These are tested again under the race detector, which alone needs cgo.
CONCURRENT := . ./perfarray ./internal/tracer/... ./internal/output/unwind

.PHONY: build install demo test test-race test-kernels test-wide test-matrix lint bench dist clean

build:
	go build -ldflags '-X main.version=$(VERSION)' -o bin/goprobe ./cmd/goprobe

# Builds only if it must, since Go is seldom on sudo's PATH.
install: | bin/goprobe
	install -D bin/goprobe '$(DESTDIR)$(PREFIX)/bin/goprobe'

bin/goprobe:
	$(MAKE) build

demo: build
	@scripts/install-packages.sh demo
	@scripts/demo.sh

test: build
	scripts/install-packages.sh test
	$(GO_TEST) ./...

test-race: build
	scripts/install-packages.sh test
	CGO_ENABLED=1 $(GO_TEST) -race $(CONCURRENT)

test-kernels:
	scripts/install-packages.sh kernels
	go run ./e2e/guest $(ARGS)

# The matrix of compilers, and the scripts that need further tools: a part of them, and the whole.
test-wide: REACH = wide
test-matrix: REACH = whole
test-wide test-matrix: build $(TOOLS)/nfpm
	scripts/install-packages.sh test
	GOPROBE_TEST_BINARY='$(CURDIR)/bin/goprobe' GOPROBE_TEST_COMPILERS=$(REACH) go test -count=1 -timeout=60m \
		-exec "'$(CURDIR)/scripts/as-root.sh'" -run '^TestMatrix$$|^TestScript$$' $(ARGS) ./e2e/matrix ./e2e
	[ $(REACH) = wide ] || GOPROBE_TEST_COMPILERS=whole $(MAKE) test-kernels ARGS='-v -pkg ./e2e/matrix -run TestMatrix 6.12-arm64'

lint: $(TOOLS)/golangci-lint
	@unformatted=$$(gofmt -l $$(go list -f '{{.Dir}}/*.go' ./...)) && test -z "$$unformatted" || { echo "gofmt: $$unformatted"; exit 1; }
	go vet -tags manpages ./...
	$(TOOLS)/golangci-lint run --build-tags manpages ./...

bench: build
	@scripts/install-packages.sh bench
	go build -o bin/bench ./bench
	@scripts/as-root.sh bin/bench $(ARGS)

dist: $(TOOLS)/nfpm
	PATH='$(CURDIR)/$(TOOLS)':"$$PATH" scripts/dist.sh '$(VERSION)' '$(DIST)' $(ARCHES)

$(TOOLS)/%:
	scripts/install-tool.sh $* $(TOOLS)

clean:
	rm -rf bin dist .cache
