#!/usr/bin/env bash
# Unpacks Debian's nats-server and mosquitto into a folder, for the tests to start on loopback, and
# prints what to add to PATH. Installing them would start both as system services.
# Usage: tools/fetch-servers.sh FOLDER
set -euo pipefail
tools=$(dirname "${BASH_SOURCE[0]}")
folder=$(realpath -m "$1")
added=$folder/usr/sbin:$folder/usr/bin:/usr/sbin
echo "$added"

missing=()
for server in nats-server mosquitto; do
  PATH=$PATH:$added command -v "$server" >/dev/null || missing+=("$server")
done
((${#missing[@]} > 0)) || exit 0
if ! command -v apt-get >/dev/null; then
  echo "There is no apt here. The tests need this system's own ${missing[*]}" >&2
  exit 0
fi

CHIRPD_APT_UPDATE=1 bash "$tools/install-packages.sh"
plan=$(LC_ALL=C apt-get --simulate --no-install-recommends install "${missing[@]}")
read -ra libraries <<<"$(awk '$1 == "Inst" && $2 ~ /^lib/ { printf "%s ", $2 }' <<<"$plan")"
bash "$tools/install-packages.sh" "${libraries[@]}"
mkdir -p "$folder"
cd "$folder"
apt-get -qq download "${missing[@]}" >&2
for archive in ./*.deb; do
  dpkg-deb --extract "$archive" .
  rm "$archive"
done
