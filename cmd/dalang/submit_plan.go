package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/dalang/dalang/internal/exec/format"
	"github.com/dalang/dalang/internal/frontend/jsonplan"
	"github.com/dalang/dalang/internal/frontend/python"
	"github.com/dalang/dalang/internal/job/executor"
	"github.com/dalang/dalang/internal/job/report"
	"github.com/dalang/dalang/internal/system/storage"
)

// A planFile is a plan in JSON, ours or Wayang's, to run in this process.
type planFile struct {
	path      string
	explain   bool
	picture   pictureFlag
	databases databaseFlags
}

func (f planFile) submit(ctx context.Context, c *configFlags, defaults map[string]string) error {
	databases, err := f.databases.open()
	if err != nil {
		return err
	}
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	s, err := c.readySession(ctx, databases, defaults)
	if err != nil {
		return err
	}
	defer python.EndWorkers()
	defer s.Close()
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	err = format.WithText(storage.File{URL: f.path}, file, func(r io.Reader) error {
		text, err := io.ReadAll(r)
		if err != nil {
			return err
		}
		return f.run(ctx, s, text)
	})
	if err != nil {
		return failure{fmt.Errorf("%s: %s", f.path, strings.TrimPrefix(err.Error(), "dalang: "))}
	}
	return nil
}

func (f planFile) run(ctx context.Context, s *executor.Session, text []byte) error {
	builder := jsonplan.NewBuilder(s)
	p, err := builder.DecodeEither(ctx, text)
	if err != nil {
		return f.picture.writeEnd(nil, "", err)
	}
	request, err := builder.Build(ctx, p, standardOutput{})
	if err != nil {
		return f.picture.writeEnd(nil, "", err)
	}
	var last *report.Report
	request.Watch = func(r *report.Report) { last = r }
	if cmp.Or(f.explain, p.Explain) {
		last, err = s.Explain(ctx, request)
		if err == nil {
			fmt.Print(last)
		}
	} else {
		err = s.Run(ctx, request)
	}
	return f.picture.writeEnd(last, "", err)
}

// standardOutput has dealt with results once it has written them.
type standardOutput struct{}

func (standardOutput) AwaitConfirmation(context.Context) error { return nil }

func (standardOutput) Deliver(_ context.Context, chunk []byte) error {
	_, err := os.Stdout.Write(chunk)
	return err
}
