package script

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/lastcall-init/lastcall/internal/azdo/drain"
	"github.com/lastcall-init/lastcall/internal/azdo/enrol"
	"github.com/lastcall-init/lastcall/internal/azdo/install"
	"github.com/lastcall-init/lastcall/internal/azdo/listener"
	"github.com/lastcall-init/lastcall/internal/base/exit"
	"github.com/lastcall-init/lastcall/internal/base/pace"
	"github.com/lastcall-init/lastcall/internal/core/outcome"
	"github.com/lastcall-init/lastcall/internal/sys/proc"
)

const (
	// searchInterval is the pause between two looks for a listener.
	searchInterval = 50 * time.Millisecond
	// backgroundWait is how long to look for a listener after the script has exited, in case it started one in the background.
	backgroundWait = 500 * time.Millisecond
	// relaunchWait is how long a drain allows for the script's next step. The agent's runsvc.sh starts a listener again after 5 s.
	relaunchWait = 10 * time.Second
	// absenceTimeout is how long a script gets to replace a listener that has left unasked.
	absenceTimeout = time.Minute
	// ownRelaunchWait lets a script that loops start its next listener, before lastcall starts one for an assigned job.
	ownRelaunchWait = 3 * time.Second
	// startUpTime is less than any listener takes to open its session.
	startUpTime = 200 * time.Millisecond

	// A listener is taken to be ready when it has printed nothing for this long:
	// soon if its output goes to a file, later if a filter may be holding it back.
	redirectedSilence = 2 * time.Second
	pipedSilence      = 20 * time.Second

	// terminatedStatus is what run.sh exits with when its listener has died of SIGTERM.
	terminatedStatus = "143"

	severalAgents = "the script runs more than one agent, and lastcall guards only one; give each agent a container of its own"
)

// Assess implements listener.Runner.
func (s *Script) Assess(now listener.Situation) listener.Assessment {
	if now.Phase != drain.Serving {
		s.tellHookOfDrain(now)
	}
	if len(s.strangers) > 0 {
		s.watch.DistrustJobLines() // they may be another listener's
		s.end(exit.Usage, outcome.BadSetup, severalAgents)
	}
	view := listener.Assessment{Doing: "the script has not started the agent's listener", NextLook: searchInterval}
	if s.hasListener.Load() {
		view.Doing, view.NextLook = "the agent has not begun to listen for jobs", s.allowForSilence()
		if s.updates > listener.MaxUpdates {
			s.end(exit.Crashed, outcome.WorkloadCrashed, listener.TooManyUpdates)
		} else if now.Phase == drain.Serving && s.hasOutlivedItsAgent(now) {
			s.endWithScript(" after removing its agent")
		}
	} else {
		s.followGap(now)
	}
	view.Removal = s.removal()
	view.Listener = s.listenerState(now, view.Removal)
	// The usual script also removes its agent after the listener has left. It cannot have done so yet if it has not finished.
	view.MayHaveRemoved = view.Removal == drain.RemovalDone || s.isRemoving() && !s.latest.leftUnasked || s.latest.exit.DidItsJob()
	view.Ending, view.Log = s.ending, s.latest.log
	return view
}

// tellHookOfDrain need not be undone, as a run never goes back to serving.
func (s *Script) tellHookOfDrain(now listener.Situation) {
	if !now.IsBusy {
		s.hook.release()
	}
	// A job that waits may need the script's next listener, so the script is then not kept waiting.
	isWindingUp := !now.AwaitsJob && !s.isReleased.Load()
	s.hook.set(holdRegistering, isWindingUp)
	s.hook.set(holdRemoval, isWindingUp && now.MeansToRemove)
}

func (s *Script) end(code exit.Code, reason outcome.Reason, text string) {
	s.ending = cmp.Or(s.ending, outcome.Ending{Code: code, Reason: reason, Text: text})
}

// allowForSilence returns how soon it wants to be called again.
func (s *Script) allowForSilence() time.Duration {
	stdout := s.latest.Stdout()
	if s.watch.WasHeard() || proc.IsOwnPipe(stdout) {
		return drain.Forever
	}
	silence := pipedSilence
	if strings.HasPrefix(stdout, "/") {
		silence = redirectedSilence
	}
	if time.Since(s.latest.foundAt) > pace.Scale(silence) && s.watch.AssumeListening() && !s.warnedOfSilence {
		s.warnedOfSilence = true
		s.Log.Warnf("the listener's output does not reach lastcall, so it is taken to be ready, and only the service has the results of jobs; let the script leave stdout alone")
	}
	return startUpTime
}

// hasOutlivedItsAgent reports a listener that a script has left behind after removing the agent. It may retry for ever.
func (s *Script) hasOutlivedItsAgent(now listener.Situation) bool {
	return s.hasEnded() && !now.IsBusy && !enrol.IsConfigured(s.root)
}

// followGap is for the time before, between and after listeners.
func (s *Script) followGap(now listener.Situation) {
	if now.Phase != drain.Serving && s.findRoot() {
		s.adopter.Adopt(s.root, s.isPermanent(), false) // the script may have made a record, and started no listener for it
	}
	if now.Phase == drain.Draining {
		s.startAgain()
	}
	if s.comesBack() && s.hasLostSettings() && !s.latest.exit.InMidJob {
		s.latest.leftUnasked = false // it was on its way back, as from an update, when the script removed the agent
	}
	if now.IsBusy || s.comesBack() || len(s.survey.Configuring) > 0 || s.latest.Pid == 0 && !s.hasEnded() {
		s.lastSign = time.Now()
	}
	absence, limit := time.Since(s.lastSign), s.Settings.Lifecycle.StartTimeout
	switch {
	case now.Phase != drain.Serving:
		if s.latest.exit.InMidJob && now.Phase == drain.Draining {
			s.end(exit.Crashed, outcome.WorkloadCrashed, "the listener went in the middle of a job")
		}
	case s.hasEnded():
		if s.endedAt = cmp.Or(s.endedAt, time.Now()); min(absence, time.Since(s.endedAt)) > backgroundWait {
			s.endWithScript("")
		}
	case s.hasCrashed() && absence > pace.Scale(absenceTimeout):
		s.end(exit.Crashed, outcome.WorkloadCrashed, fmt.Sprintf("the listener went without being asked, and %s has started no other", s.Settings.Args[0]))
	case limit > 0 && absence > limit:
		s.end(exit.Unavailable, outcome.StartTimeout, fmt.Sprintf("%s has started no further listener within the start time-out of %s; let it exit, or raise --start-timeout", s.Settings.Args[0], limit))
	}
}

