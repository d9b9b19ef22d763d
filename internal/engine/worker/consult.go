package worker

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"sync"
)

// An Adviser answers in the driver what tasks ask, wherever they run. It may return nil.
type Adviser func(question []byte) (answer []byte)

// advisers has those of this process, by name.
var advisers sync.Map

// Advise makes an Adviser answer until ctx ends. It returns the name by which tasks consult it, which can be shipped.
func Advise(ctx context.Context, adviser Adviser) (name string) {
	name = rand.Text()
	advisers.Store(name, adviser)
	context.AfterFunc(ctx, func() { advisers.Delete(name) })
	return name
}

// reporterKey is that of a task's Reporter in its context.
type reporterKey struct{}

type consultation struct {
	Adviser  string
	Question []byte
}

// Consult takes the context of a task. It returns nil if the Adviser has ended, or if the task has no way to it.
func Consult(ctx context.Context, adviser string, question []byte) ([]byte, error) {
	asked := consultation{adviser, question}
	reporter, isRemote := ctx.Value(reporterKey{}).(Reporter)
	if !isRemote {
		return asked.answer(), nil
	}
	payload, err := json.Marshal(asked)
	if err != nil {
		return nil, err
	}
	return reporter.Consult(ctx, payload)
}

// Answer runs in the driver, and takes what Reporter.Consult has sent.
func Answer(payload []byte) ([]byte, error) {
	var asked consultation
	if err := json.Unmarshal(payload, &asked); err != nil {
		return nil, err
	}
	return asked.answer(), nil
}

func (c consultation) answer() []byte {
	adviser, exists := advisers.Load(c.Adviser)
	if !exists {
		return nil
	}
	return adviser.(Adviser)(c.Question)
}
