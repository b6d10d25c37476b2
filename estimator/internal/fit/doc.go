// Package fit works out how many replicas of a pod the nodes take, and where.
//
// A Tally starts with every node and narrows in three steps:
//
//  1. Taints, node affinity and resources give each node a number of replicas (reach.go,
//     divide.go). For most pods that is all, and the count is the sum.
//  2. Rules about what is already in the cluster lower those numbers (rules.go). kube-scheduler's
//     own plugins decide on ports, pod affinity and volumes (filters.go).
//  3. Rules between the new replicas themselves are solved in closed form where there is one, and
//     otherwise by placing replicas one by one (count.go, fill.go).
//
// Holds are placed by the same steps (Tally.Place), and sets of pods are packed (Pack) or, if their
// rules bear on each other, placed (PlaceSets).
// Holds that have no nodes yet lower a count by the most that they could (LossTo).
package fit
