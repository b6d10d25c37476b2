version: v2
modules:
  - path: proto
    lint:
      use: [STANDARD, COMMENTS]
      # Karmada fixes the names in its protocol.
      ignore: [proto/karmada]
    breaking:
      use: [FILE]
  # protovalidate's options, which `make generate` prints from the Go module that we link.
  - path: bin/proto-deps
    lint:
      ignore: [bin/proto-deps]
