// Package script runs an image's own start script, and leaves it alone. The script registers the agent and starts
// the listener. This package finds what it has started, says when it has come to an end, and lets it run out at a stop.
package script

import (
	"bytes"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/lastcall-init/lastcall/internal/azdo/drain"
	"github.com/lastcall-init/lastcall/internal/azdo/enrol"
	"github.com/lastcall-init/lastcall/internal/azdo/listener"
	"github.com/lastcall-init/lastcall/internal/base/config"
	"github.com/lastcall-init/lastcall/internal/base/wait"
	"github.com/lastcall-init/lastcall/internal/core/outcome"
	"github.com/lastcall-init/lastcall/internal/core/workload"
	"github.com/lastcall-init/lastcall/internal/sys/proc"
	"github.com/lastcall-init/lastcall/internal/sys/relay"
)

// removalRefusedText is in the service's answer to the removal of an agent that has a job.
const removalRefusedText = `" is running a job for pool "`

// Script is the listener.Runner of guard mode. Start and the methods in stop.go are for the workload's calls, and the rest for its loop.
type Script struct {
	workload.Env
	watch   *listener.Watch
	adopter *enrol.Adopter
	environ config.Environ
	process *proc.Process
	hook    hook
	// whyNoHook is nil if the hook is installed.
	whyNoHook error
	// Each of these warnings is given once, however often a script loops.
	warnedOfHook, warnedOfSilence bool

	// The output pumps set these while no listener runs.
	hasListener, sawRejection, sawRefusal atomic.Bool
	// isReleased says that the stop has decided who removes the agent.
	isReleased atomic.Bool

	survey listener.Survey
	// root is the agent's folder, once a program of the agent's has shown it.
	root string
	// sawRegistering says that a config.sh was seen in a folder with no registration. Beside one, it refuses to run.
	sawRegistering bool
	// awaitsListener says that the script has begun, or has run config.sh, and has started no listener since.
	awaitsListener bool
	latest         sighting
	// lastSign is when something last happened that a listener may follow from.
	lastSign time.Time
	// endedAt is when the script was first found to have ended.
	endedAt time.Time
	updates int
	// strangers are the listeners of other agents, of which there should be none.
	strangers []listener.Program

	ending outcome.Ending
}

// sighting is what is known of the latest listener. Its pid is 0 if there has been none.
type sighting struct {
	listener.Instance
	foundAt time.Time
	// launcher is its run.sh, which outlives it only to start the next listener after an update.
	launcher proc.Info
	// again says how to start another like it, if it is a one-shot listener and lastcall can. isWanted asks for that.
	again    *proc.Spec
	isWanted bool
	// followsOneShot says that the listener before it had done its one job, and that lastcall had asked for no other.
	followsOneShot bool

	// The rest is set once it has gone.
	goneAt time.Time
	exit   listener.Exit
	// leftUnasked says that nothing known had asked for its exit.
	leftUnasked bool
	log         listener.DiagnosticLog
}

// Start runs the script.
func Start(env workload.Env, watch *listener.Watch, adopter *enrol.Adopter) (*Script, error) {
	s := &Script{Env: env, watch: watch, adopter: adopter, environ: adopter.ScriptEnviron(), awaitsListener: true, lastSign: time.Now()}
	if env.Settings.Lifecycle.MaxJobs == 1 {
		s.environ = s.environ.With(listener.OnceVariable, "true") // the listener then keeps the limit with no credential
	}
	enrol.MakeConfigFolder(s.environ, env.User, env.Log)
	s.hook, s.environ, s.whyNoHook = installHook(env, s.environ)
	process, err := env.Console.Start(env.Reaper, proc.Spec{Args: env.Settings.Args, Env: s.environ, User: env.User}, listener.MaxLine, s.scan)
	if err != nil {
		s.hook.remove()
		return nil, err
	}
	s.process = process
	watch.WakeAtExit(process.Wait)
	return s, nil
}

// scan takes each line of the script's output. Beside a running listener, a refusal is about the job that this listener has.
func (s *Script) scan(stream relay.Stream, line []byte) {
	s.watch.Scan(stream, line)
	switch {
	case s.hasListener.Load():
	case enrol.MentionsRejection(line):
		s.sawRejection.Store(true)
	case bytes.Contains(line, []byte(removalRefusedText)):
		s.sawRefusal.Store(true)
		s.watch.Wake()
	}
}

func (s *Script) hasEnded() bool { return wait.Closed(s.process.Done()) }

// Find implements listener.Runner.
func (s *Script) Find() (own []listener.Instance) {
	s.survey, s.strangers = listener.TakeSurvey(), nil
	if len(s.survey.Configuring) > 0 && !s.hasListener.Load() {
		s.root, s.awaitsListener = s.survey.Configuring[0].Root(), true
		s.sawRegistering = s.sawRegistering || !enrol.IsConfigured(s.root)
	}
	_, isFollowing := s.watch.Listener()
	for _, program := range s.survey.Listeners {
		switch {
		case program.Pid == s.latest.Pid:
			own = append([]listener.Instance{s.latest.Instance}, own...)
		case s.isStranger(program):
			s.strangers = append(s.strangers, program)
		case !isFollowing && len(own) == 0:
			s.sight(program)
			own = append(own, s.latest.Instance)
		default:
			own = append(own, listener.Instance{Info: program.Info})
		}
	}
	return own
}

