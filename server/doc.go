// Package server puts estimators on gRPC: Karmada's estimator service and Headroom's own, with
// TLS, health and metrics. It translates and delegates, and protobuf types go no further than here.
package server
