# Checks of an installed copy, made from outside the source tree. Sourced after scripts/common.sh.
# shellcheck shell=bash

outside=$(mktemp -d)

# check_installed PREFIX CONSUMER-SOURCES
check_installed() (
  local prefix=$1 output
  cp -r "$2" "$outside/consumer"
  cd "$outside" || exit

  say "The probe in $prefix is refused with the reason, and passes with --relaxed"
  local run=("$prefix/bin/zemem" run --simulate=tgllp) probe=("$prefix/bin/levelZeroAlloc" 8147483648)
  output=$(expect_status 1 "${run[@]}" -- "${probe[@]}" 2>&1) || die "$output"
  [[ $output == *'failure[over-max-alloc]'*4294959104* ]] || die "the limit is not named in: $output"
  "${run[@]}" --relaxed -- "${probe[@]}"
  "$prefix/bin/zemem" run --simulate -- "$prefix/bin/levelZeroAlloc" 1MiB --verify

  say "A project builds against its CMake package, and reaches the layer"
  quietly cmake -S consumer -B consumer/build -G Ninja -DCMAKE_PREFIX_PATH="$prefix"
  grep -qF "zemem_DIR:PATH=$prefix/" consumer/build/CMakeCache.txt || die "CMake found another copy of zemem"
  quietly cmake --build consumer/build
  "${run[@]}" -- consumer/build/consumer
)