// findRoot looks in the usual place, if no program has shown the agent's folder. It reports whether the folder is known.
func (s *Script) findRoot() bool {
	if s.root == "" {
		s.root, _ = install.Find(s.Settings.Agent.Dir) // none there is the same as none made
	}
	return s.root != ""
}

// comesBack reports whether an update is about to bring the next listener.
func (s *Script) comesBack() bool { return s.survey.IsUpdating || s.latest.launcher.Alive() }

// hasCrashed takes a SIGTERM for the script's own way to stop an idle listener.
func (s *Script) hasCrashed() bool {
	return s.latest.exit.InMidJob || s.latest.leftUnasked && s.hook.status() != terminatedStatus
}

// endWithScript does not go by the script's code alone: the usual script exits 0 whatever has failed.
func (s *Script) endWithScript(circumstance string) {
	if s.ending.Reason != "" {
		return
	}
	if s.awaitsListener && !s.sawRejection.Load() && !s.Settings.Agent.Placeholder {
		s.adopter.CheckCredential()
	}
	what, succeeded := fmt.Sprintf("%s %s%s", s.Settings.Args[0], s.process.Status(), circumstance), s.process.Status().Code() == 0
	switch {
	case s.awaitsListener && s.sawRejection.Load():
		s.end(exit.Denied, outcome.CredentialRejected, what+" before the agent's listener ran, as the credential is rejected; "+
			"check that its token has not expired and has the scope Agent Pools (read, manage)")
	case s.awaitsListener && s.adopter.Rejection() != nil:
		s.end(exit.Denied, outcome.CredentialRejected, fmt.Sprintf("%s before the agent's listener ran, as the credential is rejected; %v", what, s.adopter.Rejection()))
	case succeeded && s.Settings.Agent.Placeholder:
		s.end(exit.OK, outcome.PlaceholderReady, what+" after registering the placeholder")
	case s.latest.Pid == 0 && s.findRoot() && s.isPermanent() && enrol.IsConfigured(s.root):
		s.end(exit.Crashed, outcome.WorkloadCrashed, fmt.Sprintf("%s before the agent's listener ran; %s/.agent is left from before this run, and config.sh refuses to run beside it, "+
			"even with --replace; let the script delete .agent and .credentials* first", what, s.root))
	case s.awaitsListener:
		s.latest.log = listener.NewestLog(s.root, s.environ)
		if s.latest.Pid != 0 {
			what += " in a later round,"
		}
		s.end(exit.Crashed, outcome.WorkloadCrashed, what+" before the agent's listener ran; see its output above")
	case s.hasCrashed():
		s.end(exit.Crashed, outcome.WorkloadCrashed, what+", and the listener had gone without being asked")
	case succeeded:
		s.end(exit.OK, outcome.Completed, what)
	default:
		s.end(exit.Crashed, outcome.WorkloadCrashed, what)
	}
}

func (s *Script) isRemoving() bool { return len(s.survey.Removing) > 0 || s.hasLostSettings() }

func (s *Script) hasLostSettings() bool { return s.root != "" && !enrol.IsConfigured(s.root) }

func (s *Script) removal() drain.Removal {
	switch {
	case s.hasLostSettings():
		return drain.RemovalDone
	case s.sawRefusal.Load():
		return drain.RemovalRefused
	case len(s.survey.Removing) > 0:
		return drain.RemovalBegun
	}
	return drain.NoRemoval
}

func (s *Script) listenerState(now listener.Situation, removal drain.Removal) drain.Listener {
	l, isDraining := s.latest, now.Phase != drain.Serving
	if s.hasListener.Load() {
		// A script that loops answers a drain with a new listener. That has no session yet, so the drain need not wait for it.
		isNextRound := isDraining && l.followsOneShot && !l.isWanted && time.Since(l.foundAt) < startUpTime && l.again != nil
		switch {
		case s.hasOutlivedItsAgent(now):
			return drain.Gone
		case isNextRound && !s.watch.IsConnected():
			return drain.OneShotDone
		}
		return s.watch.State()
	}
	mayAct := !s.hasEnded() && time.Since(s.lastSign) < pace.Scale(relaunchWait)
	// Without a credential, the answer to the script's removal is the only word of a second job.
	awaitsRemoval := !now.CanAsk && (removal == drain.RemovalBegun || removal == drain.NoRemoval && mayAct)
	switch {
	case l.Pid == 0:
		return drain.Gone // with no session, the agent can be given no job
	case s.comesBack(), !isDraining && s.ending.Reason == "", awaitsRemoval:
		return s.watch.State()
	case removal == drain.RemovalDone:
		return drain.Gone
	case l.isWanted && (l.again != nil || time.Since(s.lastSign) < backgroundWait):
		return s.watch.State()
	case l.exit.DidItsJob() && l.again != nil:
		return drain.OneShotDone
	case mayAct:
		return s.watch.State()
	}
	return drain.Gone
}
