package server

import (
	"fmt"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	headroompb "github.com/headroom-k8s/headroom/api/headroom/v1alpha1"
	karmadapb "github.com/headroom-k8s/headroom/api/karmada"
)

func TestInvalidEstimatesNameTheField(t *testing.T) {
	f := serve(t, nodes(t, 1))
	for field, text := range map[string]string{
		"workload":                               `{}`,
		`workload.requirements.requests["cpus"]`: `{workload: {requirements: {requests: {cpus: "1"}}}}`,
		"tolerations[0].effect":                  `{workload: {requirements: {tolerations: [{effect: Never}]}}}`,
		"workload.namespace":                     `{workload: {namespace: "a b", requirements: {}}}`,
		"workload.manifest":                      `{workload: {manifest: "{kind: Service, apiVersion: v1}"}}`,
		"exclude_nodes":                          `{workload: {requirements: {}}, excludeNodes: "a in"}`,
	} {
		_, err := f.api.Estimate(t.Context(), parse(t, &headroompb.EstimateRequest{}, "%s", text))
		wantStatus(t, err, codes.InvalidArgument, field)
	}
	_, err := f.api.Estimate(t.Context(), parse(t, &headroompb.EstimateRequest{}, "{workload: {reference: {kind: Deployment, name: web}}}"))
	wantStatus(t, err, codes.NotFound, `Deployment "web" in namespace "default"`)
}

func TestARefusalSaysHowManyFit(t *testing.T) {
	f := serve(t, nodes(t, 1))
	_, err := f.api.Reserve(t.Context(), parse(t, &headroompb.ReserveRequest{}, `{name: r, replicas: 5, workload: {requirements: {requests: {cpu: "1"}}}}`))
	wantStatus(t, err, codes.ResourceExhausted, "room for 4")
	if details := status.Convert(err).Details(); len(details) != 1 || details[0].(*headroompb.ReservationRefusal).GetMaxReplicas() != 4 {
		t.Errorf("the details are %v, want a refusal with 4", details)
	}
}

func TestPagesCoverEveryPartitionOnce(t *testing.T) {
	f := serve(t, nodes(t, 250))
	seen := map[string]bool{}
	pages := 0
	for request := (&headroompb.GetResourceModelRequest{}); pages == 0 || request.GetPageToken() != ""; pages++ {
		reply, err := f.api.GetResourceModel(t.Context(), request)
		if err != nil {
			t.Fatal(err)
		}
		for _, p := range reply.GetPartitions() {
			seen[fmt.Sprint(p.GetTaints())] = true
		}
		request.PageToken = reply.GetNextPageToken()
	}
	if len(seen) != 250 || pages != 3 {
		t.Errorf("%d partitions in %d pages, want 250 in 3", len(seen), pages)
	}
	_, err := f.api.GetResourceModel(t.Context(), &headroompb.GetResourceModelRequest{PageToken: "-1"})
	wantStatus(t, err, codes.InvalidArgument, "page_token")
}

func TestRecentEstimatesAreTheNewestOfABoundedRing(t *testing.T) {
	f := serve(t, nodes(t, 1))
	for i := range recentSize + 10 {
		f.headroom.recent.logLimit.SetBurst(0)
		if _, err := f.karmada.MaxAvailableReplicas(about(t.Context(), fmt.Sprint("app-", i)), &karmadapb.MaxAvailableReplicasRequest{Cluster: "member1"}); err != nil {
			t.Fatal(err)
		}
	}
	list := func(workload string) (names []string) {
		for request := (&headroompb.ListRecentEstimatesRequest{PageSize: 1000, Workload: workload}); ; {
			reply, err := f.api.ListRecentEstimates(t.Context(), request)
			if err != nil {
				t.Fatal(err)
			}
			for _, e := range reply.GetEstimates() {
				names = append(names, fmt.Sprint(e.GetWorkload().GetName(), " ", e.GetAnswer(), " ", e.GetLimit().GetDetail()))
			}
			request.PageToken = reply.GetNextPageToken()
			if request.GetPageToken() == "" {
				return names
			}
		}
	}
	if all := list(""); len(all) != recentSize || all[0] != fmt.Sprint("app-", recentSize+9, " 110 pods") || all[recentSize-1] != "app-10 110 pods" {
		t.Errorf("%d estimates from %q to %q", len(all), all[0], all[len(all)-1])
	}
	for workload, want := range map[string]int{"app-20": 1, "shop/app-20": 1, "other/app-20": 0, "app-9": 0} {
		if got := list(workload); len(got) != want {
			t.Errorf("%s has %v, want %d", workload, got, want)
		}
	}
}
