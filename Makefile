# Tools are built from Go modules into bin/tools on first use, each at the version pinned here.
BUF           := github.com/bufbuild/buf/cmd/buf@v1.75.0
GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
GRPCURL       := github.com/fullstorydev/grpcurl/cmd/grpcurl@v1.9.4
HELM          := helm.sh/helm/v4/cmd/helm@v4.3.2
KARPENTER     := sigs.k8s.io/karpenter/kwok@v1.14.0
PROTOC_GO     := google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
PROTOC_GRPC   := google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
# Prometheus cannot be built with `go install`. It comes from conda-forge, or else from Debian.
PROMETHEUS    := prometheus=2.34.0

TOOLS := $(CURDIR)/bin/tools
export PATH := $(TOOLS):$(PATH)

# installed names a stamp that changes with a tool's version.
installed = $(TOOLS)/.$(notdir $(1))
define tool
$(call installed,$(1)):
	GOBIN=$(TOOLS) go install $(1)
	@touch $$@
endef
$(foreach t,$(BUF) $(GOLANGCI_LINT) $(GRPCURL) $(HELM) $(KARPENTER) $(PROTOC_GO) $(PROTOC_GRPC),$(eval $(call tool,$(t))))

MODULE   := github.com/headroom-k8s/headroom
PACKAGES := ./... ./test/...
# What builds the image is a module outside the workspace.
IMAGE_GO := GOWORK=off go -C deploy/image
# CONCURRENT has the packages whose goroutines share memory.
CONCURRENT := ./estimator/... ./server/... ./snapshot/...

.PHONY: build image demo test test-tools test-race test-race-faults fuzz soak bench vet lint generate check-generated check-compatible check-modules check-image released

build:
	go build -o bin/headroom ./cmd/headroom

# With IMAGE=REGISTRY/headroom:TAG, the image goes there and not into the file.
image:
	mkdir -p bin
	$(IMAGE_GO) run . -push '$(IMAGE)' -file $(CURDIR)/bin/headroom-image.tar

demo: build
	bin/headroom serve --demo

test-tools: $(call installed,$(GRPCURL)) $(call installed,$(HELM)) $(call installed,$(KARPENTER)) $(TOOLS)/prometheus

$(TOOLS)/prometheus:
	mkdir -p $(TOOLS)/.prometheus
	if command -v micromamba > /dev/null; then \
		micromamba create -y -q -p $(TOOLS)/.prometheus/usr -c conda-forge $(PROMETHEUS); \
	elif command -v apt-get > /dev/null; then \
		cd $(TOOLS)/.prometheus && apt-get download prometheus && dpkg -x prometheus_*.deb .; \
	fi || echo "Prometheus could not be installed, so its test is skipped."
	ln -sf .prometheus/usr/bin/prometheus $@

# The suites wait much of the time, so three run side by side. More would make answers late on two cores.
test: test-tools build
	go test -timeout 20m ./...
	HEADROOM_BIN=$${HEADROOM_BIN:-$(CURDIR)/bin/headroom} go test -count 1 -timeout 60m -p 3 -parallel 16 ./test/...

# Property tests draw fewer cases here, since the race detector makes each ten times slower.
test-race:
	RAPID_CHECKS=30 go test -race -timeout 20m $(CONCURRENT)

# The fault suite runs a binary with the race detector, and fails on any report in its log.
test-race-faults:
	go build -race -o bin/headroom-race ./cmd/headroom
	HEADROOM_BIN=$(CURDIR)/bin/headroom-race go test -count 1 -timeout 30m ./test/faults

# FUZZTIME is for each target.
FUZZTIME ?= 5m
fuzz:
	go test -run '^$$' -fuzztime $(FUZZTIME) -fuzz FuzzObjectMetadata ./server
	go test -run '^$$' -fuzztime $(FUZZTIME) -fuzz FuzzRequests ./server
	go test -run '^$$' -fuzztime $(FUZZTIME) -fuzz FuzzRead ./snapshot/manifest
	go test -run '^$$' -fuzztime $(FUZZTIME) -fuzz FuzzOverriders ./snapshot/controlplane/internal/override

soak:
	HEADROOM_SOAK=10m go test -count 1 -timeout 30m -v ./test/soak

# PEER is the command of another estimator, and EARLIER another headroom binary, to measure in the same run.
bench: $(call installed,$(HELM))
	go test -count 1 -timeout 90m -run '^$$' -bench . -benchtime 1x ./test/bench -peer '$(PEER)' -earlier '$(EARLIER)'

vet:
	go build $(PACKAGES)
	go vet $(PACKAGES)
	$(IMAGE_GO) vet .

# The workspace hides what a module's own go.sum lacks.
check-modules:
	GOWORK=off go mod tidy -diff
	GOWORK=off go -C test mod tidy -diff
	$(IMAGE_GO) mod tidy -diff

# This unpacks and runs the image, and then runs the Dockerfile's `go build`, with its ENV, on what .dockerignore lets in.
check-image:
	$(IMAGE_GO) test -count 1 -timeout 30m .
	rm -rf bin/image && mkdir -p bin/image && cp -r $(shell sed -n 's/^!//p' .dockerignore) bin/image
	cd bin/image && export $(shell sed -n 's/^ENV //p' deploy/Dockerfile) && \
		$(shell sed -n 's| /image/| |; s/^RUN \(.*go build.*\) \\$$/\1/p' deploy/Dockerfile)
	bin/image/bin/headroom version

lint: $(call installed,$(GOLANGCI_LINT)) $(call installed,$(BUF)) bin/proto-deps
	golangci-lint run $(PACKAGES)
	cd deploy/image && GOWORK=off golangci-lint run
	buf lint
	buf format --diff --exit-code proto

generate: $(foreach t,$(BUF) $(PROTOC_GO) $(PROTOC_GRPC),$(call installed,$(t))) bin/proto-deps
	buf generate

check-generated: $(foreach t,$(BUF) $(PROTOC_GO) $(PROTOC_GRPC),$(call installed,$(t))) bin/proto-deps
	rm -rf bin/_generated && buf generate --output bin/_generated
	diff -r bin/_generated/api/karmada api/karmada
	diff -r bin/_generated/api/headroom api/headroom

# api/_released has the protobuf API of the last release, and `make released` writes it again.
check-compatible: $(call installed,$(BUF)) bin/proto-deps
	rm -rf bin/_released && mkdir -p bin/_released/bin
	cp -r api/_released bin/_released/proto && cp -r bin/proto-deps bin/_released/bin && cp buf.yaml bin/_released
	buf breaking proto --against bin/_released/proto

released:
	rm -rf api/_released && cp -r proto api/_released && rm -r api/_released/internal

bin/proto-deps: go.mod $(call installed,$(GRPCURL))
	go run ./proto/internal/validatedesc > bin/validate.binpb
	rm -rf $@ && grpcurl -protoset bin/validate.binpb -proto-out-dir $@ describe buf.validate.FieldRules > /dev/null
	rm -rf $@/google
