# Builds and tests the sdist and the wheels for a version's tag, and keeps them as an artifact.
# This workflow has not been run. The commands in its steps have.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: debian:12
      options: --privileged  # The check on an old system mounts /proc in a chroot.
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates git
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: git config --global --add safe.directory "$PWD"
      - run: ./run wheel
      - run: ./run installs wheels old_system sdist
      - uses: actions/upload-artifact@v4
        with:
          name: distributions
          path: build/wheels
          if-no-files-found: error
