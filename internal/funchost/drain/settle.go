package drain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/lastcall-init/lastcall/internal/base/exit"
	"github.com/lastcall-init/lastcall/internal/core/outcome"
	"github.com/lastcall-init/lastcall/internal/funchost/ledger"
	"github.com/lastcall-init/lastcall/internal/funchost/limits"
	"github.com/lastcall-init/lastcall/internal/funchost/triggers"
)

const (
	intakeAfterRestart = "the job host restarted during the drain, as it does when its files change, and the new one took more messages"
	// unproven is the fate of a message whose settlement nothing has shown.
	unproven outcome.Fate = "may run again"
)

// Exit is how the host's process ended.
type Exit struct {
	// Status reads as in "exited with code 0".
	Status string
	// Killed says that the host did not obey its signals, and had to be killed.
	Killed bool
	// IsMerelyDeaf says that the host still answered, and could not hear SIGINT. Its kill is then no sign that it froze.
	IsMerelyDeaf bool
	// Found says that the host's own process was seen, and not only its start script.
	Found bool
}

// Account is what became of the work.
type Account struct {
	// Failure has a Reason if the host ended by its own fault.
	Failure outcome.Ending
	Losses  []outcome.Loss
	Notes   []outcome.Note
	// Finished says that all work is known to have run to its end and to have been settled.
	Finished bool
}

// Settle says what became of the work. It is called once the host has exited and its console has been read to the end.
func Settle(state State, facts *Facts, end Exit, now time.Time) Account {
	d := decider{Facts: new(*facts), State: state, limit: &facts.Setup.Limits, now: now}
	d.Began = cmp.Or(d.Began, d.Host.StoppedAt, now)
	if d.Stop.First.At.After(d.Host.StoppedAt) { // a signal that came after the stop gave no call more time
		d.Stop.DelayEnds = time.Time{}
	}
	if d.Host.FailedInShutdown && !d.IsDrained && len(d.losses(end)) > 0 {
		d.Host.Fatal = "" // the stop had already given that work up, so the error is not why it was lost
	}
	account := Account{Failure: d.failure(end), Losses: d.losses(end)}
	account.Notes = d.notes(account.Losses)
	mayHaveUnloggedWork := (!d.Counters.UnloggedSince.IsZero() || !d.ConsoleTrusted()) && !d.StorageShowsAll()
	account.Finished = len(account.Losses) == 0 && (d.IsDrained || !mayHaveUnloggedWork)
	return account
}

// failure returns the ending for a host that crashed or froze. It ignores the host's exit code, which is 0 after a fatal error too.
func (d *decider) failure(end Exit) outcome.Ending {
	ending := outcome.Ending{Code: exit.Crashed, Reason: outcome.WorkloadCrashed}
	switch {
	case d.Host.Fatal != "":
		ending.Text = d.fatalText()
	case d.Host.StoppedAt.IsZero():
		ending.Text = fmt.Sprintf("the Functions host %s without being asked: %s", end.Status, cmp.Or(d.Host.Abort, "its console log should say why"))
	case d.wasFrozen(end) && d.Counters.PortOpen:
		ending.Reason, ending.Text = outcome.HostStuck, stoppedAnswering
	case d.wasFrozen(end):
		ending.Reason, ending.Text = outcome.HostStuck, "the Functions host never opened "+d.Setup.Address+", and had to be killed"
	default:
		return outcome.Ending{}
	}
	return ending
}

// wasFrozen reports a host that neither answered nor obeyed its signals. Such a host cannot write its last records.
func (d *decider) wasFrozen(end Exit) bool {
	questionWasOpen := d.Counters.AskedAt.Before(d.asked.counters) && d.Host.StoppedAt.Sub(d.asked.counters) >= limits.FastPoll
	// After a complete drain, an unanswered request means nothing if storage showed every message, or if the counters had failed all along.
	isHarmless := d.IsDrained && (d.StorageShowsAll() || d.Counters.Err != nil)
	neverAnswered := !d.Counters.PortOpen && end.Found
	mayHaveBeenSilent := neverAnswered || (questionWasOpen && !isHarmless)
	wasSilent := !d.Counters.SilentSince.IsZero() || (end.Killed && mayHaveBeenSilent)
	// Nobody has asked a host for a drain whose port never answered, so its drain is its answer to the signal.
	obeyed := d.Host.ShuttingDown || !d.Counters.PortOpen && d.Drain.BeganAt.After(d.Host.StoppedAt)
	return wasSilent && !obeyed && !end.IsMerelyDeaf
}

func (d *decider) losses(end Exit) (losses []outcome.Loss) {
	lose := func(loss outcome.Loss) {
		if loss.Fate != "" && d.ranOutOfTimeForWantOfAGap() {
			loss.Fate, loss.TimeWouldNotHelp = outcome.Abandoned, true
			loss.Why = "new work left no gap before the cut-off, and " + d.Functions.Strictest.Name + " delivers nothing again; pause the producer before a stop"
		}
		if loss.Fate != "" && !slices.ContainsFunc(losses, func(other outcome.Loss) bool { return other.Job == loss.Job && other.Fate == loss.Fate }) {
			losses = append(losses, loss)
		}
	}
	if d.Work.Cancelled != "" {
		lose(d.interrupted(d.Work.Cancelled, end))
	}
	for _, m := range d.Messages {
		switch {
		case m.IsRunningJob(), d.isCallToFinish(m):
			lose(d.interrupted(m.Function, end))
		case m.IsStranded():
			lose(outcome.Loss{Job: m.Function, Fate: outcome.Abandoned, Why: m.Why})
		case m.IsUnsettled():
			lose(d.unsettled(m))
		}
	}
	if d.Lost.Count > 0 && d.countsAgainstRun(d.Lost.ReturnsAt) {
		lose(outcome.Loss{Job: d.Lost.Function, Fate: outcome.Unsettled, Why: d.Lost.Why})
	}
	switch {
	case len(losses) > 0 || d.Host.StoppedAt.IsZero():
	case d.wasFrozen(end) && d.mayHaveListeners():
		lose(outcome.Loss{Fate: outcome.MayBeAssigned, Why: "a frozen host can hold messages that its console has not shown"})
	case d.listenerMayHoldMessage():
		lose(outcome.Loss{Fate: unproven, Why: "the host never reported that its listeners had stopped"})
	case d.replacedJobHostMayHoldMessage() && d.countsAgainstRun(d.Host.LastStart.Add(d.limit.Lock)):
		lose(outcome.Loss{Fate: unproven, Why: "a replaced job host never reported its stop"})
	}
	return losses
}

