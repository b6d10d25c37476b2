// Package placement finds holds their nodes, and keeps that true as the cluster changes.
//
// The member's writer takes three kinds of step:
//
//   - Update follows a batch of changes. It places nothing: it hands replicas on from one stage to
//     the next, takes off the nodes those that can no longer be there, and wakes the holds for which
//     room may have opened (update.go and follow_*.go).
//   - Plan works out the next few placements, and changes nothing. Questions go on meanwhile (plan.go).
//   - Commit makes a plan take effect.
//
// Holds that lack nodes wait in a queue, in classes of identical pods, so that a class that fits
// nowhere is tried once (queue.go). Until it has been tried, questions count it at its worst.
// A question that must see the holds differently makes a simulation (setup.go), and reads the
// member for it (survey.go, running.go).
package placement
