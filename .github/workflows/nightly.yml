# Fuzzes each main pass in shards, and fails on a finding that corpus/known.toml lacks or on a missing shard.
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  PASSES: '["si-load-store-opt", "hexagon-copy-combine", "hexagon-packetizer", "packets", "arm-ldst-opt", "aarch64-ldst-opt"]'
  SHARDS: 2
  TIME: 45m
  APT_INSTALL: apt-get install -y -q --no-install-recommends libz3-4

jobs:
  build:
    runs-on: ubuntu-latest
    container: rust:1-bookworm
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@v4
      - run: scripts/setup build && cargo build --locked --profile dist -p passproof
      - uses: actions/upload-artifact@v4
        with:
          name: passproof
          path: target/dist/passproof
      - id: plan
        run: echo "matrix={\"pass\":$PASSES,\"shard\":[$(seq -s , "$SHARDS")]}" >> "$GITHUB_OUTPUT"

  fuzz:
    needs: build
    runs-on: ubuntu-latest
    container: rust:1-bookworm
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.build.outputs.matrix) }}
    env:
      PASS: ${{ matrix.pass }}
      SHARD: ${{ matrix.shard }}
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update -q && $APT_INSTALL llvm-22
      - uses: actions/download-artifact@v4
        with:
          name: passproof
      - uses: actions/cache@v4
        with:
          path: kept
          key: corpus-${{ matrix.pass }}-${{ matrix.shard }}-${{ github.run_id }}
          restore-keys: corpus-${{ matrix.pass }}-${{ matrix.shard }}-
      - name: Fuzz, and leave findings to the triage
        run: |
          chmod +x passproof
          ./passproof fuzz --pass "$PASS" --time "$TIME" --seed "$GITHUB_RUN_ID" --shard "$SHARD/$SHARDS" \
            --corpus kept --known corpus/known.toml --out out || [ $? = 1 ]
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.pass }}-${{ matrix.shard }}
          path: out

  triage:
    needs: [build, fuzz]
    if: ${{ !cancelled() && needs.build.result == 'success' }}
    runs-on: ubuntu-latest
    container: rust:1-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update -q && $APT_INSTALL llvm-13 llvm-14 llvm-15 llvm-16 llvm-19 llvm-22
      - uses: actions/download-artifact@v4
        with:
          path: night
      - name: Triage, naming every shard so that a missing one fails
        run: |
          chmod +x night/passproof/passproof
          set --
          for pass in $(echo "$PASSES" | tr -d '[]",'); do
            for shard in $(seq "$SHARDS"); do set -- "$@" "night/shard-$pass-$shard"; done
          done
          night/passproof/passproof triage "$@" --known corpus/known.toml --out report
      - if: always()
        run: cat report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report
          path: report
