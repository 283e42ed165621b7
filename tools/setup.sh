# shellcheck shell=bash
# How ./run installs and builds. It sets `root` first. Everything here writes to standard error.
: "${root:?}"

# need [PACKAGE...]: installs these Debian packages and those that every build needs.
need() {
  install_packages g++ cmake ninja-build ccache libdnnl-dev libeigen3-dev libfmt-dev libcli11-dev nlohmann-json3-dev zlib1g-dev \
    pkgconf libzip-dev libpng-dev libjpeg-dev libsndfile1-dev libogg-dev libmpg123-dev libsoxr-dev libprotozero-dev \
    libisal-dev libgif-dev libwebp-dev libstb-dev libutf8proc-dev libhwy-dev libkissfft-dev libdlpack-dev libpcre2-dev libcurl4-openssl-dev libssl-dev "$@"
}

install_packages() {
  local packages=("$@")
  if ! command -v apt-get >/dev/null; then
    echo "run: this is not Debian, so nothing is installed. Tare needs your system's equivalents of: ${packages[*]}"
    return
  fi
  local package missing=() as_root=()
  for package in "${packages[@]}"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "run: installing ${missing[*]}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || { echo "run: there is no sudo; as root, run: apt-get install ${missing[*]}"; return 1; }
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${missing[@]}"
} >&2

# build PRESET TARGET...
build() {
  local preset=$1 folder=$root/build
  shift
  [[ $preset == release ]] || folder+=/$preset
  # Building the programs alone does not need GoogleTest, so tests join the build once it is there.
  local settings=()
  [[ -f $folder/build.ninja ]] || settings+=(-DTARE_TESTS=OFF)
  if [[ $1 == all || $1 == *_tests ]] && ! grep -qs '^TARE_TESTS:BOOL=ON' "$folder/CMakeCache.txt"; then settings=(-DTARE_TESTS=ON); fi
  # So does MPI.
  if command -v mpicxx >/dev/null && grep -qs '^MPI_CXX_COMPILER:.*NOTFOUND' "$folder/CMakeCache.txt"; then settings+=(-U 'MPI_*'); fi
  ((${#settings[@]} == 0)) || cmake -S "$root" --preset "$preset" "${settings[@]}"
  cmake --build "$folder" --parallel "$(nproc)" --target "$@"
} >&2

# python_tools NAME REQUIREMENTS: keeps a virtual environment with those packages in build/NAME.
python_tools() {
  local folder=$root/build/$1
  cmp -s "$2" "$folder/requirements.txt" && return
  echo "run: installing into $folder: $(grep -v '^#' "$2" | xargs)"
  [[ -x $folder/bin/pip ]] || python3 -m venv "$folder"
  "$folder/bin/pip" install --quiet --requirement "$2"
  cp "$2" "$folder/requirements.txt"
} >&2
