name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  checks:
    runs-on: ubuntu-24.04
    # .ci/run installs Debian's packages, and their versions decide what the linters find.
    container:
      image: debian:12
      # The sanitisers trace the process, and turn address randomisation off.
      options: --cap-add SYS_PTRACE --security-opt seccomp=unconfined
    timeout-minutes: 90
    env:
      CCACHE_DIR: /var/cache/ccache
    steps:
      # Without git the checkout is only an archive, and the checks read the repository.
      - name: Install git
        run: |
          apt-get update -q
          apt-get install -q -y --no-install-recommends ca-certificates git zstd
          git config --global --add safe.directory '*'
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: ${{ env.CCACHE_DIR }}
          key: ccache-${{ github.sha }}
          restore-keys: ccache-
      - run: .ci/run
