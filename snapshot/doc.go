// Package snapshot keeps a member cluster as it is: its nodes, partitioned by taint set, with their
// free resources in flat columns; a compact record of each pod; its workloads; and the objects
// that admission and scheduling read. Watches and files feed it through the same code, and a View
// reads it consistently without copying.
package snapshot
