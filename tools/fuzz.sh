#!/usr/bin/env bash
# Builds the parsers' libFuzzer targets with AddressSanitizer and UBSan, and runs each in turn.
# Usage: tools/fuzz.sh SECONDS [TARGET...]
# CHIRPD_BUILD_DIR names the folder (default: build-fuzz). It keeps each target's corpus and findings.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
build=${CHIRPD_BUILD_DIR:-build-fuzz}

known=(tests/fuzz/*_fuzz.cpp)
known=("${known[@]##*/}")
known=("${known[@]%_fuzz.cpp}")
usage() {
  echo "$1 Usage: tools/fuzz.sh SECONDS [TARGET...]. The targets are: ${known[*]}" >&2
  exit 2
}
[[ ${1:-} =~ ^[1-9][0-9]*$ ]] || usage "SECONDS must be a whole number above 0."
seconds=$1
shift
(($# > 0)) || set -- "${known[@]}"
for target in "$@"; do
  [[ -f tests/fuzz/${target}_fuzz.cpp ]] || usage "There is no target $target."
done

bash tools/install-packages.sh clang-16 libclang-rt-16-dev llvm-16
CHIRPD_BUILD_DIR=$build bash tools/build.sh -DCMAKE_CXX_COMPILER=clang++-16 -DCHIRPD_CUDA=OFF \
  -DCHIRPD_LIBFUZZER=ON -DCHIRPD_SANITIZE=address,undefined,float-cast-overflow \
  -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG='-O1 -g1 -D_GLIBCXX_ASSERTIONS' "${@/%/_fuzz}"

# A sanitizer's runtime can fail to start under a recent kernel's address randomisation.
launcher=()
if setarch -R true 2>/dev/null; then launcher=(setarch -R); fi

for target in "$@"; do
  mkdir -p "$build/corpus/$target" "$build/findings"
  options=(-max_total_time="$seconds" -max_len=8192 -timeout=20 -print_final_stats=1
    -artifact_prefix="$build/findings/$target-")
  [[ ! -f tests/fuzz/$target.dict ]] || options+=(-dict="tests/fuzz/$target.dict")
  TIMEFORMAT="== $target: %0R s, of which %0U + %0S s on the CPU"
  time UBSAN_OPTIONS=print_stacktrace=1 "${launcher[@]}" "$build/tests/${target}_fuzz" \
    "${options[@]}" "$build/corpus/$target" "tests/fuzz/seeds/$target"
done
echo "== no finding in: $*"
