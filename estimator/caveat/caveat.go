// Package caveat has every reason why an answer may be wrong. docs/caveats.md describes them.
package caveat

import (
	"slices"
	"strings"
)

// Direction says which way an answer may be wrong. The names are part of the API.
type Direction string

// An answer that is too high leaves pods pending, and one that is too low leaves room unused.
const (
	TooHigh Direction = "too-high"
	TooLow  Direction = "too-low"
	Either  Direction = "either"
)

// Caveat is one reason why an answer may be wrong.
type Caveat struct {
	// Code is stable.
	Code      string
	Direction Direction
	// Message is one sentence, with the cause and what to do.
	Message string
}

// Cause is a Caveat whose Message may have a %s, for what it is about.
type Cause Caveat

// The causes that have to do with which pod is counted.
var (
	RequestOnly = Cause{
		"request-only",
		TooHigh,
		"Only Karmada's request is known, not the pod's ports, volumes or affinity: let the server read the template, with --karmada-kubeconfig.",
	}
	Overrides = Cause{"overrides", Either,
		"Overrides were not applied, since %s: check the policies, and the server's role on the control plane."}
	GuessedKind = Cause{"kind", Either,
		"The table of kinds has no %s, so its pods are taken to be those of the templates in it: add a row with --kinds."}
	KindSetting = Cause{"kind", TooHigh,
		"What the controller does for %s is not counted: leave room for it."}
	Arriving = Cause{"arriving", TooHigh,
		"The cluster has no %s yet, which is taken to be on its way: make sure that it is sent there."}
)

// The causes that have to do with admission.
var (
	Webhook = Cause{"admission", Either,
		"The %s may change or refuse the pod, which only a dry run in the live cluster shows: allow those."}
	Refusal = Cause{"admission", TooHigh,
		"As it stands the API server would refuse the pod: mend it as the note says, or allow dry runs in the live cluster."}
	HeldRefusal = Cause{"admission", TooLow,
		"Room is held for %s, whose pods the API server would refuse as they stand: mend them, or allow dry runs in the live cluster."}
	NoVerdict = Cause{"admission", Either,
		"The dry run gave no verdict: see the note of `headroom estimate` for why."}
	ResourceTaint = Cause{"admission-plugin", TooLow,
		"The API server may add a toleration of the taint %s: add it to the pod yourself, or allow dry runs in the live cluster."}
	NamespaceRule = Cause{"admission-plugin", Either,
		"The API server may enforce the namespace's annotation %s: put the same in the pod, or allow dry runs in the live cluster."}
)

// The causes that have to do with scheduling.
var (
	OtherScheduler = Cause{"other-scheduler", Either,
		"The pod is for the scheduler %s, but is counted by kube-scheduler's rules: check that it runs here, and places pods alike."}
	OthersScheduler = Cause{"other-scheduler", Either,
		"Room is held for pods of the scheduler %s, which may put them elsewhere: ask again once they have nodes."}
	Gate = Cause{"scheduling-gate", TooHigh,
		"The scheduling gate %s is taken to be lifted: check that its controller will do so."}
	OwnOrder = Cause{"order", Either,
		"The total depends on which nodes kube-scheduler picks for the replicas: leave a margin."}
	WorstOrder = Cause{"order", TooLow,
		"The total depends on where the first replicas go, and this is the worst case: ask again once they run."}
	HeldOrder = Cause{"order", Either,
		"The total depends on which nodes the pods in flight get: leave a margin, or ask again once they run."}
	ImmediateVolume = Cause{"order", TooHigh,
		"Claim %s gets its volume before its pod has a node, perhaps where no replica fits: use a class with WaitForFirstConsumer."}
	Unschedulable = Cause{"unschedulable", TooHigh,
		"kube-scheduler finds no node for pods of this revision that seem to fit: read their events, and look for an extender."}
	Preemption = Cause{"preemption", TooLow,
		"Pods of a lower priority could be preempted, which is not counted: move them, or send this workload here by a static weight."}
)

