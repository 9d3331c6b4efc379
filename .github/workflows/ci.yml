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
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      # Ubuntu's default level refuses every perf event, and the live tests record their own programs.
      - run: sudo sysctl kernel.perf_event_paranoid=2
      - run: .ci/run
