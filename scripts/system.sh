# Sourced by the install scripts: gets programs from the system's package manager, saying what it installs.

PATH=$PATH:/usr/sbin:/sbin
missing=

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }
has() { command -v "$1" >/dev/null 2>&1; }
has_header() { [ -e "/usr/include/$1" ] || [ -e "/usr/local/include/$1" ]; }

# Debian renamed it with version 3.
fastdds_package() {
  if has apt-get && ! apt-cache show libfastdds-dev libfastrtps-dev 2>/dev/null | grep -q .; then
    as_root apt-get update -qq >&2
  fi
  if apt-cache show libfastdds-dev 2>/dev/null | grep -q .; then echo libfastdds-dev; else echo libfastrtps-dev; fi
}

# Arguments: the package's name for apt, dnf and pacman.
want() {
  if has apt-get; then missing="$missing $1"; elif has dnf; then missing="$missing $2"; else missing="$missing $3"; fi
}

install_wanted() {
  [ -n "$missing" ] || return 0
  echo "Installing from the system's package manager:$missing"
  if has apt-get; then
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing >/dev/null
    # Debian starts a server on installing it, for good. ddsq and its tests start their own.
    if [ -d /run/systemd/system ]; then
      case "$missing " in *" redis-server "*) as_root systemctl disable -q --now redis-server ;; esac
      case "$missing " in *" openssh-server "*) as_root systemctl disable -q --now ssh.service ssh.socket ;; esac
    fi
  elif has dnf; then
    as_root dnf install -q -y $missing
  elif has pacman; then
    as_root pacman -S --needed --noconfirm $missing
  else
    echo "No apt-get, dnf or pacman here: install these yourself, then run this again." >&2
    exit 1
  fi
  missing=
}
