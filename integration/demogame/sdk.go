package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	sdkRetryPause = 100 * time.Millisecond
	maxSeen       = 1000
)

// An sdk is a client of the Agones SDK's REST form.
type sdk struct {
	url     string
	muted   atomic.Bool
	watched atomic.Value // string

	mu   sync.Mutex
	seen []map[string]string // each message's annotations
}

func newSDK(url string) *sdk {
	s := &sdk{url: url}
	s.watched.Store("")
	return s
}

// run watches, pings and calls Ready once. It returns when ctx ends.
func (s *sdk) run(ctx context.Context, pingEvery time.Duration) {
	go repeat(ctx, sdkRetryPause, func() bool {
		s.watch(ctx)
		return true
	})
	go repeat(ctx, pingEvery, func() bool {
		if !s.muted.Load() {
			_, _, _ = s.call(ctx, http.MethodPost, "/health", "{}") // The next ping is the retry.
		}
		return true
	})
	repeat(ctx, sdkRetryPause, func() bool {
		status, body, err := s.call(ctx, http.MethodPost, "/ready", "{}")
		if err == nil && status != http.StatusOK {
			log.Printf("Ready: %d %s", status, body)
		}
		return err != nil || status >= http.StatusInternalServerError
	})
	<-ctx.Done()
}

// repeat calls step, with a pause between calls, until it returns false or ctx ends.
func repeat(ctx context.Context, pause time.Duration, step func() bool) {
	for step() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (s *sdk) open(ctx context.Context, method, path, body string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	return http.DefaultClient.Do(req)
}

func (s *sdk) call(ctx context.Context, method, path, body string) (status int, reply string, err error) {
	resp, err := s.open(ctx, method, path, body)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return resp.StatusCode, strings.TrimSpace(string(data)), err
}

// watch keeps the latest value of one stream, until the stream ends.
func (s *sdk) watch(ctx context.Context) {
	resp, err := s.open(ctx, http.MethodGet, "/watch/gameserver", "")
	if err != nil {
		return
	}
	defer resp.Body.Close()
	for stream := json.NewDecoder(resp.Body); ; {
		var message struct{ Result json.RawMessage }
		if stream.Decode(&message) != nil {
			return
		}
		if message.Result != nil {
			s.remember(message.Result)
			s.watched.Store(string(message.Result))
		}
	}
}

func (s *sdk) remember(message []byte) {
	var server struct {
		Meta struct{ Annotations map[string]string } `json:"object_meta"`
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.seen) < maxSeen && json.Unmarshal(message, &server) == nil {
		s.seen = append(s.seen, server.Meta.Annotations)
	}
}

func (s *sdk) valuesOf(key string) (values []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, annotations := range s.seen {
		if value, ok := annotations[key]; ok {
			values = append(values, value)
		}
	}
	return slices.Compact(values)
}

// command carries out SDK, MUTE, WATCHED or SEEN. The receiver is nil in a game without the SDK.
func (s *sdk) command(verb, arg string) (string, error) {
	switch {
	case s == nil:
		return "", errors.New("start the game with -sdk to use " + verb)
	case verb == "MUTE":
		s.muted.Store(true)
		return "OK", nil
	case verb == "SEEN":
		return strings.Join(s.valuesOf(arg), " "), nil
	case verb == "WATCHED":
		return s.watched.Load().(string), nil
	}
	method, rest, _ := strings.Cut(arg, " ")
	path, body, _ := strings.Cut(rest, " ")
	// Without the slash, the path could change the URL's host.
	if !strings.HasPrefix(path, "/") {
		return "", errors.New("use SDK METHOD /PATH [BODY]")
	}
	if body == "" && method != http.MethodGet {
		body = "{}"
	}
	status, reply, err := s.call(context.Background(), method, path, body)
	return fmt.Sprintf("%d %s", status, reply), err
}
