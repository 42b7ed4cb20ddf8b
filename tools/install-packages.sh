#!/usr/bin/env bash
# Installs the packages that chirpd's build and tests need, and any more that are named, where they
# are missing. It needs root or sudo only then. CHIRPD_APT_UPDATE=1 renews apt's lists anyway.
set -euo pipefail

packages=(g++ cmake ninja-build pkg-config libzmq3-dev cppzmq-dev libboost-dev
  libboost-program-options-dev libhwy-dev nlohmann-json3-dev libfmt-dev libgtest-dev libgmock-dev
  libsoapysdr-dev libsqlite3-dev libcairo2-dev libfontconfig-dev fonts-dejavu-core
  libarchive-dev zlib1g-dev libsystemd-dev libnats-dev libmosquitto-dev)

# FFTW and VOLK are only for the CPU benchmark, which is not installed.
if grep -qs '^VERSION_CODENAME=bookworm' /etc/os-release; then
  packages+=(libfftw3-dev libvolk2-dev)
else
  packages+=(libfftw3-dev libvolk-dev)
fi
packages+=("$@")

if ! command -v apt-get >/dev/null; then
  echo "There is no apt here. The build needs this system's own versions of: ${packages[*]}" >&2
  exit 0
fi

missing=()
for package in "${packages[@]}"; do
  states=$(dpkg-query -W -f='${db:Status-Status}\n' "$package" 2>/dev/null || true)
  grep -qx installed <<<"$states" || missing+=("$package")
done
((${#missing[@]} > 0 || ${CHIRPD_APT_UPDATE:-0})) || exit 0

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
if ((EUID != 0)); then
  if ! command -v sudo >/dev/null; then
    echo "Packages are missing, and there is no sudo. As root, run:" >&2
    echo "  apt-get update && apt-get install ${missing[*]}" >&2
    exit 1
  fi
  apt=(sudo "${apt[@]}")
fi

# One unreachable repository fails the update, though the others may have all that is needed.
"${apt[@]}" update >&2 || echo "apt-get update failed; trying with the lists as they are" >&2
((${#missing[@]} > 0)) || exit 0
echo "Installing ${missing[*]}" >&2
"${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2
