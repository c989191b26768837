# Proves a CMake build in shards, and joins their reports. Copy it to .github/workflows in your project.
# It fails on a new finding and on a missing shard. The image must have passproof and your clang.
name: prove the build

on: [push]

permissions:
  contents: read

env:
  SHARDS: 4

jobs:
  check:
    runs-on: ubuntu-latest
    container: your-toolchain-image
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    env:
      SHARD: ${{ matrix.shard }}
    steps:
      - uses: actions/checkout@v4
      - run: cmake -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON && cmake --build build
      - uses: actions/cache@v4
        with:
          path: verdicts
          key: verdicts-${{ matrix.shard }}-${{ github.run_id }}
          restore-keys: verdicts-${{ matrix.shard }}-
      - name: Check, and leave findings to the triage
        run: |
          passproof check --compile-commands build/compile_commands.json --pass all --allow-undecided \
            --shard "$SHARD/$SHARDS" --cache verdicts --out out || [ $? = 1 ]
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: out

  report:
    needs: check
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    container: your-toolchain-image
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: shards
      - run: passproof triage shards --out report
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report
          path: report
