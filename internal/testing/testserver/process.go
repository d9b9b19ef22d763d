// Package testserver runs a server that make test has installed, on loopback.
package testserver

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A Process is a server with a folder of its own. It ends with this process at the latest.
type Process struct {
	// Home is its installation, and Dir its folder.
	Home, Dir string
	// Port was free, and Address is that on loopback.
	Port, Address string
	// Signal is what stops it.
	Signal  os.Signal
	command *exec.Cmd
	ended   chan struct{}
}

// Prepare finds the installation that a variable names.
func Prepare(variable string) (p *Process, err error) {
	p = &Process{Home: os.Getenv(variable), Port: FreePort(), Signal: syscall.SIGKILL}
	if p.Home == "" {
		return nil, fmt.Errorf("%s is not set; make test installs the server and sets it", variable)
	}
	p.Address = "127.0.0.1:" + p.Port
	p.Dir, err = os.MkdirTemp("", "server")
	return p, err
}

// FreePort returns one that nothing listens on.
func FreePort() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// Command returns one that runs in the server's folder.
func (p *Process) Command(program string, args ...string) *exec.Cmd {
	c := exec.Command(program, args...)
	c.Dir, c.SysProcAttr = p.Dir, serverAttributes()
	return c
}

// QuickJVM has the options for a JVM that ends too soon to gain from its slower compiler or a concurrent collector.
// Huge pages spare it most of its page faults, and to verify the classes would be a seventh of its start.
const QuickJVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -XX:+UseTransparentHugePages " +
	"-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"

// Java returns the command of a JVM that does not live long.
func (p *Process) Java(classPath string, args ...string) *exec.Cmd {
	options := append(strings.Fields(QuickJVM), "-Djava.io.tmpdir="+p.Dir, "-cp", classPath)
	return p.Command("java", append(options, args...)...)
}

// Start runs the server, and waits until ready gives no error.
func (p *Process) Start(command *exec.Cmd, ready func() error) error {
	log, err := os.Create(filepath.Join(p.Dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		return err
	}
	ended, deadline := make(chan struct{}), time.After(3*time.Minute)
	p.command, p.ended = command, ended
	go func() {
		_ = command.Wait()
		close(ended)
	}()
	for err = ready(); err != nil; err = ready() {
		select {
		case <-time.After(100 * time.Millisecond):
			continue
		case <-ended:
		case <-deadline:
		}
		printed, _ := os.ReadFile(log.Name())
		p.Stop()
		return fmt.Errorf("%v did not start: %w\n%s", command, err, printed[max(len(printed)-8000, 0):])
	}
	return nil
}

// Kill ends the server, and keeps its data for another Start.
func (p *Process) Kill() {
	if p.command != nil {
		_ = p.command.Process.Signal(p.Signal)
		<-p.ended
	}
}

// Stop ends the server, and removes its data.
func (p *Process) Stop() {
	p.Kill()
	_ = os.RemoveAll(p.Dir)
}

// Write makes a file in the server's folder, and returns its path.
func (p *Process) Write(name, text string) string {
	path := filepath.Join(p.Dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		panic(err)
	}
	return path
}

// ClassPath has our servers, the jars in a folder of Home, and those of a Spark.
func (p *Process) ClassPath(folder, spark string) string {
	return strings.Join([]string{p.Home + "/servers.jar", p.Home + "/" + folder + "/*", spark + "/jars/*"}, string(filepath.ListSeparator))
}
