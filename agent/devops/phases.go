package devops

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/lastcall-init/lastcall/internal/azdo/drain"
	"github.com/lastcall-init/lastcall/internal/azdo/job"
	"github.com/lastcall-init/lastcall/internal/azdo/listener"
	"github.com/lastcall-init/lastcall/internal/base/exit"
	"github.com/lastcall-init/lastcall/internal/core/outcome"
	"github.com/lastcall-init/lastcall/internal/sys/proc"
)

// The methods here run in the workload's calls. They reach the loop's state only through do.

// runPhase returns when the phase has done its work, or when ctx ends. The loop stays in the phase.
func (l *loop) runPhase(ctx context.Context, phase drain.Phase) (isFinished bool) {
	finished := make(chan struct{})
	l.do(func() {
		if phase != l.phase {
			l.service.cancelCall()
		}
		l.phase, l.finished = phase, finished
	})
	select {
	case <-finished:
		return true
	case <-ctx.Done():
		return false
	}
}

// drain returns when the agent has no job and can get none, or when ctx ends.
func (l *loop) drain(ctx context.Context) {
	l.runPhase(ctx, drain.Draining)
	l.upkeep.checks.AwaitProgram(ctx)
}

// stopping is the agent at the moment when its stop begins.
type stopping struct {
	listeners []proc.Info
	// job is the running job, or nil.
	job *job.Running
	// timeout is how long an idle listener gets.
	timeout time.Duration
	// mayTakeJob says that a listener is starting, and that nothing has disabled its agent.
	mayTakeJob bool
	// canRemove says that lastcall has removed the agent, or is able to.
	canRemove bool
}

// willCancel reports whether the job's worker has a listener that heeds SIGINT.
func (s stopping) willCancel() bool {
	return slices.ContainsFunc(s.listeners, func(process proc.Info) bool {
		return process.Pid == s.job.Worker().Parent && !process.Ignores(syscall.SIGINT)
	})
}

// beginStop disables the agent where a job is cancelled with no drain before it, so that the service does not assign the next.
func (l *loop) beginStop(ctx context.Context) (stop stopping) {
	disabling, cancel := context.WithTimeout(ctx, drain.LastDisableTimeout)
	defer cancel()
	l.runPhase(disabling, drain.Stopping)
	l.do(func() {
		l.upkeep.stopCheck()
		l.look()
		l.watch.BeginStop()
		record, isInPool := l.findRecord(), l.state.Membership() == drain.InPool
		stop = stopping{job: l.jobs.running, timeout: listener.SessionTimeout, mayTakeJob: record == nil && !l.watch.WasHeard() && len(l.watch.Workers()) == 0}
		stop.canRemove = record != nil && !record.Permanent && (!isInPool || l.service.hasAnswered && !l.service.isFailing())
		if !isInPool || l.Tracker.Status().Stuck {
			stop.timeout = listener.RemovedTimeout
		}
		for _, instance := range l.listeners {
			stop.listeners = append(stop.listeners, instance.Info)
		}
	})
	return stop
}

// stopListeners returns when the listeners and their workers have gone.
func (l *loop) stopListeners(ctx context.Context, stop stopping) {
	var all sync.WaitGroup
	if stop.job != nil {
		authorIsTold := make(chan struct{})
		all.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, listener.CancelTimeout)
			defer cancel()
			stop.job.Cancel(ctx, stop.willCancel(), authorIsTold)
		})
		<-authorIsTold
	}
	for _, process := range stop.listeners {
		all.Go(func() { l.stopListener(ctx, process, stop) })
	}
	all.Wait()
	var workers []proc.Info
	l.do(func() {
		l.look()
		workers = l.watch.Workers()
	})
	for _, worker := range workers {
		listener.Kill(worker)
	}
}

// stopListener uses SIGINT, which cancels a job in good order, unless the listener would not heed that.
func (l *loop) stopListener(ctx context.Context, process proc.Info, stop stopping) {
	signal := syscall.SIGINT
	if process.Ignores(syscall.SIGINT) {
		signal = syscall.SIGTERM
		l.failSteps(ctx, listener.FindWorkers(process.Pid), stop.job)
	} else if stop.mayTakeJob {
		signal = syscall.SIGTERM // a starting listener can swallow SIGINT and go on to take a job
	}
	if !l.watch.Interrupt(ctx, process, signal, stop.timeout) {
		listener.Kill(process)
	}
}

// failSteps gets a job its result where the listener cannot be made to cancel it.
func (l *loop) failSteps(ctx context.Context, workers []proc.Info, followed *job.Running) {
	ctx, cancel := context.WithTimeout(ctx, listener.CancelTimeout)
	defer cancel()
	for _, worker := range workers {
		if followed != nil && followed.Worker().Pid == worker.Pid {
			worker.Wait(ctx) // its own Cancel ends its steps
		} else {
			job.FailSteps(ctx, worker, "the agent's container is being stopped, so this step was ended")
		}
		// Under continueOnError the job can still read as a success.
		l.Tracker.GiveUp(exit.Cancelled, outcome.JobCancelled, "the job's steps were ended, as its listener ignores SIGINT")
	}
}

// cleanUp accounts for the jobs, takes the agent out of the pool if the drain has not, and ends the loop.
// It reports whether the agent may still be in the pool.
func (l *loop) cleanUp(ctx context.Context) (isInPool bool) {
	ctx, cancel := context.WithTimeout(ctx, drain.RemovalTimeout)
	defer cancel()
	isFinished := l.runPhase(ctx, drain.Cleaning)
	l.do(func() {
		defer l.end()
		if l.service.cancelCall(); !isFinished {
			l.decide(true)
		}
		if !l.Tracker.Status().Busy {
			l.Tracker.FinishedDespiteCancel() // any job that was not has been reported as lost
		}
		isInPool = l.state.Membership() == drain.InPool
		if record := l.findRecord(); isInPool && record != nil && record.Permanent && l.state.Switch().IsOurs() {
			note := fmt.Sprintf("the agent %q may still be disabled; the next run enables it, or do so in the pool's settings", record.Name)
			l.Log.Warnf("%s", note)
			l.Tracker.Note(outcome.RegistrationLeft, note)
		}
	})
	return isInPool
}
