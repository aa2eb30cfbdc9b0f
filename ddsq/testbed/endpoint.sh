# Shell functions that ddsq sends ahead of each command to an endpoint. They expect $workdir, $own and $token.
#
# $own is this endpoint's folder under $workdir, and the only place where ddsq writes or removes anything:
#   made-by-ddsq   proves that the folder is ours
#   owner          a link that names the run which may use this machine
#   cache/         what workloads build once
#   run/           the participants' files
#   run/.ddsq/     their scripts, and empty files whose names tell their sessions and exit statuses
# Links and empty files need no free disk block.

PATH=$PATH:/usr/sbin:/sbin
run=$own/run
cache=$own/cache

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi; }
value() { { read -r line <"$2" && echo "$1=$line"; } 2>/dev/null; return 0; }
# Silence is taken for a dead machine, and a test's own load can make each step slow.
sign_of_life() { echo >&2; }
seconds_up() { read -r up _ </proc/uptime && up=${up%.*}; }
free_space() { echo "free_kb=$(($(stat -f -c '%a * %S' "$own") / 1000))"; }

make_own_folder() {
  if [ ! -e "$own/made-by-ddsq" ]; then
    mkdir -p "$own" || return
    if ls -A "$own" | grep -qvx -e made-by-ddsq -e cache; then
      echo "$own holds files that ddsq did not make; move them or set \`workdir\`" >&2
      return 1
    fi
    true >"$own/made-by-ddsq" || return
  fi
  [ -d "$cache" ] || mkdir -p "$cache"
}

# A worker that has been replaced gets no further than this.
require_owner() { [ "$(readlink "$own/owner")" = "$1" ] || exit 97; }

become_owner() {
  require_owner "$1"
  ln -sfn "$token" "$own/owner"
}

# Arguments: the interface that the testbed file names, if any.
describe() {
  interface=$1
  if [ "$interface" = lo ]; then
    address=127.0.0.1
  elif [ -n "$interface" ]; then
    address=$(ip -o -4 addr show dev "$interface" | awk '{ sub("/.*", "", $4); print $4; exit }')
  else
    arrival=$(echo "$SSH_CONNECTION" | awk '{ sub("%.*", "", $3); print $3 }')
    interface=$(ip -o addr show to "$arrival" | awk '{ print $2; exit }')
    address=$(ip -o -4 addr show dev "$interface" | awk -v arrival="$arrival" '
      { sub("/.*", "", $4); if (!found || $4 == arrival) found = $4 } END { print found }')
  fi
  echo "interface=$interface"
  echo "address=$address"
  echo "ssh_port=${SSH_CONNECTION##* }"
  echo "kernel=$(uname -srm)"
  free_space
  value boot_id /proc/sys/kernel/random/boot_id
  value link_changes "/sys/class/net/$interface/carrier_changes"
  value link_mbps "/sys/class/net/$interface/speed"
  value governor /sys/devices/system/cpu/cpu0/cpufreq/scaling_governor
  # `read` takes a byte at a time, and these files yield only to a first read.
  awk '{ name = FILENAME; sub(".*/", "", name); print name "=" $0 }' /proc/sys/net/core/[rw]mem_* 2>/dev/null
  value temperature_millicelsius /sys/class/thermal/thermal_zone0/temp
  if command -v vcgencmd >/dev/null; then vcgencmd get_throttled 2>/dev/null | grep '^throttled='; fi
  return 0
}

# Arguments: session or watchdog, and a script. It starts detached, as the leader of a new session.
detach() {
  setsid sh "$2" </dev/null >/dev/null 2>&1 &
  true >"$run/.ddsq/$1.$!" || { kill $!; return 1; }
  sign_of_life
}

# Arguments: session ids. Prints `process:session` for each live process in them, and for its descendants.
members() {
  sign_of_life
  cat /proc/[0-9]*/stat 2>/dev/null | awk -v wanted=" $* " '
    { process = $1; sub(/.*\) /, "") }
    $1 != "Z" { parent[process] = $2; session[process] = $4 }
    END {
      for (process in parent)
        for (up = process; up in parent && up != parent[up]; up = parent[up])
          if (index(wanted, " " session[up] " ")) { print process ":" session[process]; break }
    }'
}

