package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/lastcall-init/lastcall/internal/funchost/admin"
	"github.com/lastcall-init/lastcall/internal/funchost/console"
)

// maxQuoted is how much of the host's own words is kept.
const maxQuoted = 1000

func quote(texts ...string) string { return fmt.Sprintf("%.*s", maxQuoted, strings.Join(texts, " ")) }

func (l *Ledger) recordLifeCycle(event console.Event, now time.Time) {
	host := &l.facts.Host
	switch event.Kind {
	case console.Unrecognised:
		l.distrustConsole("the host logs invocations in words that lastcall does not know")
	case console.JobHostStarted:
		l.recordStart(now)
	case console.JobHostStopped:
		l.recordStop(now)
	case console.Restarting:
		l.recordRestart(now)
	case console.TimedOut:
		l.workers.announcedAt, l.timedOutAt = now, now
	case console.WorkerCrashed:
		l.workers.announcedAt = now
	case console.WorkerFailed:
		l.facts.Workers.Failure = event.Cause
	case console.ListenerFailed, console.ListenerRecovered:
		l.recordListener(event)
	case console.DrainBegan:
		l.openDrains++
		l.beginDrain(now)
		// The record's time replaces that of the call's answer, so that it can be compared with those of other records.
		l.facts.Drain.IsLogged, l.facts.Drain.BeganAt, l.facts.Drain.EndedAt = true, now, time.Time{}
	case console.ListenersStopped:
		// A replaced job host's drain can end after that of the present job host has begun.
		if l.openDrains = max(0, l.openDrains-1); l.openDrains == 0 && l.facts.Drain.IsLogged {
			l.endDrain(now)
		}
	case console.Fatal:
		if host.Fatal == "" {
			host.FailedInShutdown = !host.StoppedAt.IsZero()
		}
		host.Fatal = event.Cause
	case console.Aborted:
		host.Abort = event.Cause
	case console.Stopping:
		host.ShuttingDown = !host.StoppedAt.IsZero()
	}
}

func (l *Ledger) recordStart(now time.Time) {
	host := &l.facts.Host
	if host.Starts > 0 {
		l.replaceJobHost(now, now)
		l.orphanReceives()
		l.oldStoppedAt = time.Time{}
	}
	// A job host logs its listeners' errors before it logs its start, so only errors from before the previous start are cleared.
	for _, f := range l.functions {
		if f.listenerFailedAtStart < host.Starts {
			f.listenerError = ""
		}
	}
	host.Starts, host.LastStart = host.Starts+1, now
}

// recordStop handles a record that does not say which job host has stopped. In a shutdown, one such record is the present job host's.
func (l *Ledger) recordStop(now time.Time) {
	host := &l.facts.Host
	if !host.StoppedAt.IsZero() && !l.lastStopLogged {
		l.lastStopLogged = true
		return
	}
	if host.Stops = min(host.Stops+1, host.Starts); !l.facts.ReplacedJobHostMayRun() {
		l.oldStoppedAt = now
		l.each((*Message).HasEnded, l.applyDrain)
	}
}

// replaceJobHost handles a restart. Each message that the host had by the time then becomes an orphan, and the drain starts over.
func (l *Ledger) replaceJobHost(then, now time.Time) {
	for _, m := range l.facts.Messages {
		m.isOrphan, m.oldDrainAt = m.isOrphan || !m.Began.After(then), cmp.Or(m.oldDrainAt, l.facts.Drain.BeganAt)
	}
	host := &l.facts.Host
	if host.Replaced = now; host.State == StateRunning {
		host.State, host.Why, host.Since = StateStarting, "the host is restarting", now
	}
	l.facts.Drain = Drain{}
	l.workers.noneSince, l.facts.Workers.MissingSince, l.facts.Workers.Gone = time.Time{}, time.Time{}, false
}

// Stated takes in the answer to a request for the host's state.
func (l *Ledger) Stated(askedAt time.Time, status admin.Status, err error, now time.Time) {
	host := &l.facts.Host
	l.facts.Counters.PortOpen = l.facts.Counters.PortOpen || !errors.Is(err, admin.ErrSilent)
	switch host.AskedAt = askedAt; {
	case l.closed, askedAt.Before(host.Replaced):
	case errors.Is(err, admin.ErrSilent) && host.State == StateRunning: // Counted keeps track of a silent host
	case errors.Is(err, admin.ErrSilent), errors.Is(err, admin.ErrNoJobHost):
		l.setState(StateStarting, err.Error(), askedAt, now)
	case err != nil && host.Starts == 0:
		l.setState(StateUnknown, err.Error(), askedAt, now)
	case err != nil: // the admin API gives no state, but the console has shown the start
		l.setState(StateRunning, "", askedAt, now)
	case status.State == admin.StateRunning:
		host.Bundle = status.ExtensionBundle
		l.setState(StateRunning, "", askedAt, now)
	case status.State == admin.StateError:
		l.setState(StateFailing, "the host is in the state Error: "+quote(status.Errors...), askedAt, now)
		for _, f := range l.functions {
			f.listenerError = "" // the next job host starts its own listeners
		}
	default:
		l.setState(StateStarting, "the host is in the state "+quote(status.State), askedAt, now)
	}
}

func (l *Ledger) setState(state State, why string, askedAt, now time.Time) {
	host := &l.facts.Host
	switch {
	case host.State == StateRunning && state != StateRunning:
		l.replaceJobHost(askedAt, now)
	case host.State != StateRunning && state == StateRunning:
		host.Since, host.HasRun = now, true
	case host.State == StateFailing && why == admin.ErrNoJobHost.Error():
		return // keep the cause of the failed start, which says more than the counters' 503
	}
	host.State, host.Why = state, why
}

// Stopping notes that lastcall begins to stop the host, its workers included.
func (l *Ledger) Stopping(now time.Time) {
	l.facts.Host.StoppedAt = cmp.Or(l.facts.Host.StoppedAt, now)
}

// DrainSent notes a drain call. A call to a host that has begun to drain is the barrier.
func (l *Ledger) DrainSent(now time.Time) {
	l.facts.Drain.SentAt, l.facts.Drain.IsOpen = now, true
}

// DrainAnswered takes in the answer to the call that was sent at sentAt.
func (l *Ledger) DrainAnswered(sentAt time.Time, err error, now time.Time) {
	drain := &l.facts.Drain
	if !drain.SentAt.Equal(sentAt) {
		return
	}
	wasBarrier := !drain.BeganAt.IsZero() && drain.BeganAt.Before(sentAt)
	switch drain.IsOpen, drain.Err = false, err; {
	case errors.Is(err, admin.ErrNoJobHost):
		l.replaceJobHost(sentAt, now)
	case err != nil:
	case !wasBarrier:
		l.beginDrain(now)
	case !drain.IsLogged:
		l.endDrain(now)
	}
}

func (l *Ledger) beginDrain(now time.Time) {
	if l.facts.Drain.BeganAt.IsZero() {
		l.facts.Drain.BeganAt = now
		l.each((*Message).HasEnded, l.applyDrain)
	}
}

func (l *Ledger) endDrain(now time.Time) {
	l.facts.Drain.EndedAt = now
	l.each((*Message).HasEnded, l.applyDrain)
}
