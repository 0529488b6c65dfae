package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
)

type game struct {
	name, instance string
	files          string
	exit           func(code int)
	status         atomic.Value // string
}

func newGame(name, instance string, exit func(int)) *game {
	g := &game{name: cmp.Or(name, "-"), instance: instance, exit: exit}
	g.status.Store("ok")
	return g
}

func (g *game) answer(request string, send func([]byte) (int, error)) {
	text := strings.TrimRight(request, "\r\n")
	verb, arg, _ := strings.Cut(text, " ")
	var err error
	switch verb {
	case "EXIT":
		var code uint64
		if code, err = strconv.ParseUint(cmp.Or(arg, "0"), 10, 8); err == nil {
			text = "BYE"
			defer g.exit(int(code))
		}
	case "ENV":
		text = os.Getenv(arg)
	case "SET":
		g.status.Store(arg)
		text = "OK"
	case "FILE", "WRITE":
		text, err = g.useFile(verb, arg)
	}
	if err != nil {
		text = "ERROR " + err.Error()
	}
	quoted := strconv.Quote(text)
	if _, err := send(fmt.Appendf(nil, "%s %s %s\n", g.name, g.instance, quoted[1:len(quoted)-1])); err != nil {
		log.Print(err)
	}
}

func (g *game) useFile(verb, arg string) (string, error) {
	if g.files == "" {
		return "", errors.New("start the game with -files to use " + verb)
	}
	root, err := os.OpenRoot(g.files)
	if err != nil {
		return "", err
	}
	defer root.Close()
	arg = strings.TrimPrefix(arg, strings.TrimSuffix(g.files, "/")+"/")
	if verb == "FILE" {
		data, err := root.ReadFile(arg)
		return string(data), err
	}
	// A reader never sees half a file.
	name, text, _ := strings.Cut(arg, " ")
	if err := root.WriteFile(name+".new", []byte(text), 0o644); err != nil {
		return "", err
	}
	return "OK", root.Rename(name+".new", name)
}

// ServeHTTP serves the status on every path.
func (g *game) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status := g.status.Load().(string)
	if status == "hang" {
		<-r.Context().Done()
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if strings.HasPrefix(status, "fail") {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	fmt.Fprint(w, status)
}
