// Package estimator says how many more replicas of a pod a cluster will really run, and why.
//
// Every question takes one path (estimate.go): resolve the fullest
// template to be had, admit it as the API server would, count it on what pods and holds leave, and
// cap the count by quota. Reservations (reserve.go) are counted by that same path.
package estimator
