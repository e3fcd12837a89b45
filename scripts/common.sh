# What samples/run, tests/run and the scripts in .ci share. Sourced, not run.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# One optimised build serves the samples, the tests, the benchmark and the package.
# shellcheck disable=SC2034
release=$root/build/release
# What the simulator builds for samples and tests stays out of the user's cache.
export ZEMEM_SIM_CACHE=$root/build/cache/zemem

say() { printf '== %s\n' "$*"; }

die() {
  printf '%s: %s\n' "$0" "$*" >&2
  exit 1
}

in_ci() { [[ ${CI:-} == true ]]; }

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) && return
  printf '%s\n' "$output" >&2
  die "this failed: $*"
}

apt_get() { quietly as_root env DEBIAN_FRONTEND=noninteractive apt-get --yes --no-install-recommends "$@"; }

need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "This is not Debian, so nothing is installed. Needed, by Debian's names: $*"
    return
  fi
  local package missing=()
  for package; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  say "Installing missing system packages: ${missing[*]}"
  ((EUID == 0)) || command -v sudo >/dev/null || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
  apt_get update
  apt_get install "${missing[@]}"
}

# The packages that every build needs, with Intel's driver, and any that are named.
need_build_packages() {
  need_packages g++ cmake ninja-build pkgconf libze-dev libfmt-dev libspdlog-dev libcli11-dev \
    nlohmann-json3-dev libunwind-dev libdw-dev opencl-c-headers spirv-headers intel-opencl-icd "$@"
}

has_micromamba() { command -v micromamba >/dev/null; }

# need_conda FOLDER PACKAGE...
need_conda() {
  local folder=$1
  shift
  [[ ! -e $folder/.complete ]] || return 0
  has_micromamba || die "micromamba is needed, to install from conda-forge: $*"
  say "Installing from conda-forge into ${folder#"$root"/}: $*"
  rm -rf "$folder"
  quietly micromamba create --yes --prefix "$folder" --override-channels --channel conda-forge "$@"
  touch "$folder/.complete"
}

# need_python FOLDER PACKAGE==VERSION...: a virtual environment of Python 3.12 with these packages from PyPI.
need_python() {
  local folder=$1 conda=$root/build/conda
  shift
  [[ ! -x $folder/bin/python || ! -e $folder/.complete || $(<"$folder/.complete") != "$*" ]] || return 0
  need_conda "$conda/python-3.12" python=3.12
  need_conda "$conda/uv" uv=0.9
  say "Installing from PyPI into ${folder#"$root"/}"
  local uv=("$conda/uv/bin/uv" --native-tls --cache-dir "$conda/uv/cache")
  quietly "${uv[@]}" venv --allow-existing --python "$conda/python-3.12/bin/python" "$folder"
  quietly "${uv[@]}" pip install --exact --python "$folder/bin/python" "$@"
  echo "$*" >"$folder/.complete"
}

# DPC++ comes with Intel's OpenCL engine for the CPU, and needs a newer loader than Debian's.
sycl=$root/build/conda/sycl
need_sycl() { need_conda "$sycl" dpcpp_linux-64=2025.3.2 level-zero=1.33.1; }

# UMF is for the benchmark alone.
umf=$root/build/conda/umf
need_bench_packages() {
  need_build_packages libbenchmark-dev libmimalloc-dev valgrind "$@"
  need_conda "$umf" umf=1.0
}

# pytest and pytest-xdist, for tests/check.
python_pytest=$root/build/conda/python-pytest
need_pytest() {
  local pins
  mapfile -t pins < <(grep -v '^#' "$root/tests/check/requirements.txt")
  need_python "$python_pytest" --no-deps "${pins[@]}"
}

# clang-tidy reads the tests and the benchmark too, and so needs their headers. mypy needs pytest's types.
python_linters=$root/build/conda/python-linters
need_lint_packages() {
  need_bench_packages libgtest-dev libgmock-dev clang-format clang-tidy shellcheck groff-base git
  need_python "$python_linters" ruff==0.14.0 mypy==1.18.2
  need_pytest
}

# configure FOLDER [CMAKE-OPTION...]. Warnings are errors in CI.
configure() {
  local folder=$1 werror=OFF
  shift
  if in_ci; then werror=ON; fi
  quietly cmake -S "$root" -B "$folder" -G Ninja -DZEMEM_WERROR="$werror" -DZEMEM_TESTS=OFF -DZEMEM_BENCH=OFF \
    -DZEMEM_{SYCL,POCL}_PREFIX= "$@"
}

# build FOLDER [CMAKE-OPTION...]
build() {
  say "Building in ${1#"$root"/}"
  configure "$@"
  local compile=(cmake --build "$1" --parallel "$(nproc)")
  # In a terminal, Ninja's progress takes one line.
  if [[ -t 1 ]]; then "${compile[@]}"; else quietly "${compile[@]}"; fi
}

# Installs the build in FOLDER, then moves the copy to FOLDER/installed: it must work wherever it is put.
install_and_move() {
  rm -rf "$1/staged" "$1/installed"
  quietly cmake --install "$1" --prefix "$1/staged"
  mv "$1/staged" "$1/installed"
}

# expect_status STATUS COMMAND...
expect_status() {
  local expected=$1 status=0
  shift
  "$@" || status=$?
  ((status == expected)) || die "expected status $expected, not $status, from: $*"
}
