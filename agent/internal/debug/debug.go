// Package debug serves an agent's read-only pages. They show one inspection of the agent's own memory,
// so they work while the coordinator and the API server are down.
package debug

import (
	"bytes"
	"encoding/json"
	"mime"
	"net/http"
	"net/http/pprof"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/overview/loopback"
)

// Handler serves /debug/ and the pages below it. It calls inspect once for each page and never changes the result.
// A nil inspection means that the agent cannot answer yet.
func Handler(inspect func() *agentpb.Inspection) http.Handler {
	mux := http.NewServeMux()
	for _, p := range pages {
		pattern := "GET " + p.Path
		if strings.HasSuffix(pattern, "/") {
			pattern += "{$}"
		}
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { p.serve(w, r, inspect()) })
	}
	mux.Handle("GET /{$}", http.RedirectHandler("/debug/", http.StatusFound))
	mux.HandleFunc("GET /debug/style.css", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, files, "style.css")
	})
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	return loopback.Only(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; base-uri 'none'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	}))
}

func (p page) serve(w http.ResponseWriter, r *http.Request, in *agentpb.Inspection) {
	if in == nil {
		http.Error(w, "the agent is starting or stopping; try again", http.StatusServiceUnavailable)
		return
	}
	var body bytes.Buffer
	var err error
	kind := "text/html; charset=utf-8"
	if wantsJSON(r.Header.Get("Accept")) {
		kind = "application/json"
		encoder := json.NewEncoder(&body)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(p.data(in))
	} else {
		err = layout.Execute(&body, view{Page: p, Pages: pages, Node: in.GetNode().GetName(), Tables: p.tables(in)})
	}
	if err != nil {
		http.Error(w, "cannot render the page: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", kind)
	_, _ = body.WriteTo(w) // The client has gone.
}

// wantsJSON reports whether the Accept header ranks JSON above HTML.
func wantsJSON(accept string) bool {
	rank := map[string]float64{}
	for item := range strings.SplitSeq(accept, ",") {
		kind, params, err := mime.ParseMediaType(item)
		if err != nil {
			continue
		}
		if rank[kind], err = strconv.ParseFloat(params["q"], 64); err != nil {
			rank[kind] = 1
		}
	}
	return rank["application/json"] > rank["text/html"]
}

// message gives a protobuf message its canonical JSON form, with zeros spelled out.
type message struct{ proto.Message }

func (m message) MarshalJSON() ([]byte, error) {
	return protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(m.Message)
}

func messages[M proto.Message](list []M) []message {
	out := make([]message, len(list))
	for i, m := range list {
		out[i] = message{m}
	}
	return out
}

// redacted leaves out annotations, list values and probes, where people keep match passwords and
// player names: any game on the host network can reach these pages.
func redacted(servers []*agentpb.Server) []*agentpb.Server {
	out := make([]*agentpb.Server, len(servers))
	for i, s := range servers {
		s = proto.CloneOf(s)
		s.Annotations, s.Lists, s.PastMatch = nil, nil, nil
		if s.Spec != nil {
			s.Spec.Lists = nil
		}
		if s.Directives != nil {
			s.Directives.Annotations, s.Directives.Probes = nil, nil
		}
		out[i] = s
	}
	return out
}
