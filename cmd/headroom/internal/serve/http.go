package serve

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"k8s.io/klog/v2"

	"github.com/headroom-k8s/headroom/server"
)

// serveHTTP starts the listeners for metrics, probes and profiles. Equal addresses share one.
func (o *options) serveHTTP(s *server.Server) (closeAll func(), err error) {
	muxes := map[string]*http.ServeMux{}
	route := func(address string, handle func(*http.ServeMux)) {
		if address != "0" && address != "" {
			if muxes[address] == nil {
				muxes[address] = http.NewServeMux()
			}
			handle(muxes[address])
		}
	}
	route(o.metricsAddress, s.HandleMetrics)
	route(o.probeAddress, s.HandleProbes)
	if o.profiling {
		route(o.profilingAddress, handleProfiles)
	}

	var servers []*http.Server
	closeAll = func() {
		for _, running := range servers {
			_ = running.Close() // the process is ending
		}
	}
	for address, mux := range muxes {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			closeAll()
			return nil, fmt.Errorf("%w; move or turn off --metrics-bind-address or --health-probe-bind-address", err)
		}
		running := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
		servers = append(servers, running)
		go func() {
			if err := running.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				klog.ErrorS(err, "HTTP listener failed", "address", address)
			}
		}()
	}
	return closeAll, nil
}

func handleProfiles(mux *http.ServeMux) {
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
}