// interrupted is the loss of an invocation that the end of the host came upon.
func (d *decider) interrupted(function string, end Exit) outcome.Loss {
	loss := outcome.Loss{Job: function, Fate: outcome.Cancelled}
	switch {
	case d.Host.StoppedAt.IsZero() || d.Host.Fatal != "":
		loss.Fate, loss.Why = outcome.Abandoned, "the host ended first"
	case d.wasFrozen(end):
		loss.Fate, loss.Why = outcome.Abandoned, "the host had stopped answering"
	case d.killedForWantOfAGap():
		loss.Why = "new work left no gap, so the host was killed and the broker delivers the message again (" + d.Functions.Strictest.TitleAndHarm() + ")"
	}
	return loss
}

func (d *decider) killedForWantOfAGap() bool {
	return d.IsDrained && d.Phase == AwaitingGap && d.Functions.Strictest.Backlog == triggers.Kill
}

func (d *decider) ranOutOfTimeForWantOfAGap() bool {
	tookWorkInTheStop := d.Work.LastJobStart.After(d.Began)
	return d.Phase == AwaitingGap && !d.Host.StoppedAt.IsZero() && tookWorkInTheStop && d.Functions.Strictest.Backlog == triggers.KeepWaiting
}

// unsettled is the loss of a message that was not running when the host ended. It has no Fate if the message counts as settled.
func (d *decider) unsettled(m *message) outcome.Loss {
	loss := outcome.Loss{Job: m.Function, Fate: outcome.Unsettled}
	hadItsQuiet := m.Needs == triggers.Quiet && cmp.Or(d.Host.StoppedAt, d.now).Sub(m.Since) >= limits.Quiet
	switch {
	case hadItsQuiet, d.wasSettledLongBefore(m):
		return outcome.Loss{}
	case d.killedForWantOfAGap() && m.Row.Backlog == triggers.Kill:
		return d.interrupted(m.Function, Exit{})
	case m.Why != "":
		loss.Why = "storage did not accept its delete or release: " + m.Why
	case m.Stage == ledger.Settling:
		loss.Why = "storage had not answered its delete or release when the host ended"
	case m.Row.Harm != "" && m.Needs != triggers.ListenerStop && !d.Drain.BeganAt.IsZero():
		loss.Why = m.Row.TitleAndHarm()
	case m.Needs == triggers.StorageAnswer:
		loss.Why = "the host never asked storage to delete or release it"
	default:
		loss.Fate, loss.Why = unproven, "nothing had shown its settlement when the host ended"
	}
	return loss
}

// countsAgainstRun reports whether a lost message that returned to its queue at that time fails the run.
//
// A run that leaves by itself is a batch job, whose exit code sums up all its work. A service's exit code
// judges its stop. A message that was back in its queue before the stop began has had its warning,
// and failing a rollout for it days later would point the operator at the wrong event.
func (d *decider) countsAgainstRun(returnedAt time.Time) bool {
	return d.Setup.leavesByItself() || returnedAt.After(d.Began)
}

func (d *decider) notes(losses []outcome.Loss) (notes []outcome.Note) {
	note := func(topic outcome.Topic, text string) { notes = append(notes, outcome.Note{Topic: topic, Text: text}) }
	switch {
	case slices.ContainsFunc(losses, func(loss outcome.Loss) bool { return loss.Fate == unproven }):
		note(outcome.SettlementUnproven, "a settlement is unproven")
	case d.Lost.Count > 0 && !d.countsAgainstRun(d.Lost.ReturnsAt):
		note(outcome.SettlementUnproven, fmt.Sprintf("%d message(s) were left unsettled long before the stop, as earlier warnings say", d.Lost.Count))
	case d.replacedJobHostMayHoldMessage():
		note(outcome.SettlementUnproven, "a replaced job host never reported its stop, so the settlement of any message that it took is unproven")
	}
	if d.Storage.Receiving || d.Storage.HiddenUntil.After(d.Began) {
		note(outcome.ReceiveCutOff, "a receive from "+cmp.Or(d.Storage.CutOff, "a storage queue")+
			" was cut off, so any messages that it took stay hidden for up to 10 minutes before they run")
	}
	if d.tookWorkAfterRestart() {
		note(outcome.IntakeAfterRestart, intakeAfterRestart)
	}
	return notes
}

func (d *decider) tookWorkAfterRestart() bool {
	restartedInDrain := !d.firstSent.IsZero() && d.Host.Starts > 1 && d.Host.LastStart.After(d.firstSent)
	return restartedInDrain && d.Work.LastJobStart.After(d.Host.LastStart)
}
