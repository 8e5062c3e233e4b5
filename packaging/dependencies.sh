# Sourced by ./dev. It gets what a build needs from Debian 12's packages, or where those are not to be had, from
# conda-forge, without root. A build folder stays with the source that it began with.

# Without OpenBLAS, Debian's LibTorch multiplies matrices with the reference BLAS.
engine_packages=(g++ binutils cmake ninja-build ccache llvm-19-dev zlib1g-dev libzstd-dev libonnx-dev libprotobuf-dev
  nlohmann-json3-dev libcli11-dev libfmt-dev libhwloc-dev libminizip-dev)
build_packages=("${engine_packages[@]}" qt6-base-dev qt6-qpa-plugins libgl-dev fonts-dejavu-core libtorch-dev
  libopenblas0-serial libxgboost0 libqcustomplot-dev)
cross_packages=(g++-aarch64-linux-gnu)
test_packages=(libonnx-testdata locales qemu-user "${cross_packages[@]}")
# Installing it starts a service, so on a developer's machine its tests are skipped unless it is there.
[[ -z ${CI:-} ]] || test_packages+=(openssh-server)

conda_prefix=$build/conda

lacking() {
  local package
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || echo "$package"
  done
}

can_install() {
  ((EUID == 0)) || sudo -n true 2>/dev/null || { command -v sudo >/dev/null && [[ " $(id -Gn) " == *" sudo "* ]]; }
}

uses_conda() {
  [[ ! -d $conda_prefix ]] || return 0
  [[ -r /etc/os-release ]] && (. /etc/os-release && [[ ${ID:-} == debian && ${VERSION_ID:-} == 12 ]]) || return 0
  ! can_install && [[ -n $(lacking "${engine_packages[@]}" qt6-base-dev) ]]
}

enter_conda() {
  [[ ${CMAKE_PREFIX_PATH:-} != "$conda_prefix" ]] || return 0
  local wanted=$root/packaging/environment.yml manager
  if ! cmp -s "$wanted" "$conda_prefix/environment.yml"; then
    if ! manager=$(command -v micromamba || command -v mamba || command -v conda); then
      echo "Debian 12's packages are not to be had here, so Runnel sets up from conda-forge, without root." >&2
      echo "That takes micromamba, mamba or conda. Put one of them on the PATH, and try again." >&2
      exit 1
    fi
    echo "Setting up from conda-forge, in $conda_prefix" >&2
    rm -rf "$conda_prefix"
    "$manager" env create -q -y -p "$conda_prefix" -f "$wanted"
    cp "$wanted" "$conda_prefix"
  fi
  export PATH=$conda_prefix/bin:$PATH CMAKE_PREFIX_PATH=$conda_prefix
}

# Takes names of Debian's packages. conda-forge's environment has all that a build needs, and tests do without the rest.
need() {
  if uses_conda; then
    enter_conda
    return
  fi
  local missing as_root=()
  mapfile -t missing < <(lacking "$@")
  ((${#missing[@]})) || return 0
  if ! can_install; then
    echo "Going on without these packages, which only root can install: ${missing[*]}" >&2
    return
  fi
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing${as_root:+ through sudo}: ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}
