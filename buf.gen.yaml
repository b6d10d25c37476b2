version: v2
inputs:
  - directory: proto
plugins:
  - local: protoc-gen-go
    out: api
    opt: module=github.com/headroom-k8s/headroom/api
  - local: protoc-gen-go-grpc
    out: api
    opt: module=github.com/headroom-k8s/headroom/api
