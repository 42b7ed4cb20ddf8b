#!/usr/bin/env bash
# Installs missing packages, builds the two programs, and packs them for Debian or Ubuntu. It prints
# the paths of chirpd's package and of the library's, which land in the build folder.
# Usage: tools/package.sh [-DOPTION=VALUE...]
# DEBFULLNAME and DEBEMAIL name the maintainer.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
umask 022
build=${CHIRPD_BUILD_DIR:-build}

if ! command -v dpkg-deb >/dev/null; then
  echo "There is no dpkg here. Use tools/build.sh, and then cmake --install $build." >&2
  exit 2
fi

refuse_unless_release() {
  local setting
  setting=$(grep -sE '^(CHIRPD_SANITIZE|CMAKE_BUILD_TYPE):[A-Z]+=.' "$build/CMakeCache.txt" |
    grep -viE '=(Release|RelWithDebInfo|MinSizeRel)$') || return 0
  echo "$build is not a release build: it has ${setting//$'\n'/ and }. Name another folder in CHIRPD_BUILD_DIR." >&2
  exit 2
}
refuse_unless_release
bash tools/install-packages.sh dpkg-dev python3
bash tools/build.sh "$@" chirpd chirpctl
refuse_unless_release  # The options may have changed it.

build=$(realpath "$build")
version=$("$build/bin/chirpd" --version | cut -d ' ' -f 2)
architecture=$(dpkg --print-architecture)
name=${DEBFULLNAME:-The chirpd project}
maintainer=$name${DEBEMAIL:+ <$DEBEMAIL>}
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# gather PACKAGE COMPONENT installs one of CMake's components into the package's tree.
gather() {
  DESTDIR=$stage/$1 cmake --install "$build" --prefix /usr --strip --component "$2" >/dev/null
  mkdir "$stage/$1/DEBIAN"
  install -D -m 644 packaging/debian/copyright "$stage/$1/usr/share/doc/$1/copyright"
  printf '%s\n\n  * %s\n\n -- %s  %s\n' "chirpd ($version) unstable; urgency=medium" \
    "Built from source. The history is in the git repository." "$name <${DEBEMAIL:-}>" \
    "$(date -uR -d "@$SOURCE_DATE_EPOCH")" | gzip -9n >"$stage/$1/usr/share/doc/$1/changelog.gz"
}

# The packages of the shared libraries that the programs link. cuFFT and the driver are not among
# them, since they are loaded only when they are used.
linked_packages() (
  cd "$stage"
  mkdir debian  # dpkg-shlibdeps runs only where there is a debian/control.
  touch debian/control
  dpkg-shlibdeps --warnings=0 -O chirpd/usr/bin/* | sed -n 's/^shlibs:Depends=//p'
)

# seal PACKAGE [LINKED_PACKAGES] adds the control files to the tree, and makes the archive.
seal() {
  local root=$stage/$1 archive=$build/$1_${version}_$architecture.deb file
  for file in "packaging/debian/$1".*; do
    case $file in
      *.control | *.conffiles) install -m 644 "$file" "$root/DEBIAN/${file##*.}" ;;
      *) install -m 755 "$file" "$root/DEBIAN/${file##*.}" ;;
    esac
  done
  local control
  control=$(<"$root/DEBIAN/control")
  printf '%s\n' "${control/\$\{shlibs:Depends\}/"${2:-}"}" "Version: $version" \
    "Architecture: $architecture" "Maintainer: $maintainer" \
    "Installed-Size: $(du -sk --apparent-size "$root" | cut -f 1)" >"$root/DEBIAN/control"
  (cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
  dpkg-deb --root-owner-group -Zxz -z1 --build "$root" "$archive" >/dev/null
  echo "$archive"
}

gather chirpd programs
install -D -m 644 -t "$stage/chirpd/etc/chirpd" packaging/chirpd.conf
install -D -m 644 -t "$stage/chirpd/usr/lib/systemd/system" packaging/chirpd.service
gzip -9n "$stage"/chirpd/usr/share/man/man1/*
# Debian's zsh keeps site-functions for /usr/local.
mv "$stage"/chirpd/usr/share/zsh/{site-functions,vendor-completions}
linked=$(linked_packages)
seal chirpd "$linked"

gather libchirpd-dev library
seal libchirpd-dev
