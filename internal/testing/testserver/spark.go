package testserver

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
)

// A Spark is a standalone cluster. Its web interfaces are on ports that nobody is told.
type Spark struct {
	// Master is for spark.master.
	Master  string
	daemons []*Process
}

// StartSpark runs a master, and so many workers with so many cores and 1 GiB each, from SPARK_HOME.
func StartSpark(workers, cores int) (*Spark, error) {
	s := new(Spark)
	err := s.start("ALIVE", func(p *Process) []string {
		s.Master = "spark://" + p.Address
		return []string{"org.apache.spark.deploy.master.Master", "--port", p.Port}
	})
	for i := 0; i < workers && err == nil; i++ {
		err = s.start("Successfully registered", func(p *Process) []string {
			return []string{
				"org.apache.spark.deploy.worker.Worker", "--cores", strconv.Itoa(cores),
				"--memory", "1g", "--work-dir", p.Dir,
			}
		})
	}
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// start runs a daemon, and waits until it has logged some words.
func (s *Spark) start(words string, arguments func(*Process) []string) error {
	p, err := Prepare("SPARK_HOME")
	if err != nil {
		return err
	}
	args := append(arguments(p), "--host", "127.0.0.1", "--webui-port", "0")
	if isWorker := len(s.daemons) > 0; isWorker {
		args = append(args, s.Master)
	}
	s.daemons = append(s.daemons, p)
	p.Signal = syscall.SIGTERM // at which a worker ends its executors
	command := p.Command(filepath.Join(p.Home, "bin", "spark-class"), args...)
	command.Env = append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_DIRS="+p.Dir,
		"SPARK_DAEMON_JAVA_OPTS=-Dspark.master.rest.enabled=false "+QuickJVM)
	return p.Start(command, func() error {
		log, err := os.ReadFile(filepath.Join(p.Dir, "log"))
		if !bytes.Contains(log, []byte(words)) {
			return errors.Join(err, fmt.Errorf("it has not logged %q", words))
		}
		return nil
	})
}

// Stop ends the workers, and then the master.
func (s *Spark) Stop() {
	for _, daemon := range slices.Backward(s.daemons) {
		daemon.Stop()
	}
}
