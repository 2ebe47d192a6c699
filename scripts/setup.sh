# shellcheck shell=bash
# Sourced by the other scripts. Each function installs only what is missing.

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv
# Holds the wheel that install_sprat built last.
wheel_folder=$venv/wheel
# So that ccache finds in one build folder what another has compiled.
export CCACHE_BASEDIR=${CCACHE_BASEDIR:-$root}

step() {
  if [[ -t 2 && -z ${NO_COLOR:-} ]]; then
    printf '\033[1m==> %s\033[0m\n' "$*" >&2
  else
    printf '==> %s\n' "$*" >&2
  fi
}

fail() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

have() {
  command -v "$1" >/dev/null
}

install_debian_packages() {
  if ! have apt-get; then
    step "This is not Debian, so trusting that it has the likes of: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    have sudo || fail "packages are missing; as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  step "Installing ${missing[*]}"
  # One unreachable third-party source fails the update, yet need not fail the install.
  "${as_root[@]}" apt-get update -q >&2 || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -q -y --no-install-recommends "${missing[@]}" >&2
}

python_can_build_extensions() {
  python3 - 2>/dev/null <<'PYTHON'
import ensurepip, os, sys, sysconfig
sys.exit(not os.path.exists(sysconfig.get_path("include") + "/Python.h"))
PYTHON
}

set_up_compiler_and_venv() {
  local packages=()
  have c++ || packages+=(g++)
  python_can_build_extensions || packages+=(python3 python3-dev python3-venv ca-certificates)
  ((${#packages[@]} == 0)) || install_debian_packages "${packages[@]}"

  "$venv/bin/python" -c 'import pip' 2>/dev/null && return
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    fail "sprat needs Python 3.11 or later, but python3 is $(python3 --version)"
  step "Creating $venv"
  python3 -m venv "$venv"
}

# Keeps the lines about a download or a compiled file. On a terminal, each replaces the last.
show_progress() {
  local line
  while read -r line; do
    case $line in
    \[[1-9]*/*[0-9]\]*) line="${line%% *} ${line##*[/ ]}" ;;
    Downloading*.whl\ * | "Installing build dependencies: started") ;;
    "Installing collected packages"*) line="Unpacking" ;;
    *) continue ;;
    esac
    if [[ -t 2 ]]; then
      printf '\r\033[K    %.72s' "$line" >&2
    else
      printf '    %s\n' "$line" >&2
    fi
  done
  [[ ! -t 2 ]] || printf '\r\033[K' >&2
}

run_pip() {
  local log=$root/build/pip.log
  mkdir -p "$root/build"
  if ! "$venv/bin/python" -m pip --disable-pip-version-check "$@" 2>&1 |
    tee "$log" | show_progress; then
    tail -n 40 "$log" >&2
    fail "pip failed; all its output is in $log"
  fi
}

pip_install() {
  run_pip install "$@"
}

# Installs sprat's dependencies and the named extras or groups of pyproject.toml, but not sprat.
install_requirements() {
  set_up_compiler_and_venv
  local requirements stamp
  stamp=$venv/requirements$(printf -- '-%s' "$@").txt
  requirements=$("$venv/bin/python" "$root/scripts/list_requirements.py" "$@")
  [[ -f $stamp && $(<"$stamp") == "$requirements" ]] && return
  step "Installing Python packages"
  pip_install -r <(echo "$requirements")
  echo "$requirements" >"$stamp"
}

sources_changed_since() {
  local source
  for source in CMakeLists.txt cmake include pyproject.toml python src; do
    [[ -e $root/$source ]] || continue
    [[ -z $(find "$root/$source" -name __pycache__ -prune -o -type f -newer "$1" -print -quit) ]] ||
      return 0
  done
  return 1
}

# What the Vulkan back end is built with. Without it, sprat builds for the CPU alone.
install_vulkan_tools() {
  install_debian_packages libvulkan-dev glslang-tools glslang-dev spirv-tools
}

# Builds sprat as `pip install` does for any user, into the venv, with the named requirements.
install_sprat() {
  install_requirements "$@"
  local stamp=$venv/sprat-installed
  if [[ -f $stamp && -x $venv/bin/sprat && -d $wheel_folder ]] && ! sources_changed_since "$stamp"; then
    return
  fi
  install_vulkan_tools
  step "Building sprat (a few minutes the first time)"
  touch "$stamp.next"
  rm -rf "$wheel_folder"
  run_pip wheel --verbose --no-deps --config-settings=build-dir=build/wheel --wheel-dir "$wheel_folder" "$root"
  pip_install --no-deps --force-reinstall "$wheel_folder"/sprat-*.whl
  mv "$stamp.next" "$stamp"
}

# Qualcomm's emulator, for the tests. Only the wheel's libraries are used, so it needs no dependencies.
install_qnn() {
  [[ $(uname -m) == x86_64 ]] || return 0
  set_up_compiler_and_venv
  local version=2.7.0
  "$venv/bin/python" -c "import onnxruntime_qnn as q; assert q.__version__ == '$version'" 2>/dev/null && return
  step "Installing Qualcomm's emulator"
  pip_install --no-deps "onnxruntime-qnn==$version"
}

# Configures and builds one of the CMake presets. Further arguments go to the configuration.
build_preset() {
  install_debian_packages cmake ninja-build ccache pkg-config \
    libgtest-dev libgmock-dev libbenchmark-dev libsimde-dev mesa-vulkan-drivers vulkan-validationlayers
  install_vulkan_tools
  [[ $1 == fuzz ]] || install_qnn
  step "Building the $1 preset"
  (cd "$root" && cmake --preset "$@" && cmake --build --preset "$1" --parallel "$(nproc)")
}
