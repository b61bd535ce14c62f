#!/usr/bin/env bash
# Runs the C tests on each engine of a release, and on further builds with gcc, and checks that all
# with FMA give the same bits. For Linux on x86-64, with the programs that .ci/tools installs.
#
# Usage: run.sh [FOLDER], where FOLDER holds what `build.sh ... all` made. Without it, that is built.
set -euo pipefail

module=$(cd "$(dirname "$0")/../../.." && pwd)
work=$module/target/engine-tests
release=${1:-$work/release}
options=(-std=gnu11 -O2 -ffp-contract=off -Wall -Wextra -Werror -I "$module/src/main/c/engine"
  "$module/src/test/c/engine_test.c")
arm=(qemu-aarch64 -L /usr/aarch64-linux-gnu)

fail() {
  echo "$1" >&2
  exit 1
}

# build NAME [VARIABLE=VALUE...]
build() (
  folder=$work/$1
  export CC=gcc CFLAGS=-Werror SANITIZE='' "${@:2}"
  sh "$module/src/main/c/build.sh" "$folder" "$folder/objects"
  $CC "${options[@]}" ${SANITIZE:+"-fsanitize=$SANITIZE"} "$folder"/*/libbackdrift.so -lm -o "$folder/test"
)

# check LABEL TIERS COMMAND...: the tests pass, and on exactly these tiers.
check() {
  local results
  results=$(timeout 300 "${@:3}" | tr -d '\r')
  awk -v label="$1" '{ print $2, $3, $1, "(" label ")" }' <<<"$results" | tee -a "$work/digests"
  [[ $(cut -d' ' -f1 <<<"$results" | xargs) == "$2" ]] || fail "$1 ran other tiers than: $2"
}

# check_macos CPU TIERS COMPILER [EMULATOR...]
check_macos() {
  local library=$release/macos-$1/libbackdrift.dylib headers
  headers=$(llvm-objdump-19 --macho --private-headers "$library")
  for needed in LC_UUID LC_CODE_SIGNATURE /usr/lib/libSystem.B.dylib; do
    [[ $headers == *"$needed"* ]] || fail "macOS would refuse $library, which lacks $needed."
  done
  "$3" "${options[@]}" "$module/src/test/c/mach_o.c" -lm -o "$work/macos-$1"
  {
    llvm-nm-19 --defined-only --extern-only "$library" | awk '$3 != "_bd_spin" { print $1 }'
    llvm-objdump-19 --macho --rebase "$library" | awk '$4 == "pointer" { print $3 }'
  } | check "macos-$1, its code on Linux" "$2" env BD_MACH_O="$library" "${@:4}" "$work/macos-$1"
}

mkdir -p "$work"
: >"$work/digests"
this_cpu=baseline
grep -qw avx2 /proc/cpuinfo && this_cpu+=' avx2'
grep -qw avx512dq /proc/cpuinfo && this_cpu+=' avx512'
(($#)) || CFLAGS=-Werror sh "$module/src/main/c/build.sh" "$release" "$work/objects" all

gcc "${options[@]}" "$release/linux-x86_64/libbackdrift.so" -lm -o "$work/linux-x86_64"
check linux-x86_64 "$this_cpu" "$work/linux-x86_64"
check 'linux-x86_64, as a CPU without AVX' baseline qemu-x86_64 -cpu Nehalem "$work/linux-x86_64"

aarch64-linux-gnu-gcc "${options[@]}" "$release/linux-aarch64/libbackdrift.so" -lm -o "$work/linux-aarch64"
check 'linux-aarch64, under qemu' neon "${arm[@]}" "$work/linux-aarch64"

check_macos x86_64 "${this_cpu% avx512}" gcc
check_macos aarch64 neon aarch64-linux-gnu-gcc "${arm[@]}"

# MinGW's own fmaf is not exact, so the tests take the CPU's.
cp "$release/windows-x86_64/backdrift.dll" "$work"
x86_64-w64-mingw32-gcc "${options[@]}" -mfma -mprefer-vector-width=128 "$work/backdrift.dll" \
  -o "$work/windows-x86_64.exe"
export WINEPREFIX=$work/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml='
check 'windows-x86_64, under Wine' "$this_cpu" wine "$work/windows-x86_64.exe"
wineserver -w
rm -rf "$WINEPREFIX"

build gcc
check gcc "$this_cpu" "$work/gcc/test"

build sanitized SANITIZE=address,undefined
check 'gcc, with ASan and UBSan' "$this_cpu" "$work/sanitized/test"

build aarch64 CC=aarch64-linux-gnu-gcc
check 'gcc for AArch64, under qemu' neon "${arm[@]}" "$work/aarch64/test"

if [[ $this_cpu != *avx512 ]]; then
  build narrow AVX2_LANES=16 CFLAGS='-Werror -Wno-psabi -O1'
  check 'gcc, the 512-bit source as avx2' "$this_cpu" "$work/narrow/test"
fi

digests() { grep "$@" "$work/digests" | cut -d' ' -f1,2 | sort -u | wc -l; }
[[ $(digests -v ' baseline ') == 1 ]] || fail 'The tiers with FMA gave different bits.'
[[ $(digests ' baseline ') == 1 ]] || fail 'The builds without FMA gave different bits.'

for library in "$release"/*-*/*backdrift.* "$work"/{gcc,aarch64}/*/libbackdrift.so; do
  case $library in
    *.so) imports=$(readelf --wide --dynamic --dyn-syms "$library" | awk '/NEEDED|UND [^ ]/') ;;
    *.dylib) imports=$(llvm-nm-19 --undefined-only "$library" | awk '!/dyld_stub_binder/') ;;
    *) imports=$(llvm-readobj-19 --coff-imports "$library" | awk '/Name:/') ;;
  esac
  [[ -z $imports ]] || fail "$library needs another library: $imports"
done

message=$(CC=no-such-compiler sh "$module/src/main/c/build.sh" "$work/none" "$work/none" 2>&1) &&
  fail 'The build passed without a compiler.'
[[ $message == *'install gcc or clang'* && $message != *$'\n'* ]] || fail "Unclear: $message"
echo 'The engine passed in every build.'
