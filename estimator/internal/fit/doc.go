// Package fit works out how many replicas of a pod the nodes take, and where.
//
// A Tally starts with every node and narrows in three steps:
//
//  1. Taints, node affinity and resources give each node a number of replicas (reach.go,
//     resources.go). For most pods that is all, and the count is the sum.
//  2. Rules about what is already in the cluster lower those numbers (rules.go). kube-scheduler's
//     own plugins judge ports, pod affinity and bound volumes (plugins.go).
//  3. Rules between the new replicas themselves are solved in closed form where there is one, and
//     otherwise by placing replicas one by one (count.go, simulate.go).
//
// Holds are laid on nodes by the same steps (Tally.Place), and component sets start from step 1 (Pack).
package fit
