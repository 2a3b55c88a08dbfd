name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      # The toolchains and NVIDIA's libraries need more than the 14 GB that a runner promises.
      - name: Make room
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /usr/local/.ghcup /opt/hostedtoolcache/CodeQL

      - name: Build the machine
        run: docker build --file .ci/Dockerfile --tag cuload-ci .

      # The tests make namespaces and turn off address randomisation, which Docker's defaults forbid.
      - name: Test and lint
        run: docker run --rm --init --privileged --env CI cuload-ci
