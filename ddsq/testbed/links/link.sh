# Shell functions for links. They expect `as_root`, and on an endpoint $own, which holds two symbolic links:
# `shaped` names the shaped interface and its former offloads, and `unshaper` the process that counts down its life.

needs_iproute() {
  command -v ip >/dev/null && command -v tc >/dev/null && return
  echo "ip or tc is missing; install iproute2 (iproute-tc on Fedora)" >&2
  return 1
}

# Runs one command as root. If it fails, says which, and why, on one line.
link_step() {
  said=$(as_root "$@" 2>&1) && return
  case $said in
    *sudo*) said="sudo does not allow it; install the rule in workers/endpoint/sudoers" ;;
  esac
  echo "\`$*\` failed: $(echo "$said" | head -n 1)" >&2
  return 1
}

# Arguments: seconds, and what `shaped` is to say. The link then ends even if the worker has gone.
unshape_after() {
  ln -sfn "$2" "$own/shaped" || return
  (
    cd "$own" || exit
    trap '' HUP
    sleep "$1" &
    ln -sfn $! unshaper
    wait $! && unshape
  ) </dev/null >/dev/null 2>&1 &
}

# Removes from an interface only what bears our marks: the handle dd5:, the block 3541 and the device ddsq0.
remove_queues() {
  queues=$(tc qdisc show dev "$1" 2>/dev/null)
  case $queues in *'htb dd5:'*) link_step tc qdisc del dev "$1" root || return ;; esac
  case $queues in *'ingress_block 3541'*) link_step tc qdisc del dev "$1" ingress || return ;; esac
  if ip link show dev ddsq0 >/dev/null 2>&1; then link_step ip link del dev ddsq0; fi
}

unshape() {
  shaped=$(readlink "$own/shaped") || return 0
  device=${shaped%% *}
  remove_queues "$device" || return
  if [ "$shaped" != "$device" ] && ip -details link show dev "$device" 2>/dev/null | grep -q 'gso_max_segs 1 '; then
    link_step ip link set dev $shaped || return
  fi
  # After a reboot the id may be a stranger's, so it is trusted only if that is a sleep in our folder.
  unshaper=$(readlink "$own/unshaper")
  if [ "/proc/$unshaper/cwd" -ef "$own" ] && [ "$(cat "/proc/$unshaper/comm")" = sleep ]; then
    kill "$unshaper"
  fi
  rm -f "$own/shaped" "$own/unshaper"
}
