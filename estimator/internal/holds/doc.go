// Package holds says which replicas are promised a place but have no node yet.
//
// One replica can show up as a reservation, a binding, a controller's missing pod, a pending pod and
// a bound pod. The Ledger charges it once, at the latest stage that it has reached. It derives
// everything from API objects, so it needs no storage. Package placement finds the holds their nodes.
package holds
