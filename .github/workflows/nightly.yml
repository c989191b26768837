# Runs each campaign of scripts/nightly-campaigns in shards, and fails on a finding that corpus/known.toml lacks or on a missing shard.
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  SHARDS: 2
  TIME: 45m
  APT_INSTALL: apt-get install -y -q --no-install-recommends libz3-4 lld-22 qemu-user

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
        run: |
          names=$(sed '/^#/d; s/ .*//; s/.*/"&"/' scripts/nightly-campaigns | paste -s -d ,)
          echo "matrix={\"campaign\":[$names],\"shard\":[$(seq -s , "$SHARDS")]}" >> "$GITHUB_OUTPUT"

  fuzz:
    needs: build
    runs-on: ubuntu-latest
    container: rust:1-bookworm
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.build.outputs.matrix) }}
    env:
      CAMPAIGN: ${{ matrix.campaign }}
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
          key: corpus-${{ matrix.campaign }}-${{ matrix.shard }}-${{ github.run_id }}
          restore-keys: corpus-${{ matrix.campaign }}-${{ matrix.shard }}-
      - name: Fuzz, and leave findings to the triage
        run: |
          chmod +x passproof
          ./passproof fuzz $(sed -n "s/^$CAMPAIGN  *//p" scripts/nightly-campaigns) \
            --time "$TIME" --seed "$GITHUB_RUN_ID" --shard "$SHARD/$SHARDS" \
            --corpus kept --known corpus/known.toml --out out || [ $? = 1 ]
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.campaign }}-${{ matrix.shard }}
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
          for campaign in $(sed '/^#/d; s/ .*//' scripts/nightly-campaigns); do
            for shard in $(seq "$SHARDS"); do set -- "$@" "night/shard-$campaign-$shard"; done
          done
          night/passproof/passproof triage "$@" --known corpus/known.toml --search 20m --out report
      - if: always()
        run: cat report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report
          path: report
