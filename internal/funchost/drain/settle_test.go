package drain

import (
	"slices"
	"testing"
	"time"

	"github.com/lastcall-init/lastcall/internal/core/outcome"
	"github.com/lastcall-init/lastcall/internal/core/workload"
	"github.com/lastcall-init/lastcall/internal/funchost/console"
	"github.com/lastcall-init/lastcall/internal/funchost/ledger"
	"github.com/lastcall-init/lastcall/internal/funchost/limits"
	"github.com/lastcall-init/lastcall/internal/funchost/triggers"
)

func hasNote(account Account, topic outcome.Topic) bool {
	return slices.ContainsFunc(account.Notes, func(note outcome.Note) bool { return note.Topic == topic })
}

// settleAfterLoss plays the records, lets the host idle for an hour, and settles a drain that began at the given age of the records.
func settleAfterLoss(records []console.Event, setup Setup, drainAfter time.Duration) (account Account, warnings int) {
	setup.Limits = limits.Default()
	book, state, facts := ledger.New(workload.NewTracker(), ledger.Settings{Limits: setup.Limits, FunctionTimeout: time.Second}), Initial(epoch), Facts{Setup: setup}
	book.Listed(epoch, only(declared("orders", triggers.Queue)), nil)
	for _, event := range append([]console.Event{
		{Kind: console.JobHostStarted}, {Kind: console.ReceiveSent, ID: "r", Queue: "q", Number: lockSeconds}, {Kind: console.Answered, ID: "r", Number: 200},
		{Kind: console.Polled, Function: "orders", ID: "r", Queue: "q", Number: 1}, {Kind: console.Started, Function: "orders", ID: "1", Queue: "q"},
	}, records...) {
		book.Record(event, epoch)
	}
	end := epoch.Add(time.Hour)
	for now := epoch; now.Before(end); now = now.Add(5 * time.Second) {
		book.Counted(ledger.Sample{AskedAt: now, ConsoleRead: true}, now)
		facts.Facts = book.Facts()
		var decision Decision
		state, decision = Decide(state, &facts, now)
		warnings += len(decision.Warnings)
	}
	facts.Host.StoppedAt = end
	return Settle(State{IsDrained: true, Began: epoch.Add(drainAfter)}, &facts, Exit{}, end), warnings
}

func TestALostMessageFailsAServiceOnlyIfItWasStillHiddenWhenTheStopBegan(t *testing.T) {
	succeeded, deleting := console.Event{Kind: console.Succeeded, Function: "orders", ID: "1"}, console.Event{Kind: console.DeleteSent, ID: "d", Queue: "q"}
	for loss, records := range map[string][]console.Event{
		"a refused delete":           {succeeded, deleting, {Kind: console.Answered, ID: "d", Number: 400}},
		"a delete with no answer":    {succeeded, deleting},
		"no delete":                  {succeeded},
		"an end hidden by a restart": {{Kind: console.JobHostStarted}, {Kind: console.JobHostStopped}},
	} {
		for stop, test := range map[string]struct {
			setup      Setup
			drainAfter time.Duration
			fails      bool
		}{
			"in the drain":           {Setup{}, -time.Minute, true},
			"just before the drain":  {Setup{}, 9 * time.Minute, true},
			"long before the drain":  {Setup{}, 11 * time.Minute, false},
			"under a job limit":      {Setup{JobLimit: 100}, 11 * time.Minute, true},
			"under an idle time-out": {Setup{IdleTimeout: 2 * time.Hour}, 11 * time.Minute, true},
		} {
			account, warnings := settleAfterLoss(records, test.setup, test.drainAfter)
			if (len(account.Losses) > 0) != test.fails || hasNote(account, outcome.SettlementUnproven) == test.fails || warnings == 0 {
				t.Errorf("%s, %s: got %+v after %d warnings", loss, stop, account, warnings)
			}
		}
	}
}

