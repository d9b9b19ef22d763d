package server

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dalang/dalang/internal/frontend/jsonplan"
	"github.com/dalang/dalang/internal/frontend/python"
	"github.com/dalang/dalang/internal/job/report"
)

//go:embed index.html jobs.js openapi.yaml
var files embed.FS

const wayangRoute = "/wayang-api-json/submit-plan/json"

type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := h(w, r)
	if err == nil {
		return
	}
	if codeOf(err) == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	if strings.HasPrefix(r.URL.Path, "/v1/") {
		_ = reply(w, codeOf(err), map[string]string{"error": err.Error()})
	} else {
		http.Error(w, err.Error(), codeOf(err))
	}
}

// reply returns nil, since a client that cannot be written to cannot be told so.
func reply(w http.ResponseWriter, code int, body any) error {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
	return nil
}

func replyText(w http.ResponseWriter, kind, text string) error {
	w.Header().Set("Content-Type", kind+"; charset=utf-8")
	_, _ = io.WriteString(w, text)
	return nil
}

func file(name, kind string) handler {
	text, _ := files.ReadFile(name) // it is embedded
	return func(w http.ResponseWriter, _ *http.Request) error { return replyText(w, kind, string(text)) }
}

func (s *Server) handlers() map[string]http.Handler {
	return map[string]http.Handler{
		"GET /{$}":             file("index.html", "text/html"),
		"GET /jobs.js":         file("jobs.js", "text/javascript"),
		"GET /v1/openapi.yaml": file("openapi.yaml", "text/yaml"),
		"GET /metrics":         s.metrics,
		"GET " + healthRoute:   handler(s.health),
		"POST " + wayangRoute:  handler(s.submitWayang),
		"POST /v1/jobs":        handler(s.submit),
		"POST /v1/positions":   handler(s.positions),
		"POST /v1/scripts":     handler(s.split),
		"GET /v1/jobs": handler(func(w http.ResponseWriter, _ *http.Request) error {
			return reply(w, http.StatusOK, map[string]any{"jobs": s.list()})
		}),
		"GET /v1/jobs/{id}": s.ofJob(func(w http.ResponseWriter, _ *http.Request, j *job) error {
			return reply(w, http.StatusOK, j.current())
		}),
		"POST /v1/jobs/{id}/cancel": s.ofJob(func(w http.ResponseWriter, _ *http.Request, j *job) error {
			j.cancel(errCancelled)
			return reply(w, http.StatusAccepted, j.current())
		}),
		"POST /v1/jobs/{id}/confirm": s.ofJob(func(w http.ResponseWriter, _ *http.Request, j *job) error {
			j.confirm()
			return reply(w, http.StatusAccepted, j.current())
		}),
		"POST /v1/jobs/{id}/verdict": s.ofJob(takeVerdict),
		"POST /v1/jobs/{id}/input":   s.ofJob(s.takeInput),
		"GET /v1/jobs/{id}/results":  s.ofJob(sendResults),
		"GET /v1/jobs/{id}/report":   s.ofJob(sendReport),
		"DELETE /v1/caches/{name}": handler(func(w http.ResponseWriter, r *http.Request) error {
			s.builder.Forget(r.PathValue("name"))
			w.WriteHeader(http.StatusNoContent)
			return nil
		}),
	}
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, h := range s.handlers() {
		mux.Handle(pattern, h)
	}
	return mux
}

func (s *Server) ofJob(serve func(http.ResponseWriter, *http.Request, *job) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		j, err := s.find(r.PathValue("id"))
		if err != nil {
			return err
		}
		return serve(w, r, j)
	}
}

func (s *Server) health(w http.ResponseWriter, _ *http.Request) error {
	if err := s.checkHealth(); err != nil {
		return refusal{http.StatusServiceUnavailable, err.Error()}
	}
	return replyText(w, "text/plain", "ok\n")
}

// accept admits a request, and has start make a job of its body.
func (s *Server) accept(
	w http.ResponseWriter, r *http.Request, start func(body []byte) (*job, error),
) (j *job, err error) {
	const readTime = 5 * time.Minute
	const text = "the request is larger than the limit of %s; put large data in a file"
	limit := humanize.IBytes(uint64(s.options.RequestBytes))
	tooLarge := refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf(text, limit)}
	defer func() {
		if err != nil {
			s.options.Logger.Error("plan refused", "error", err)
		}
	}()
	// A form on a web page cannot send this type.
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return nil, refusal{http.StatusUnsupportedMediaType, "a plan must be sent with Content-Type: application/json"}
	}
	if r.ContentLength > s.options.RequestBytes {
		return nil, tooLarge
	}
	if err := s.admit(); err != nil {
		return nil, err
	}
	defer func() {
		if j == nil {
			s.leave()
		}
	}()
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(readTime))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, s.options.RequestBytes))
	if _, is := errors.AsType[*http.MaxBytesError](err); is {
		return nil, tooLarge
	}
	if err != nil {
		return nil, err
	}
	_ = connection.SetReadDeadline(time.Time{})
	return start(body)
}

