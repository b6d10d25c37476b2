package snapshot

import (
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"
)

// Ordinals is how a StatefulSet numbers its pods and their claims. It is never modified.
type Ordinals struct {
	// Set is the StatefulSet's name, and Start the number of its first pod.
	Set   string
	Start int32
	// Claims names the claim templates.
	Claims []string
	// InOrder says that each pod waits for those before it.
	InOrder bool
	// OnDelete says that a pod is replaced only when somebody deletes it.
	OnDelete bool
	// Updating says that the pods from Partition on are being replaced, or may be about to be.
	Updating  bool
	Partition int32
	// Observed says that the status, and so the Workload's RevisionLabel, is that of the present template.
	Observed bool
}

func ordinalsOf(set *appsv1.StatefulSet) *Ordinals {
	status := &set.Status
	o := &Ordinals{
		Set:      set.Name,
		Start:    ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start,
		InOrder:  set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement,
		Observed: status.UpdateRevision != "" && status.ObservedGeneration >= set.Generation,
	}
	for _, claim := range set.Spec.VolumeClaimTemplates {
		o.Claims = append(o.Claims, claim.Name)
	}
	strategy := set.Spec.UpdateStrategy
	if strategy.RollingUpdate != nil {
		o.Partition = ptr.Deref(strategy.RollingUpdate.Partition, 0)
	}
	upToDate := o.Observed && status.CurrentRevision == status.UpdateRevision && status.UpdatedReplicas >= status.Replicas
	o.OnDelete = strategy.Type == appsv1.OnDeleteStatefulSetStrategyType
	o.Updating = !upToDate && !o.OnDelete
	return o
}

// PodName is the name of the pod with an ordinal.
func (o *Ordinals) PodName(ordinal int32) string { return o.Set + "-" + strconv.Itoa(int(ordinal)) }

// CutOrdinal takes apart the name of a StatefulSet's pod or claim. It reports false for any other name.
func CutOrdinal(name string) (stem string, ordinal int32, ok bool) {
	i := strings.LastIndexByte(name, '-')
	n, err := strconv.ParseUint(name[i+1:], 10, 30)
	if i < 0 || err != nil || strconv.Itoa(int(n)) != name[i+1:] {
		return "", 0, false
	}
	return name[:i], int32(n), true
}