func TestWhatAHostThatWasStoppedMayHaveLost(t *testing.T) {
	signalled, withListener := epoch.Add(time.Minute), ledger.Functions{Listed: true, Jobs: 1}
	silent, killed := ledger.Counters{PortOpen: true, SilentSince: epoch}, Exit{Killed: true, Found: true}
	for name, test := range map[string]struct {
		facts   ledger.Facts
		end     Exit
		failure outcome.Reason
		fate    outcome.Fate
	}{
		"frozen with a listener":        {ledger.Facts{Counters: silent, Functions: withListener}, killed, outcome.HostStuck, outcome.MayBeAssigned},
		"frozen, serving HTTP alone":    {ledger.Facts{Counters: silent, Functions: ledger.Functions{Listed: true, HTTP: 1}}, killed, outcome.HostStuck, ""},
		"frozen before its port opened": {ledger.Facts{}, killed, outcome.HostStuck, outcome.MayBeAssigned},
		"slow to start, and to stop":    {ledger.Facts{Host: ledger.Host{ShuttingDown: true}}, killed, "", ""},
		"slow to start, and draining":   {ledger.Facts{Drain: ledger.Drain{BeganAt: signalled.Add(time.Millisecond)}}, killed, "", unproven},
		"only its script was killed":    {ledger.Facts{}, Exit{Killed: true}, "", ""},
		"a job failed in the shutdown":  {ledger.Facts{Work: ledger.Work{Cancelled: "orders"}}, Exit{}, "", outcome.Cancelled},
		"nothing shows a settlement":    {ledger.Facts{Messages: []*message{{Row: orders.Row, Stage: ledger.Ended, Needs: triggers.ListenerStop, Since: signalled}}}, Exit{}, "", unproven},
		"nor one of long ago":           {ledger.Facts{Messages: []*message{{Row: orders.Row, Stage: ledger.Ended, Needs: triggers.ListenerStop, Since: epoch}}}, Exit{}, "", ""},
	} {
		test.facts.Host.StoppedAt, test.facts.Functions.Strictest = signalled, orders.Row
		account := Settle(State{IsDrained: true}, &Facts{Facts: test.facts, Setup: Setup{Settings: ledger.Settings{Limits: limits.Default()}}}, test.end, signalled.Add(time.Second))
		if account.Failure.Reason != test.failure || firstFate(account) != test.fate {
			t.Errorf("%s: got %+v", name, account)
		}
	}
}

func TestAFatalErrorIsNotBlamedForWorkThatTheStopHadGivenUp(t *testing.T) {
	type verdict struct {
		failure outcome.Reason
		fate    outcome.Fate
	}
	for name, test := range map[string]struct {
		fatalComesFirst, isDrained, isBusy bool
		want                               verdict
	}{
		"after a cut-off":         {isBusy: true, want: verdict{"", outcome.Cancelled}},
		"before the cut-off":      {fatalComesFirst: true, isBusy: true, want: verdict{outcome.WorkloadCrashed, outcome.Abandoned}},
		"after a complete drain":  {isDrained: true, isBusy: true, want: verdict{outcome.WorkloadCrashed, outcome.Abandoned}},
		"with no loss to explain": {want: verdict{outcome.WorkloadCrashed, ""}},
	} {
		setup := Setup{Settings: ledger.Settings{Limits: limits.Default()}}
		book, fatal := ledger.New(workload.NewTracker(), setup.Settings), console.Event{Kind: console.Fatal, Cause: "a time-out"}
		if test.isBusy {
			book.Record(console.Event{Kind: console.Started, Function: "orders", ID: "1"}, epoch)
		}
		if test.fatalComesFirst {
			book.Record(fatal, epoch)
		}
		book.Stopping(epoch.Add(time.Second))
		book.Record(fatal, epoch.Add(2*time.Second))
		account := Settle(State{IsDrained: test.isDrained}, &Facts{Facts: book.Facts(), Setup: setup}, Exit{}, epoch.Add(3*time.Second))
		if got := (verdict{account.Failure.Reason, firstFate(account)}); got != test.want {
			t.Errorf("%s: got %+v", name, account)
		}
	}
}

func firstFate(account Account) outcome.Fate {
	if len(account.Losses) == 0 {
		return ""
	}
	return account.Losses[0].Fate
}
