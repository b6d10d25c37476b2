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
  # Karmada's requests hold maps, which the standard decoder fills by reflection.
  - local: protoc-gen-go-vtproto
    out: api
    opt: module=github.com/headroom-k8s/headroom/api,features=unmarshal
    types:
      - github.com.karmada_io.karmada.pkg.estimator.pb