func (s *Server) submit(w http.ResponseWriter, r *http.Request) error {
	j, err := s.accept(w, r, func(body []byte) (*job, error) {
		p, err := jsonplan.Decode(body)
		if err != nil {
			return nil, err
		}
		return s.start(p.Name, p.Frames, func(context.Context) (*jsonplan.Plan, error) { return p, nil })
	})
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/v1/jobs/"+j.id)
	return reply(w, http.StatusAccepted, j.current())
}

// split starts no job, so it gives its place in the queue back at once.
func (s *Server) split(w http.ResponseWriter, r *http.Request) error {
	var statements []jsonplan.Statement
	_, err := s.accept(w, r, func(body []byte) (_ *job, err error) {
		statements, err = jsonplan.Split(body)
		return nil, err
	})
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, map[string]any{"statements": statements})
}

func (s *Server) positions(w http.ResponseWriter, r *http.Request) error {
	var positions []report.Position
	_, err := s.accept(w, r, func(body []byte) (_ *job, err error) {
		positions, err = s.builder.Positions(r.Context(), body)
		return nil, err
	})
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, map[string]any{"positions": append([]report.Position{}, positions...)})
}

func (s *Server) submitWayang(w http.ResponseWriter, r *http.Request) error {
	var p *jsonplan.WayangPlan
	j, err := s.accept(w, r, func(body []byte) (_ *job, err error) {
		p, err = jsonplan.DecodeWayang(body)
		if err != nil {
			return nil, err
		}
		translate := func(ctx context.Context) (*jsonplan.Plan, error) { return s.builder.Translate(ctx, p) }
		return s.start("Wayang plan", false, translate)
	})
	if err != nil {
		return err
	}
	var results []byte
	j.client.claim()
	j.drain(r.Context(), func(chunk []byte) error {
		if int64(len(results)+len(chunk)) > s.options.RequestBytes {
			const text = "its result is larger than the limit of %s; end the plan in textFileOutput"
			return fmt.Errorf(text, humanize.IBytes(uint64(s.options.RequestBytes)))
		}
		results = append(results, chunk...)
		return nil
	})
	if last := j.current(); last.State != succeeded {
		return errors.New(last.Error)
	}
	if p.HasSink() {
		return replyText(w, "text/plain", "Success")
	}
	return replyText(w, "text/plain", jsonplan.WayangReply(results))
}

func sendResults(w http.ResponseWriter, r *http.Request, j *job) error {
	if r.Method == http.MethodHead {
		return nil
	}
	if !j.client.claim() {
		return refusal{http.StatusConflict, "the results of a job can be read only once"}
	}
	contentType := "application/x-ndjson"
	if j.frames {
		contentType = "application/octet-stream"
	}
	w.Header().Set("Content-Type", contentType)
	send := func(chunk []byte) error { return j.client.send(w, chunk) }
	_ = send(nil)
	j.drain(r.Context(), send)
	last, err := json.Marshal(j.current())
	if j.frames {
		_ = send(python.AppendFrame(nil, python.EndFrame, last))
	} else {
		_ = send(fmt.Appendf(nil, `{"status":%s}`+"\n", last))
	}
	return err
}

func sendReport(w http.ResponseWriter, r *http.Request, j *job) error {
	form := r.URL.Query().Get("format")
	if form == "html" {
		return replyText(w, "text/html", j.page())
	}
	now, latest := j.snapshot()
	if latest == nil {
		return refusal{http.StatusConflict, cmp.Or(now.Error, "the job has no plan yet")}
	}
	switch form {
	case "", "json":
		return reply(w, http.StatusOK, latest)
	case "text":
		return replyText(w, "text/plain", latest.String())
	case "mermaid":
		return replyText(w, "text/plain", latest.Mermaid())
	case "dot":
		return replyText(w, "text/plain", latest.DOT())
	default:
		return fmt.Errorf("the format is %q, but must be json, text, html, mermaid or dot", form)
	}
}
