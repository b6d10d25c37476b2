package snapshot

// This file says about how much memory each trimmed object takes, for the limit on a member. What objects share counts for each.

// Size leaves out what all nodes take.
func (n *Node) Size() int {
	size := labelBytes(n.labels) + len(n.allocatable)*entryBytes + len(n.ownKeys)*entryBytes
	return size + len(n.taintSet.Value()) + len(n.Taints)*entryBytes
}

func (p podState) Size() int {
	s := p.shape
	size := labelBytes(s.Labels) + len(s.Template) + s.Outline.size() + (len(s.Cost)+len(s.Ports))*entryBytes
	for i := range s.Volumes {
		size += s.Volumes[i].Size()
	}
	return size
}

// Size takes a nil Workload.
func (w *Workload) Size() int {
	if w == nil {
		return 0
	}
	size := len(w.Template) + len(w.Whole) + w.Outline.size()
	if w.Custom != nil {
		for _, set := range w.Custom.Sets {
			size += set.Size()
		}
	}
	return size
}

func (o Outline) size() int {
	if o == (Outline{}) {
		return 0
	}
	return len(o.encoded.Value())
}

// entryBytes is about what one entry of a map or a list takes, apart from its text.
const entryBytes = 48

func labelBytes(labels map[string]string) (size int) {
	for key, value := range labels {
		size += entryBytes + len(key) + len(value)
	}
	return size
}
