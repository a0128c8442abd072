name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    # The formatter's output and the instruction counts are those of Debian 12's tools.
    container: python:3.11-bookworm
    timeout-minutes: 60
    env:
      TOKMOTE_CACHE: /tmp/tokmote-cache
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: |
            /tmp/tokmote-cache/downloads
            /tmp/tokmote-cache/wheels
          key: inputs-${{ hashFiles('host/tokmote/sources/downloads.py', 'tools/llama_build.py') }}
      - run: bash .ci/run