// The causes that have to do with what was read.
var (
	Unread = Cause{"unread", TooHigh,
		"No %s could be read, so they limit nothing: check that the cluster serves them, and allow list and watch."}
	Stale = Cause{"stale", Either,
		"The %s have not been readable for longer than --max-staleness, and may have changed: see the server's log for why."}
	NotInDump = Cause{"unread", TooHigh,
		"The dump has no %s, so they limit nothing: add them to it."}
	NoNamespaces = Cause{"unread", Either,
		"The dump has no namespaces, and an affinity that bears on the pod picks them by their labels: add them to it."}
	HeldUnread = Cause{"unread", Either,
		"Room is held for %s, whose pods name a class or a claim of a kind that was not read: add that to the dump, or to the role."}
	NoPods = Cause{"no-pods", TooHigh,
		"The dump has nodes and no pods, so every node counts as empty: add the pods of all namespaces."}
)

// The causes that only a drill or a plan has. Their direction is that of the room, and so the opposite of the shortfall's.
var (
	DrillOrder = Cause{"order", Either,
		"In another order of placement the shortfall is %s: leave a margin."}
	PlanOrder = Cause{"order", TooLow,
		"This is the worst of the ways in which kube-scheduler may pick nodes. In the best, %s replicas run."}
	DrillVictims = Cause{"order", Either,
		"In another order of placement this workload falls short by another number, and others make up for it."}
	Unmodelled = Cause{"placement", Either,
		"The forecast does not model %s, which bears on %s: check by hand where that would go."}
	KeptClaims = Cause{"placement", Either,
		"Some claims of %s exist already, and its pods are placed as if they did not: check it with `headroom estimate`."}
	Sampled = Cause{"placement", Either,
		"No template describes the pods of %s, so it is counted by those that it runs now, without their claims."}
	ResourceModels = Cause{"resource-models", TooLow,
		"With karmada-scheduler's resource models off, the shortfall is %s: turn them off, and then give --resource-models=false."}
	LostDomain = Cause{"lost-domain", TooLow,
		"The lost nodes still count in a hard topology spread, until they are deleted: set nodeTaintsPolicy to Honor."}
	NoController = Cause{"no-controller", TooHigh,
		"Pods in namespace %s have no controller, so nothing would create them again: room is counted for them all the same."}
)

// Codes lists every code that an answer to Karmada can have.
func Codes() []string {
	return []string{
		RequestOnly.Code, Overrides.Code, GuessedKind.Code, Arriving.Code, Webhook.Code, ResourceTaint.Code, OtherScheduler.Code,
		Gate.Code, OwnOrder.Code, Unschedulable.Code, Preemption.Code, Unread.Code, Stale.Code, NoPods.Code,
	}
}

// List has no caveat twice.
type List []Caveat

// Add takes what the cause's Message names.
func (l *List) Add(cause Cause, subject ...string) {
	c := Caveat(cause)
	for _, name := range subject {
		c.Message = strings.Replace(c.Message, "%s", name, 1)
	}
	l.Merge(List{c})
}

// Drop removes the caveats that have a cause's code and direction.
func (l *List) Drop(cause Cause) { *l = slices.DeleteFunc(*l, cause.matches) }

func (cause Cause) matches(c Caveat) bool {
	return c.Code == cause.Code && c.Direction == cause.Direction
}

// Merge adds the caveats of another list.
func (l *List) Merge(other List) {
	for _, c := range other {
		if !slices.Contains(*l, c) {
			*l = append(*l, c)
		}
	}
}

// Has reports whether the list has a caveat with a cause's code and direction.
func (l List) Has(cause Cause) bool { return slices.ContainsFunc(l, cause.matches) }

// Codes has each of the list's codes once.
func (l List) Codes() (codes []string) {
	for _, c := range l {
		if !slices.Contains(codes, c.Code) {
			codes = append(codes, c.Code)
		}
	}
	return codes
}
