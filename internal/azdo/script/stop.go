package script

import (
	"context"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/lastcall-init/lastcall/internal/azdo/drain"
	"github.com/lastcall-init/lastcall/internal/azdo/enrol"
	"github.com/lastcall-init/lastcall/internal/azdo/listener"
	"github.com/lastcall-init/lastcall/internal/base/pace"
	"github.com/lastcall-init/lastcall/internal/base/wait"
	"github.com/lastcall-init/lastcall/internal/core/outcome"
)

const (
	// configureTimeout is how long a stop waits for the script's config.sh to save the id of the agent that it is registering.
	configureTimeout = 30 * time.Second
	// removalTimeout is for a trap that has yet to remove the agent. The usual one retries for ever if that fails.
	removalTimeout = 15 * time.Second
	// strangerPoll is the pause between looks at the jobs of agents that lastcall does not guard.
	strangerPoll = 250 * time.Millisecond
)

// Progress is how far the script had come at one moment.
type Progress struct {
	Root           string
	AwaitsListener bool
	// EndsByChoice says that the script's listener was a one-shot one, and has done its job.
	EndsByChoice bool
	// IsPermanent says that the registration in Root is older than this run.
	IsPermanent, WasRejected bool
	// Strangers are the listeners of agents that lastcall does not guard.
	Strangers []listener.Program
}

// Progress is for the loop, which hands it to the workload's calls.
func (s *Script) Progress() Progress {
	return Progress{
		Root: s.root, AwaitsListener: s.awaitsListener, WasRejected: s.sawRejection.Load(),
		EndsByChoice: s.latest.exit.DidItsJob(), IsPermanent: s.isPermanent(), Strangers: slices.Clone(s.strangers),
	}
}

// AwaitStrangers waits for a gap in the jobs of the other agents, as they cannot be disabled. It reports a job that it had no time for.
func (s *Script) AwaitStrangers(ctx context.Context, strangers []listener.Program) {
	hasWorker := func(p listener.Program) bool { return len(listener.FindWorkers(p.Pid)) > 0 }
	lastBusy := time.Now()
	wait.Until(ctx, strangerPoll, func() bool {
		if slices.ContainsFunc(strangers, hasWorker) {
			lastBusy = time.Now()
		}
		return len(strangers) == 0 || time.Since(lastBusy) > pace.Scale(drain.QuietPeriod)
	})
	if slices.ContainsFunc(strangers, hasWorker) {
		s.Tracker.Lost(outcome.Loss{Fate: outcome.Abandoned, Why: severalAgents})
	}
}

// Release prepares the script for the end of its listener. With takeOver, its own `config.sh remove` will succeed at once.
func (s *Script) Release(root string, takeOver bool) {
	s.hook.release()
	if takeOver && !s.hook.takeOverRemoval() {
		s.Erase(root)
	}
	s.isReleased.Store(true)
	s.watch.Wake()
}

// Erase removes the script's registration files.
func (s *Script) Erase(root string) {
	if err := enrol.EraseSettings(root); err != nil {
		s.Log.Debugf("the agent's local settings could not be removed: %v", err)
	}
}

// RunOut is for when the listener has gone. It lets the script come to its own end, unless that would bring a new agent.
// removesAgent says that the removal is left to the script.
func (s *Script) RunOut(ctx context.Context, progress Progress, removesAgent bool) {
	if progress.AwaitsListener && !s.hasEnded() {
		s.awaitConfigure(ctx)
	} else if s.endsByItself(ctx, progress) {
		return
	}
	s.process.SignalGroup(syscall.SIGTERM)
	limit := pace.Scale(s.Settings.Hooks.Timeout)
	if removesAgent && (progress.AwaitsListener || enrol.IsConfigured(progress.Root)) {
		limit = removalTimeout
	}
	ending, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		// These may be in a group of their own, and a starting listener would swallow SIGINT and go on to take a job.
		survey := listener.TakeSurvey()
		for _, program := range append(survey.Listeners, survey.Configuring...) {
			program.Signal(syscall.SIGTERM)
		}
		if s.process.GroupIsEmpty() || !wait.Sleep(ending, searchInterval) {
			break
		}
	}
	if !s.hasEnded() {
		s.Log.Warnf("the script has not ended at SIGTERM; killing it")
	}
	s.process.Kill()
}

// awaitConfigure lets a running config.sh save its record, so that either the script or lastcall can remove that.
func (s *Script) awaitConfigure(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, s.Stops.ShareOfTimeLeft(configureTimeout, 2))
	defer cancel()
	for _, configure := range listener.TakeSurvey().Configuring {
		configure.Wait(ctx)
	}
}

func (s *Script) endsByItself(ctx context.Context, progress Progress) bool {
	wasRunning, began := !s.hasEnded(), time.Now()
	for !wait.For(ctx, s.process.Done(), searchInterval) {
		if survey := listener.TakeSurvey(); len(survey.Configuring)+len(survey.Listeners) > 0 {
			s.Log.Infof("the script is starting the agent again; sending it SIGTERM")
			return false
		}
		if limit, option := s.timeToEnd(progress); time.Since(began) > limit || ctx.Err() != nil {
			s.noteUnfinished(fmt.Sprintf("the script was still running %s after its listener, and got SIGTERM; set %s to what its closing steps need", time.Since(began).Round(time.Second), option))
			return false
		}
	}
	if status := s.process.Status(); status.Code() != 0 && (wasRunning || progress.EndsByChoice) {
		s.noteUnfinished(fmt.Sprintf("%s %s after its listener", s.Settings.Args[0], status))
	}
	return true
}

// timeToEnd is longer for a script that ends by its own choice, as nothing waits for that one.
func (s *Script) timeToEnd(progress Progress) (limit time.Duration, option string) {
	limit, option = s.Settings.Hooks.Timeout, "--hook-timeout"
	isUndisturbed := progress.EndsByChoice && s.Settings.Lifecycle.MaxJobs == 0 && !s.Stops.Schedule().Requested()
	if longer := s.Settings.Lifecycle.StartTimeout; isUndisturbed && longer > limit {
		limit, option = longer, "--start-timeout"
	}
	return s.Stops.ShareOfTimeLeft(pace.Scale(limit), 2), option // its trap must get a turn
}

func (s *Script) noteUnfinished(text string) {
	s.Log.Warnf("%s", text)
	s.Tracker.Note(outcome.ScriptUnfinished, text)
}

// Close removes the hook.
func (s *Script) Close() { s.hook.remove() }
