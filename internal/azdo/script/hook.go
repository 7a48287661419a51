package script

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/lastcall-init/lastcall/internal/azdo/enrol"
	"github.com/lastcall-init/lastcall/internal/azdo/secrets"
	"github.com/lastcall-init/lastcall/internal/base/config"
	"github.com/lastcall-init/lastcall/internal/base/exit"
	"github.com/lastcall-init/lastcall/internal/base/logging"
	"github.com/lastcall-init/lastcall/internal/base/textfile"
	"github.com/lastcall-init/lastcall/internal/core/workload"
)

//go:embed hook.bash
var hookText string

// RestartVerb is the first argument with which the hook calls lastcall. It is not for people.
const RestartVerb = "--restart-agent-script"

// While one of these flags is raised, a config.sh that follows run.sh waits.
const (
	// holdRemoval lets lastcall's removal go first. If the two crossed, the script's would fail, and start.sh then pauses for 30 s.
	holdRemoval = "hold-removal"
	// holdRegistering keeps a script that loops from registering a new agent, which would take jobs, before a slow drain has ended.
	holdRegistering = "hold-registering"
)

// hook is a folder with the text that bash reads, and the files through which that text and lastcall talk.
// The zero value is a hook that could not be installed.
type hook struct{ folder string }

// installHook returns the environment in which the agent's run.sh heeds SIGINT and outlasts an update.
func installHook(env workload.Env, environ config.Environ) (hook, config.Environ, error) {
	self, selfErr := os.Executable()
	state, stateErr := env.StateDir()
	if err := errors.Join(selfErr, stateErr); err != nil {
		return hook{}, environ, err
	}
	if strings.ContainsAny(state, "$`\\") {
		return hook{}, environ, fmt.Errorf("bash would expand the name of the state folder %s", state)
	}
	if env.Settings.StateDir == "" {
		state = filepath.Dir(state) // there the leading dot keeps the hook from an `rm -rf /tmp/*` between jobs
	}
	folder, err := os.MkdirTemp(state, ".lastcall-hook-")
	if err != nil {
		return hook{}, environ, err
	}
	h, values := hook{folder}, ""
	for _, value := range [][2]string{{"program", self}, {"verb", RestartVerb}, {"folder", folder}, {"own_bash_env", environ.Raw("BASH_ENV")}} {
		values += "lastcall_" + value[0] + "='" + strings.ReplaceAll(value[1], "'", `'\''`) + "'\n"
	}
	// The modes are set apart from the umask, as the script may change its user.
	if err := errors.Join(h.write("hook.bash", values+hookText, 0o644), h.write("status", "", 0o666), h.write("registering", "", 0o666),
		h.write(namesFile, secretNamesOf(env.Settings), 0o644), os.Chmod(folder, 0o755)); err != nil {
		h.remove()
		return hook{}, environ, err
	}
	return h, environ.With("BASH_ENV", filepath.Join(folder, "hook.bash")), nil
}

func (h hook) write(name, text string, mode os.FileMode) error {
	path := filepath.Join(h.folder, name)
	return errors.Join(os.WriteFile(path, []byte(text), mode), os.Chmod(path, mode))
}

// status is "" until the hook has acted in a run.sh, then "running", and then that script's exit code.
func (h hook) status() string {
	const maxStatusBytes = 16
	if h.folder == "" {
		return ""
	}
	text, _ := textfile.Read(filepath.Join(h.folder, "status"), maxStatusBytes) // a job can spoil it, which only hides how an idle listener ended
	return strings.TrimSpace(text)
}

// sawRegistering reports whether a config.sh has run in a folder with no registration.
func (h hook) sawRegistering() bool {
	info, err := os.Stat(filepath.Join(h.folder, "registering"))
	return h.folder != "" && err == nil && info.Size() > 0
}

// release makes run.sh exit 0 from now on, so that a script under `set -e` goes on to its closing steps.
func (h hook) release() { h.raise("released") }

// takeOverRemoval makes config.sh find no registration from now on. Until then, the script can still read the files.
// It reports false if the hook does not reach the agent's scripts.
func (h hook) takeOverRemoval() bool { return h.status() != "" && h.raise("taken-over") }

func (h hook) raise(flag string) bool {
	return h.folder != "" && os.MkdirAll(filepath.Join(h.folder, flag), 0o755) == nil
}

func (h hook) set(flag string, isRaised bool) {
	if isRaised {
		h.raise(flag)
	} else if h.folder != "" {
		_ = os.Remove(filepath.Join(h.folder, flag)) // the hook's wait has a limit of its own
	}
}

func (h hook) remove() { _ = os.RemoveAll(h.folder) } // the state folder is temporary anyway

// Restart replaces this process with one of the agent's scripts, as the user that the image's script has chosen. It returns only on failure.
func Restart(args []string) exit.Code {
	log, scriptAt := logging.New(os.Stderr, os.Getenv("LASTCALL_LOG_FORMAT"), "info"), 0
	if len(args) > 2 && strings.HasPrefix(args[1], "-") && filepath.Ext(args[0]) != ".sh" {
		scriptAt = 2 // after bash and its options
	}
	enrol.MakeConfigFolder(os.Environ(), nil, log)
	if filepath.Base(args[scriptAt]) == "config.sh" && !enrol.IsConfigured(filepath.Dir(args[scriptAt])) {
		enrol.ConfigCall{Args: args[scriptAt+1:], Environ: os.Environ()}.ClaimName(log)
	}
	environ := protectSecrets(os.Environ(), args[scriptAt])
	isRemoval := slices.Index(args[scriptAt:], "remove") == 1 // which publishes nothing, and start.sh repeats until it succeeds
	if err := secrets.ExtendSavedList(filepath.Dir(args[scriptAt]), environ); err != nil && !isRemoval {
		fmt.Fprintf(os.Stderr, "lastcall: %v\n", err)
		return exit.Usage
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	log.Flush(ctx)
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // an exec turns a handler into the default, and keeps an ignored signal ignored
	err := syscall.Exec(args[0], args, environ)
	fmt.Fprintf(os.Stderr, "lastcall: %s cannot be run: %v\n", args[0], err)
	return exit.CannotRun
}
