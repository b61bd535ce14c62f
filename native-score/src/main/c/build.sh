#!/bin/sh
# Builds the engine as OUT/<platform>/<library>, with its objects in WORK.
#
# Usage: build.sh OUT WORK [host | all | PLATFORM]
#   host       the default: with gcc or clang, for the platform that it targets. CC names it.
#   all        every platform below, with clang and lld, at best version 19. CLANG names clang.
# CFLAGS adds options. SANITIZE lists sanitizers, such as address,undefined. AVX2_LANES=16 builds
# the 512-bit source as the AVX2 tier.
# shellcheck disable=SC2086  # Lists of options are meant to be split.
set -eu

PLATFORMS='linux-x86_64 linux-aarch64 macos-x86_64 macos-aarch64 windows-x86_64'
here=$(dirname "$0")
sources=$here/engine
out=$1
work=$2
wanted=${3:-host}

fail() {
  echo "$1" >&2
  exit 1
}

# Sets the compiler, and the platform that is wanted of it.
find_host() {
  compiler=${CC:-$(command -v cc || command -v gcc || command -v clang || echo cc)}
  target=$($compiler -dumpmachine 2>/dev/null) ||
    fail 'Backdrift needs a C compiler to build: install gcc or clang, or name one in CC.'
  case $target in
    x86_64-*linux*) wanted=linux-x86_64 ;;
    aarch64-*linux*) wanted=linux-aarch64 ;;
    x86_64-*darwin*) wanted=macos-x86_64 ;;
    aarch64-*darwin* | arm64-*darwin*) wanted=macos-aarch64 ;;
    # GCC does not align vectors on Windows' stack.
    x86_64-*windows* | x86_64-*mingw* | x86_64-*msys*) wanted=windows-x86_64 compiler='' ;;
    *) fail "Backdrift builds for $PLATFORMS, but $compiler targets $target." ;;
  esac
}

compile() {
  object=$1
  shift
  $cc $flags "$@" -c -o "$objects/$object.o" &
  jobs="$jobs $!"
}

compile_all() {
  jobs=
  # Compilers from before 2021 lack AVX-VNNI.
  avx_vnni=
  if echo | $cc -mavxvnni -Werror -x c -E - >/dev/null 2>&1; then
    avx_vnni=-mavxvnni
  fi
  for tier in $tiers; do
    case $tier in
      avx512) options='-DBD_LANES=16 -mavx512f -mavx512dq -mavx512bw -mfma' vnni=-mavx512vnni ;;
      avx2) options="-DBD_LANES=${AVX2_LANES:-8} -mavx2 -mfma" vnni=$avx_vnni ;;
      *) options=-DBD_LANES=4 vnni= ;;
    esac
    options="$options -DBD_TIER=bd_$tier"
    compile "$tier" $options ${vnni:+-DBD_WITH_VNNI} "$sources/tier.c"
    compile "$tier-float32" $options -DBD_FORMAT=_float32 -DBD_PAIRS=0 "$sources/tile/tiles.c"
    compile "$tier-int16" $options -DBD_FORMAT=_int16 -DBD_PAIRS=1 "$sources/tile/tiles.c"
    if [ -n "$vnni" ]; then
      compile "$tier-vnni" $options "$vnni" -DBD_FORMAT=_vnni -DBD_PAIRS=1 "$sources/tile/tiles.c"
    fi
  done
  compile dispatch ${avx_vnni:+-DBD_WITH_AVX_VNNI} "$sources/dispatch.c"
  compile known_answer "$sources/known_answer.c"
  [ -n "${SANITIZE:-}" ] || compile freestanding "$sources/freestanding.c"
  for job in $jobs; do
    wait "$job"
  done
}

build() {
  # Contraction would make the bits depend on the compiler.
  flags="-std=gnu11 -O2 -ffp-contract=off -fno-math-errno -ffreestanding -fno-stack-protector
    -Wall -Wextra ${CFLAGS:-}"
  case $1 in
    *-aarch64) tiers=neon ;;
    macos-*) tiers='baseline avx2' ;;
    *) tiers='baseline avx2 avx512' ;;
  esac
  case $1 in
    # Without any library, the result loads beside any glibc, and musl.
    linux-*)
      name=libbackdrift.so target=${1#*-}-linux-gnu flags="$flags -fPIC -fvisibility=hidden"
      link='-shared -nostdlib -Wl,-z,noexecstack,-z,defs'
      ;;
    macos-*)
      name=libbackdrift.dylib target=${1#*-}-apple-macos11 flags="$flags -fvisibility=hidden"
      link='-dynamiclib -Wl,-install_name,@rpath/libbackdrift.dylib'
      # Arm Macs load only signed code. Apple's linker signs unasked.
      [ -n "$compiler" ] || link="$link -nostdlib -Wl,-adhoc_codesign,-platform_version,macos,11.0,11.0"
      ;;
    windows-*)
      name=backdrift.dll target=x86_64-w64-windows-gnu
      link='-shared -nostdlib -Wl,--no-insert-timestamp'
      ;;
  esac
  cc=$compiler
  if [ -z "$cc" ]; then
    cc="${CLANG:-$(command -v clang-19 || echo clang)} --target=$target" link="$link -fuse-ld=lld"
    $cc --version >/dev/null 2>&1 || fail "The engine for $1 needs clang and lld; install them."
  fi
  if [ -n "${SANITIZE:-}" ]; then
    flags="$flags -O1 -g -fsanitize=$SANITIZE -fno-sanitize-recover=all" link=-shared
  fi

  library=$out/$1/$name objects=$work/$1
  recipe=$({
    echo "$cc $flags ${AVX2_LANES:-}"
    cat "$0" "$here/libSystem.tbd" "$sources"/*.[ch] "$sources"/*/*.[ch]
  } | cksum)
  if [ -f "$library" ] && [ "$(cat "$objects/recipe" 2>/dev/null)" = "$recipe" ]; then
    return
  fi
  rm -rf "$objects" "${out:?}/$1"
  mkdir -p "$objects" "$out/$1"
  compile_all
  case $1-$compiler in
    macos-*64-) set -- "$here/libSystem.tbd" ;;
    *) set -- ;;
  esac
  $cc $flags $link "$objects"/*.o "$@" -o "$library"
  echo "$recipe" >"$objects/recipe"
}

compiler=
case $wanted in
  host) find_host ;;
  all) wanted=$PLATFORMS ;;
  *) case " $PLATFORMS " in *" $wanted "*) ;; *) fail "$wanted is none of: host all $PLATFORMS" ;; esac ;;
esac
for platform in $PLATFORMS; do
  case " $wanted " in
    *" $platform "*) build "$platform" ;;
    # An engine left by an earlier build would not match these sources.
    *) rm -rf "${out:?}/$platform" ;;
  esac
done
