// Package harness runs what black-box tests need, all on loopback: etcd, kube-apiserver,
// kube-scheduler, kube-controller-manager and the headroom binary.
//
// Whatever a function starts is stopped when its test ends, and a failed test prints the end of
// each process's log. To keep one control plane for a whole package, see [Shared].
//
//	member := harness.StartEtcd(t).StartPlane(t, harness.PlaneOptions{})
//	member.ApplyFile(t, "cluster.yaml")
//	server := harness.Serve(t, "--kubeconfig="+member.Kubeconfig)
//	fits := server.Ask(t, harness.ReadWorkload(t, "workload.yaml"))
//
// There are no kubelets: a node is only its object, and a bound pod never starts or stops.
package harness
