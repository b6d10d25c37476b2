# Build from the repository's root: docker build -f deploy/Dockerfile -t headroom .

# Any image with Go and CA certificates will do.
ARG BUILDER=golang:1.26
FROM --platform=$BUILDPLATFORM ${BUILDER} AS build
ARG TARGETOS
ARG TARGETARCH
WORKDIR /src
# The workspace only adds the tests' module.
ENV CGO_ENABLED=0 GOWORK=off
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /image/bin/headroom ./cmd/headroom \
 && ln -s headroom /image/bin/karmada-scheduler-estimator \
 && install -D -m 0644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt

FROM scratch
COPY --from=build /image/ /
USER 65532:65532
EXPOSE 10352 10351 8080
ENTRYPOINT ["/bin/headroom"]
CMD ["serve"]
