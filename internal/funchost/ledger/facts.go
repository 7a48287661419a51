package ledger

import (
	"time"

	"github.com/lastcall-init/lastcall/internal/funchost/admin"
	"github.com/lastcall-init/lastcall/internal/funchost/triggers"
)

// Facts is what the ledger knows at one moment. A time is zero until its event has been seen.
type Facts struct {
	// Messages are those that are not known to be settled, oldest first.
	Messages  []*Message
	Lost      Lost
	Work      Work
	Storage   Storage
	Console   Console
	Counters  Counters
	Host      Host
	Drain     Drain
	Functions Functions
	Workers   Workers
}

// Lost sums up the messages that have left the ledger unsettled. All but Count is about the latest.
type Lost struct {
	Count         int
	Function, Why string
	// ReturnsAt is when its broker delivers it again, at the latest.
	ReturnsAt time.Time
}

// Work sums up the invocations.
type Work struct {
	JobsStarted int
	// LastJob is the latest activity of a job or its message, from any source.
	LastJob, LastJobStart, LastCall time.Time
	// LastGapJob leaves out the activity that is known to be of a trigger which needs no gap.
	LastGapJob time.Time
	// Cancelled names a job that failed after lastcall had begun to stop the host.
	Cancelled string
}

// Storage is about the receives from storage queues.
type Storage struct {
	// Shown says that the SDK's records appear on the console, and PollsShown that the queue listener's records do.
	Shown, PollsShown bool
	// Receiving says that a receive is open, or that the listener has not yet logged what it found.
	Receiving   bool
	LastReceive time.Time
	// CutOff names the queue of the latest receive that was cancelled. What that took stays hidden until HiddenUntil.
	CutOff      string
	HiddenUntil time.Time
}

// Console says how far the records can be relied on.
type Console struct {
	LastRecord time.Time
	// ReadUpTo is a time before which every record has been read. A record that is due later than this may simply be unread.
	ReadUpTo         time.Time
	ShowsInvocations bool
	// Fault says why the records of invocations cannot be relied on, if they cannot.
	Fault string
}

// Counters is the latest answer about the running invocations.
type Counters struct {
	AskedAt time.Time
	Err     error
	// UnloggedSince is set while the counters show more invocations than the console does.
	UnloggedSince time.Time
	// PortOpen says that the host has answered at least once. SilentSince is set while the host does not answer, and
	// RefusedSince while it refuses admin rights.
	PortOpen                  bool
	SilentSince, RefusedSince time.Time
}

// State is what the host is doing.
type State uint8

// The states.
const (
	StateStarting State = iota // or restarting
	StateRunning
	StateFailing // the start has failed, and the host will try again
	StateUnknown // the host answers, but does not give its state
)

// Host is the life cycle of the host and its job hosts.
type Host struct {
	State State
	// Why explains any state but StateRunning, in the host's own words.
	Why string
	// AskedAt is when the state was last asked for. Since is when the host last became Running, or ceased to be.
	AskedAt, Since time.Time
	HasRun         bool
	Bundle         admin.Bundle
	// Starts counts the records of a job host's start, and Stops the replaced job hosts that have logged their stop.
	Starts, Stops int
	// RestartsAt is the latest record that announces a restart, and Replaced the latest sign that a job host was replaced.
	LastStart, RestartsAt, Replaced time.Time

	// Fatal quotes the error for which the host shuts down, and Abort an exception that ended a .NET process.
	Fatal, Abort string
	// FailedInShutdown says that Fatal first showed after StoppedAt.
	FailedInShutdown bool
	// StoppedAt is when lastcall began to stop the host. ShuttingDown says that the host has logged that it obeys.
	StoppedAt    time.Time
	ShuttingDown bool
}

// Drain is the drain of the present job host, whoever asked for it.
type Drain struct {
	// SentAt is lastcall's latest call. IsOpen says that it has had no answer yet, and Err why it failed.
	SentAt time.Time
	IsOpen bool
	Err    error
	// BeganAt is when the host began to drain, and EndedAt when it reported that its listeners have stopped.
	BeganAt, EndedAt time.Time
	// IsLogged says that the console has shown the drain's start, and so will show its end.
	IsLogged bool
}

// Functions describes the enabled functions.
type Functions struct {
	// AskedAt is when the host was last asked for its functions, and ExaminedAt the same once their errors have come too.
	// Listed says that the host has answered at least once.
	AskedAt, ExaminedAt time.Time
	Listed              bool
	// Jobs counts the functions whose invocations are jobs, and HTTP the HTTP functions.
	Jobs, HTTP int
	// OnlyQueues says that every job has a storage queue trigger.
	OnlyQueues bool
	// Strictest is the row, among those of the jobs, that asks the most of a stop. It is never nil.
	Strictest *triggers.Row

	// BrokenJobs and BrokenHTTP count the functions that cannot run. Broken quotes the host's error for the first of them.
	BrokenJobs, BrokenHTTP int
	Broken                 string
	// Failing describes the longest run of failed receives, and FailingFor is its length.
	Failing    string
	FailingFor time.Duration
	// ArePolled says that some function polls a storage queue. Each such queue has been seen empty at EmptyAt or later.
	ArePolled bool
	EmptyAt   time.Time
	// MayMissMessages says that a receive has failed of late, for a trigger that logs no successful one.
	MayMissMessages bool
}

// Workers describes the language workers or the custom handler.
type Workers struct {
	// MissingSince is set while the host has no worker, and no record explains that.
	MissingSince time.Time
	// Gone says that the host has had no worker for longer than it takes to replace one.
	Gone bool
	// Failure quotes the host's error for a worker that could not be started.
	Failure string
}

// ConsoleTrusted reports whether every invocation can be expected to show on the console.
func (f *Facts) ConsoleTrusted() bool {
	return f.Console.Fault == "" && (f.Console.ShowsInvocations || f.Host.Starts > 0)
}

// StorageShowsAll reports whether the records show every job's message, from its receive to its settlement.
func (f *Facts) StorageShowsAll() bool {
	return f.Storage.Shown && f.Storage.PollsShown && f.Functions.Listed && f.Functions.OnlyQueues
}

// ReplacedJobHostMayRun reports a job host that was replaced and has not logged its stop.
func (f *Facts) ReplacedJobHostMayRun() bool { return f.Host.Starts-1 > f.Host.Stops }

// Oldest returns the oldest message for which the condition holds, or nil.
func (f *Facts) Oldest(holds func(*Message) bool) *Message { return first(f.Messages, holds) }

// Has reports whether the condition holds for any message.
func (f *Facts) Has(holds func(*Message) bool) bool { return f.Oldest(holds) != nil }
