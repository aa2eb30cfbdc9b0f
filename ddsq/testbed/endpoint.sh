# Shell functions that ddsq sends ahead of each command to an endpoint. They expect $workdir and $token.
# $workdir holds `owner` (a link that names the run which may use this machine), `shaped` (a link that names a
# shaped interface) and `run/`. Links need no free disk block.

PATH=$PATH:/usr/sbin:/sbin
run=$workdir/run

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi; }
may_sudo() { sudo -n -l "$@" >/dev/null || { echo "sudo does not allow $* without a password" >&2; return 1; }; }
value() { [ -r "$2" ] && echo "$1=$(cat "$2" 2>/dev/null)"; return 0; }

# A worker that has been replaced gets no further than this.
require_owner() { [ "$(readlink "$workdir/owner")" = "$1" ] || exit 97; }

become_owner() {
  require_owner "$1"
  mkdir -p "$workdir" && ln -sfn "$token" "$workdir/owner"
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
  echo "owner=$(readlink "$workdir/owner")"
  echo "interface=$interface"
  echo "address=$address"
  echo "ssh_port=${SSH_CONNECTION##* }"
  echo "kernel=$(uname -srm)"
  echo "free_kb=$(df -Pk "$workdir" 2>/dev/null | awk 'NR == 2 { print $4 }')"
  value boot_id /proc/sys/kernel/random/boot_id
  value link_changes "/sys/class/net/$interface/carrier_changes"
  value link_mbps "/sys/class/net/$interface/speed"
  value governor /sys/devices/system/cpu/cpu0/cpufreq/scaling_governor
  for limit in rmem_default rmem_max wmem_default wmem_max; do value $limit /proc/sys/net/core/$limit; done
  value temperature_millicelsius /sys/class/thermal/thermal_zone0/temp
  if command -v vcgencmd >/dev/null; then vcgencmd get_throttled 2>/dev/null | grep '^throttled='; fi
  return 0
}

unshape() {
  shaped=$(readlink "$workdir/shaped") || return 0
  if tc qdisc show dev "$shaped" | grep -q 'htb dd5:'; then
    as_root tc qdisc del dev "$shaped" root || return
  fi
  rm -f "$workdir/shaped"
}

# The run's processes form one group. Sets $group, and $member to one that is alive.
find_member() {
  group=$(cat "$run/group" 2>/dev/null) && [ -n "$group" ] || return
  member=$(cat /proc/[0-9]*/stat 2>/dev/null |
    awk -v group="$group" '{ pid = $1; sub(/.*\) /, "") } $3 == group && $1 != "Z" { print pid; exit }')
  [ -n "$member" ]
}

# After a reboot the id may be a stranger's, so it is trusted only if the member works in the run's folder.
is_running() { find_member && [ "/proc/$member/cwd" -ef "$run" ]; }

stop() {
  if is_running; then
    tries=0
    while kill -s KILL -- "-$group" 2>/dev/null && find_member; do
      [ $((tries += 1)) -lt 100 ] || { echo "process $member survives being killed" >&2; return 1; }
      sleep 0.02
    done
  fi
  rm -f "$run/group"
}

clear_run() { stop && unshape && rm -rf "$run"; }

# Runs launch.sh detached, as the leader of a new group.
launch() {
  setsid sh launch.sh </dev/null >launch.log 2>&1 &
  echo $! >group || { kill $!; return 1; }
}

# Arguments: the pattern of a subscriber's row.
progress() {
  value boot_id /proc/sys/kernel/random/boot_id
  cd "$run" || return
  grep -H . ./*.exit 2>/dev/null | sed 's/:/=/'
  grep -HcE "$1" ./sub_*.csv 2>/dev/null | sed 's/:/=/'
  return 0
}

collect() { cd "$run" && tar -cf - -- *.log $(ls pub_0.csv sub_*.csv 2>/dev/null) | gzip -1; }