# Arguments: session ids. Sets $sessions to those that are the run's.
# After a reboot an id may be a stranger's, so it is trusted only if a member works in the run's folder.
trust() {
  sessions=
  [ $# -gt 0 ] || return 0
  for member in $(members "$@"); do
    if [ "/proc/${member%:*}/cwd" -ef "$run" ]; then sessions="$sessions ${member#*:}"; fi
  done
}

# Sets $alive to the processes of $sessions. A session that one of them began is added, since its parent may end.
find_alive() {
  alive=
  [ -n "$sessions" ] || return 0
  for member in $(members $sessions); do
    alive="$alive ${member%:*}"
    case "$sessions " in *" ${member#*:} "*) ;; *) sessions="$sessions ${member#*:}" ;; esac
  done
}

# Arguments: session, watchdog or both. Sets $sessions.
find_sessions() {
  recorded=
  for kind; do
    for file in "$run/.ddsq/$kind".*; do
      if [ -e "$file" ]; then recorded="$recorded ${file##*.}"; fi
    done
  done
  trust $recorded
}

is_running() { find_sessions session && [ -n "$sessions" ]; }

kill_sessions() {
  tries=0
  while find_alive && [ -n "$alive" ]; do
    [ $((tries += 1)) -lt 100 ] || { echo process $alive survives being killed >&2; return 1; }
    kill -s KILL $alive 2>/dev/null
    [ $tries = 1 ] || sleep 0.02
  done
  return 0
}

# Gives the participants 2 to 3 s to write their results. The leader of each only waits to be killed.
ask_to_end() {
  find_sessions session
  asked_at=
  while seconds_up && [ "$up" -le $((${asked_at:-$up} + 2)) ]; do
    find_alive
    working=
    for process in $alive; do
      case "$recorded " in *" $process "*) ;; *) working="$working $process" ;; esac
    done
    [ -n "$working" ] || break
    [ -n "$asked_at" ] || { kill -s TERM $working 2>/dev/null; seconds_up; asked_at=$up; }
    sleep 0.03
  done
  kill_sessions  # now, while those whose parents have just ended are still known
}

stop() { find_sessions session watchdog && kill_sessions && rm -f "$run"/.ddsq/session.* "$run"/.ddsq/watchdog.*; }

clear_run() { stop && unshape && rm -rf "$run"; }

# The first release ran its tests in $workdir/run. One that it left running is ended; its files stay.
stop_released_run() (
  [ -L "$workdir/owner" ] && [ -f "$workdir/run/launch.sh" ] && [ -f "$workdir/run/group" ] || exit 0
  own=$workdir run=$workdir/run
  trust "$(cat "$run/group")"
  [ -z "$sessions" ] || { kill_sessions && unshape; }
)

# Arguments: if the start of the measurement is still awaited, its pattern and the files to seek it in.
progress() {
  value boot_id /proc/sys/kernel/random/boot_id
  free_space
  cd "$run/.ddsq" || return
  for file in exit.*; do
    if [ -e "$file" ]; then echo "$file"; fi
  done
  if [ $# -gt 1 ] && (cd .. && grep -qsE -e "$@"); then echo started=yes; fi
}

# Arguments: a size in blocks of 512 bytes. Names each file that has reached it, and keeps only its start.
cut_oversized() {
  cd "$run" && find . -maxdepth 1 -type f -size "+$(($1 - 1))" -print -exec truncate -s 1000000 {} \;
}

# Arguments: the participants.
collect() {
  cd "$run" || return
  names=$*
  set --
  for name in $names; do
    for file in "$name".*; do
      if [ -f "$file" ]; then set -- "$@" "$file"; fi
    done
  done
  tar -chf - -- "$@" | gzip -1
}
