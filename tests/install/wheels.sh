#!/usr/bin/env bash
# Checks the wheels that `./run wheel` has left in build/wheels. It works in the current folder.
#
#   wheels             Runs the Python tests on each wheel, and on the stable ABI's under two Pythons
#   old_system         Installs a wheel in a new Debian 11 with no compiler, and follows the photo
#                      tutorial. It needs root and debootstrap
#   beside_frameworks  Imports a wheel beside PyTorch, TensorFlow and JAX in every order. It needs
#                      the environment that `./run frameworks` makes
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/../..")
wheels=$checkout/build/wheels

fail() {
  echo "wheels.sh: $*" >&2
  exit 1
}

wheels() {
  local version requirement
  for version in 3.10 3.11 3.12 3.14 3.14t; do
    requirement=python=$version
    [[ $version != *t ]] || requirement=python-freethreading=${version%t}
    micromamba create --yes --quiet --prefix "$PWD/python$version" --channel conda-forge "$requirement" pip
    local pip=("python$version/bin/python" -m pip install --quiet --root-user-action=ignore)
    "${pip[@]}" numpy pytest pytest-timeout pytest-xdist tokenizers
    "${pip[@]}" --no-index --only-binary=:all: --find-links "$wheels" headrace
    "python$version/bin/python" "$checkout/tests/install/bundled.py"
    # The stubs differ with the Python that writes them.
    "python$version/bin/python" -m pytest --quiet --numprocesses=auto "$checkout/tests/python" \
      --ignore="$checkout"/tests/python/{frameworks,test_stubs.py}
  done
}

old_system() {
  [[ -e bullseye/etc/debian_version ]] ||
    debootstrap --variant=minbase bullseye bullseye >/dev/null
  # Debian 11's own Python is too old. conda-forge's needs only the C library.
  micromamba create --yes --quiet --prefix "$PWD/bullseye$PWD/python" --relocate-prefix "$PWD/python" \
    --channel conda-forge python=3.12 pip
  mkdir -p bullseye/{job,wheels}
  cp "$wheels"/*.whl bullseye/wheels
  "bullseye$PWD/python/bin/python" -m pip download --quiet --dest bullseye/wheels numpy pillow \
    --only-binary=:all: --platform manylinux_2_28_x86_64
  cp --parents "$checkout"/{docs/tutorials/photos.md,tests/python/{manual,tutorials}.py,tests/install/bundled.py} bullseye
  # shellcheck disable=SC2016
  unshare --mount --pid --fork sh -ec '
    mount -t proc proc bullseye/proc
    mount --rbind /dev bullseye/dev
    exec chroot bullseye "$@"' - env -i --chdir=/job PATH="$PWD/python/bin:/usr/bin:/bin" bash -ec '
      if command -v cc c++; then exit 1; fi
      ldd --version | head -1
      TIMEFORMAT="Installing took %R s"
      time pip install --quiet --root-user-action=ignore --no-index --only-binary=:all: --find-links /wheels headrace pillow
      python "$0/tests/install/bundled.py"
      python "$0/tests/python/tutorials.py" photos Train' "$checkout"
}

beside_frameworks() {
  local python=$checkout/build/frameworks/bin/python
  [[ -x $python ]] || fail "run ./run frameworks first"
  "$python" -m pip install --quiet --root-user-action=ignore --upgrade --no-deps --target beside "$wheels"/*abi3*.whl
  # After PyPI's TensorFlow has loaded the system's libstdc++, conda-forge's PyTorch cannot load. A
  # preloaded one also comes first for every symbol, which is the hardest case for the wheel's own.
  local runtime=$checkout/build/frameworks/lib/libstdc++.so.6
  [[ -e $runtime ]] || runtime=libstdc++.so.6
  LD_PRELOAD=$runtime PYTHONPATH=$PWD/beside "$python" "$checkout/tests/install/import_orders.py"
}

case ${1:-} in
  wheels | old_system | beside_frameworks) "$1" ;;
  *) fail "there is no check called \"${1:-}\"; the top of this file lists them" ;;
esac
