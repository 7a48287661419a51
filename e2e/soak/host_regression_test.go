package soak_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/lastcall-init/lastcall/internal/sim/host"
)

func oneMessage(config host.Config, work time.Duration) hostPlan {
	config.Speed = hostSpeed
	return hostPlan{Config: config, Messages: []plannedMessage{{Message: host.Message{ID: "1", Work: work}}}}
}

func inBackground(plan hostPlan) hostPlan {
	plan.Background = true
	return plan
}

func timingOut(plan hostPlan, after time.Duration) hostPlan {
	plan.FunctionTimeout = after
	return plan
}

// hostRegressions are scenarios that lastcall once failed. They are written out,
// as a seed means something else after any change to the generator.
func hostRegressions() map[string]scenario {
	early := func(deletes host.StorageFault) host.Config {
		return host.Config{Faults: host.Faults{EarlyBarrier: true, Deletes: deletes}}
	}
	return map[string]scenario{
		"the cut-off comes during a settlement that no drain covers": {
			Workload: functions, Grace: 6 * time.Second, Stop: moment{After: started, Delay: 500 * ms}, Fault: oldExtension,
			Host: oneMessage(host.Config{Bundle: "4.20.0", SettleDelay: endless}, 2500*ms),
		},
		"SIGQUIT comes during a settlement on a host with no barrier": {
			Workload: functions, Stop: moment{After: started, Delay: 500 * ms}, Cancel: 500 * ms, Fault: noBarrier,
			Host: oneMessage(host.Config{SettleDelay: endless, Faults: host.Faults{NoBarrier: true}}, 0),
		},
		"SIGQUIT comes during a settlement while the counters hang": {
			Workload: functions, Stop: moment{After: started, Delay: 300 * ms}, Cancel: time.Second, Fault: hang,
			Host: oneMessage(host.Config{SettleDelay: endless, Faults: host.Faults{BadCounters: "hang"}}, 500*ms),
		},
		"a stop comes just before a failed host's second start": {
			Workload: functions, Stop: moment{Delay: 50 * ms}, Fault: failedStart,
			Host: oneMessage(host.Config{StartDelay: 30 * ms, Faults: host.Faults{FailStarts: 1}}, 500*ms),
		},
		"the barrier opens early, and the delete is slow": {
			Workload: functions, NoSignal: true, MaxJobs: 1, Fault: slowDelete,
			Host: oneMessage(early(host.StorageFault{Delay: 7 * time.Second}), time.Second),
		},
		"the barrier opens early, and storage refuses the delete": {
			Workload: functions, NoSignal: true, MaxJobs: 1, Fault: failingDelete,
			Host: oneMessage(early(host.StorageFault{Status: http.StatusInternalServerError}), time.Second),
		},
		"the counters hang when the drain is due": {
			Workload: functions, Stop: moment{After: started, Delay: 500 * ms}, Fault: hang,
			Host: oneMessage(host.Config{Faults: host.Faults{BadCounters: "hang"}}, time.Second),
		},
		"the host freezes before its console shows a message": {
			Workload: functions, Grace: 6 * time.Second, Stop: moment{After: started, Delay: time.Second},
			Fault: frozenHost, FaultAt: moment{After: started},
			Host: oneMessage(host.Config{LogLag: time.Second}, endless),
		},
		"the host freezes with a message before its port opens or its console shows anything": {
			Workload: functions, Grace: 6 * time.Second, Stop: moment{After: started, Delay: time.Second},
			Fault: frozenHost, FaultAt: moment{After: started},
			Host: oneMessage(host.Config{LogLag: endless, PortDelay: endless}, endless),
		},
		"the shutdown ends a custom handler, which fails its invocation": {
			Workload: functions, Stop: moment{After: started, Delay: 500 * ms}, Cancel: 500 * ms,
			Host: oneMessage(host.Config{Runtime: host.Custom, SettleDelay: ms, LogLag: 100 * ms}, endless),
		},
		"an in-process time-out is fatal in the shutdown that SIGQUIT began": {
			Workload: functions, Stop: moment{After: started, Delay: 400 * ms}, Cancel: 200 * ms, Fault: timedOut,
			Host: timingOut(oneMessage(host.Config{Runtime: host.InProcess, SettleDelay: endless}, endless), time.Second),
		},
		"a host that was started with & is killed while its counters hang": {
			Workload: functions, Grace: 6 * time.Second, Stop: moment{After: started, Delay: 500 * ms}, Fault: hang,
			Host: inBackground(oneMessage(host.Config{Faults: host.Faults{BadCounters: "hang"}}, endless)),
		},
		"the drain cuts off a receive": {
			Workload: functions, Stop: moment{After: listening, Delay: time.Second}, Fault: slowReceive,
			Host: oneMessage(host.Config{Faults: host.Faults{Receives: host.StorageFault{Delay: endless}}}, 0),
		},
	}
}

func TestHostRegressions(t *testing.T) { playRegressions(t, hostRegressions()) }
