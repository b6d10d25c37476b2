// Package reservation is the whole protocol by which any number of servers grant room, with no
// leader: the store, the steps from a wish to its grant, how a workload's pods consume a grant, and
// the upkeep that removes what is finished. docs/holds.md describes it for users.
package reservation