// isPermanent reports whether the registration is older than this run, as is one that the script copies from a secret.
func (s *Script) isPermanent() bool { return !s.sawRegistering && !s.hook.sawRegistering() }

func (s *Script) isStranger(program listener.Program) bool {
	return s.latest.Pid != 0 && program.Alive() && program.Root() != s.latest.Root
}

// sight begins to guard a listener.
func (s *Script) sight(program listener.Program) {
	environ, before := config.Environ(program.Environ()), s.latest
	knownEnviron := environ
	if len(environ) == 0 {
		knownEnviron = s.environ // the script has changed its user
	}
	s.root, s.awaitsListener = program.Root(), false
	s.latest = sighting{Instance: listener.Describe(program.Info, s.root, program.Operands, knownEnviron), foundAt: time.Now(), followsOneShot: before.exit.DidItsJob() && !before.isWanted}
	s.hasListener.Store(true)
	s.sawRefusal.Store(false)
	s.sawRejection.Store(false)
	s.Log.Infof("guarding the listener, pid %d, in %s", program.Pid, s.root)
	s.closeOffSecrets(environ, before.Pid == 0)
	s.adopter.Adopt(s.root, s.isPermanent(), true) // now, before a job could change the files

	if parent, found := proc.Find(program.Parent); found && listener.IsRunScript(parent) {
		s.latest.launcher = parent
	}
	if s.updates++; before.exit.TookJob || s.latest.launcher.Pid == 0 || s.latest.launcher.Pid != before.launcher.Pid {
		s.updates = 0
	}
	if s.latest.IsOneShot {
		s.noteOneShot(program, environ)
	}
	s.warnOfMissingHook(program)
}

// noteOneShot makes a listener's own --once the job limit, unless the user has set one.
func (s *Script) noteOneShot(program listener.Program, environ config.Environ) {
	if s.Settings.Lifecycle.MaxJobs != 1 && !s.Settings.Agent.MaxJobsSet && s.Tracker.Status().JobLimit == 0 {
		s.Log.Infof("the script runs the listener with --once, so the job limit is 1 and the idle time-out %s; for a script that loops, set --max-jobs (0 for no limit)",
			s.Settings.Lifecycle.IdleTimeoutWith(1))
		s.Tracker.LimitJobs(1)
	}
	uid, gid := syscall.Geteuid(), syscall.Getegid()
	if s.User != nil {
		uid, gid = int(s.User.UID), int(s.User.GID)
	}
	// A script that has changed its user has a reason to, so its listener is never started again with more rights.
	spec := proc.Spec{Args: program.Args(), Env: environ, Dir: program.Cwd(), User: s.User}
	if program.RunsAs(uid, gid) && len(spec.Args) > 0 && len(environ) > 0 {
		s.latest.again = &spec
	}
}

func (s *Script) warnOfMissingHook(program listener.Program) {
	isDeaf := program.Ignores(syscall.SIGINT)
	if s.warnedOfHook || (s.hook.status() != "" && !isDeaf) {
		return
	}
	s.warnedOfHook = true
	lost := []string{"run.sh can fail at a stop, which under `set -e` skips the script's closing steps"}
	if !listener.HasOption(program.Operands, "--startuptype") && !s.latest.IsOneShot {
		lost = append(lost, "a self-update can end the script")
	}
	if isDeaf {
		lost = append(lost, "the listener ignores SIGINT, so a cut-off fails the job's steps instead of cancelling it")
	}
	fix := "start the agent with its run.sh, and let BASH_ENV reach that: set your own in the image and not in the script, and use gosu or --user in place of sudo or `su -`"
	if s.whyNoHook != nil {
		fix = s.whyNoHook.Error()
	}
	s.Log.Warnf("lastcall's hook does not reach the listener, so %s; %s", strings.Join(lost, ", and "), fix)
}

// NoteExit implements listener.Runner.
func (s *Script) NoteExit(gone listener.Exit, now listener.Situation) {
	l := &s.latest
	l.exit, l.goneAt, s.lastSign = gone, time.Now(), time.Now()
	l.log = gone.NewestLog() // now, as the script's `config.sh remove` begins a newer one
	s.hasListener.Store(false)
	wasAsked := now.Phase != drain.Serving || gone.WasInterrupted || s.isRemoving()
	l.leftUnasked = gone.InMidJob || !wasAsked && !l.exit.DidItsJob()
}

// StartListener implements listener.Runner. In a drain only, it is for a job that the service has assigned beyond the listener's one.
func (s *Script) StartListener() { s.latest.isWanted = true }

// startAgain gives a script that loops the first turn.
func (s *Script) startAgain() {
	l := &s.latest
	if !l.isWanted || l.again == nil || l.goneAt.IsZero() || !s.hasEnded() && time.Since(l.goneAt) < ownRelaunchWait {
		return
	}
	s.Log.Infof("starting another listener, as the service has assigned a job beyond the job limit; it lacks any umask or limits that the script has set")
	if _, err := s.Console.Start(s.Reaper, *l.again, listener.MaxLine, s.scan); err != nil {
		s.Log.Warnf("the listener could not be started again: %v", err)
	}
	l.again, s.lastSign = nil, time.Now()
	s.watch.Wake()
}
