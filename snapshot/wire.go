package snapshot

import (
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
)

// leanPod and leanNode are those as the watch brings them, without the bulky fields that nothing here reads.
// Decoding those would be most of the work of reading a cluster.
type (
	leanPod  struct{ corev1.Pod }
	leanNode struct{ corev1.Node }
)

var leanCodecs = sync.OnceValue(func() serializer.CodecFactory {
	s := runtime.NewScheme()
	s.AddKnownTypeWithName(corev1.SchemeGroupVersion.WithKind(KindPod), &leanPod{})
	s.AddKnownTypeWithName(corev1.SchemeGroupVersion.WithKind("Node"), &leanNode{})
	s.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.PodList{}, &corev1.NodeList{})
	metav1.AddToGroupVersion(s, corev1.SchemeGroupVersion)
	return serializer.NewCodecFactory(s)
})

// pruning says, by protobuf field number, what to cut from a message. A field that it does not
// have stays, and so does any that Kubernetes adds.
type pruning []*pruning

var cut = &pruning{}

var (
	containerPruning = &pruning{
		2: cut, 3: cut, 4: cut, 7: cut, 19: cut, // image, command, args, env, envFrom
		9: cut, 10: cut, 11: cut, 22: cut, 12: cut, // volumeMounts, the three probes, lifecycle
		13: cut, 14: cut, 20: cut, // termination message, pull policy
	}
	containerStatusPruning = &pruning{
		2: cut, 3: cut, 6: cut, 7: cut, 8: cut, 12: cut, 13: cut, // states, image, IDs, volumeMounts, user
	}
	podPruning = &pruning{
		1: {12: cut, 17: cut}, // metadata: annotations, managedFields
		2: { // spec
			1:  {2: {2: cut, 6: cut, 16: cut, 19: cut, 26: cut}}, // volumes: emptyDir, secret, downwardAPI, configMap, projected
			2:  containerPruning,
			20: containerPruning, // initContainers
		},
		3: {8: containerStatusPruning, 10: containerStatusPruning}, // status
	}
	nodePruning = &pruning{
		1: {12: cut, 17: cut},                                        // metadata: annotations, managedFields
		3: {1: cut, 4: cut, 5: cut, 7: cut, 8: cut, 9: cut, 10: cut}, // status: capacity, conditions, addresses, nodeInfo, images, volumes
	}
)

var pruneBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Unmarshal is what the protobuf serializer calls.
func (p *leanPod) Unmarshal(data []byte) error { return podPruning.decode(data, &p.Pod) }

// Unmarshal is what the protobuf serializer calls.
func (n *leanNode) Unmarshal(data []byte) error { return nodePruning.decode(data, &n.Node) }

type decodable interface {
	GetName() string
	Unmarshal([]byte) error
}

func (p pruning) decode(data []byte, into decodable) error {
	buffer := pruneBuffers.Get().(*[]byte)
	defer pruneBuffers.Put(buffer)
	*buffer = p.appendTo((*buffer)[:0], data)
	if err := into.Unmarshal(*buffer); err != nil || into.GetName() != "" {
		return err
	}
	return into.Unmarshal(data) // a bookmark, whose annotations matter
}

// appendTo passes on whatever it cannot parse, for the decoder to refuse.
func (p pruning) appendTo(out, message []byte) []byte {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			break
		}
		switch field := message[:size]; {
		case int(number) >= len(p) || p[number] == nil || kind != protowire.BytesType:
			out = append(out, field...)
		case p[number] != cut:
			_, _, tag := protowire.ConsumeTag(field)
			inner, _ := protowire.ConsumeBytes(field[tag:])
			out = append(append(out, field[:tag]...), 0, 0, 0, 0)
			start := len(out)
			out = p[number].appendTo(out, inner)
			// The length is known only now, so it is a varint padded to four bytes.
			n := len(out) - start
			out[start-4] = byte(n) | 0x80
			out[start-3] = byte(n>>7) | 0x80
			out[start-2] = byte(n>>14) | 0x80
			out[start-1] = byte(n >> 21)
		}
		message = message[size:]
	}
	return append(out, message...)
}
