// Package holds keeps capacity for replicas that are promised a place but have no node yet.
//
// The Ledger says which replicas those are. One replica can show up as a reservation, a binding,
// a controller's missing pod, a pending pod and a bound pod, and the Ledger charges it once, at the
// latest stage that it has reached. It derives everything from API objects, so it needs no storage.
//
// The Board lays the Ledger's holds on nodes and quotas, and follows the snapshot's journal to lay
// again only those that a change affects.
package holds
