# lastcall's hook, which every bash below the image's script reads through BASH_ENV.
# It acts only in the agent's own scripts. lastcall sets four variables above this text.
lastcall_root=.
[[ $0 != */* ]] || lastcall_root=${0%/*}
if [[ -e $lastcall_root/bin/Agent.Listener && ${0##*/} =~ ^(run|run-docker|config)\.sh$ && $- != *[cs]* ]]; then
	lastcall_command=("$BASH" "-$-" "$0" "$@")
	[[ $(</proc/$$/comm) != "${0##*/}" ]] || lastcall_command=("$0" "$@") # so that the process keeps its name
	# A shell cannot take back the SIGINT that `&` has made it ignore, so the script starts afresh through lastcall.
	if [[ ${lastcall_restarted-} != "$$" && -x $lastcall_program ]]; then
		lastcall_restarted=$$ lastcall_traps=$(trap -p) exec "$lastcall_program" "$lastcall_verb" "${lastcall_command[@]}"
	fi
	eval "${lastcall_traps-}" # any other signal stays ignored
	unset lastcall_restarted lastcall_traps
	if [[ ${0##*/} == config.sh ]]; then
		for _ in {1..300}; do # up to 30 s for a drain to end
			[[ ${1-} == remove && -e $lastcall_folder/hold-removal || ${1-} != remove && -e $lastcall_folder/hold-registering && ! -e $lastcall_root/.agent ]] || break
			[[ $(<"$lastcall_folder/status") != running ]] || break
			sleep 0.1
		done
		[[ ! -e $lastcall_folder/taken-over ]] || rm -f "$lastcall_root"/.agent "$lastcall_root"/.credentials* # lastcall removes the agent
		[[ -e $lastcall_root/.agent || ${1-} =~ ^(remove|--help|--version)$ ]] || echo yes >"$lastcall_folder/registering"
	else
		trap - INT
		export VSTS_AGENT_INPUT_STARTUPTYPE=service # or an update starts a listener of its own, behind the script's back
		lastcall_exit() { # HOOK_FOLDER AGENT_FOLDER EXIT_CODE COMMAND...
			(exit "$3") && : # for the $? of the user's own trap
			eval "${lastcall_own_trap[2]-}"
			echo "$3" >"$1/status"
			if [[ $3 == [34] ]]; then # the listener has left for an update, which is waited for as run-docker.sh does
				sleep 5
				for _ in {1..15}; do [[ -x $2/bin/Agent.Listener ]] || sleep 1; done
				[[ ! -e $2/.agent ]] || BASH_ENV=$1/hook.bash exec "${@:4}"
			fi
			[[ ! -e $1/released ]] || exit 0 # the listener fails when lastcall removes its agent, and that is no failure of the script's
		}
		lastcall_context=("$lastcall_folder" "$lastcall_root")
		echo running >"$lastcall_folder/status"
	fi
	# Jobs get the user's own BASH_ENV, or none.
	if [[ $lastcall_own_bash_env ]]; then BASH_ENV=$lastcall_own_bash_env; else unset BASH_ENV; fi
fi

# The user's own file is read as bash would read it: with its name expanded, and not from PATH.
eval "lastcall_own=\"${lastcall_own_bash_env//\"/\\\"}\""
unset lastcall_root lastcall_program lastcall_verb lastcall_folder lastcall_own_bash_env
[[ $lastcall_own == */* || ! $lastcall_own ]] || lastcall_own=./$lastcall_own
if [[ -e $lastcall_own ]]; then . "$lastcall_own"; fi
unset lastcall_own
if [[ ${lastcall_context-} ]]; then # only now, so that a trap from that file does not replace it
	eval "lastcall_own_trap=($(trap -p EXIT))"
	trap 'lastcall_exit "${lastcall_context[@]}" $? "${lastcall_command[@]}"' EXIT
fi
