# For .github/workflows: builds once, sweeps in shards, and merges. The merge decides the result.
name: Nightly sweep

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      # Point this at the copy of Seedbed that your Cargo.toml uses.
      - run: cargo install --locked --path vendor/seedbed/sim/cli
      - run: cargo seedbed list --workspace --release --locked --bundle bundle
      # An artifact by itself would lose the permission to execute.
      - run: tar cf bundle.tar bundle
      - uses: actions/upload-artifact@v4
        with:
          name: bundle
          path: bundle.tar

  sweep:
    needs: build
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [0, 1, 2, 3]
    steps:
      # Only for claims that copy files from the source tree.
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: bundle
      - run: tar xf bundle.tar
      - name: Sweep
        env:
          INDEX: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
        # Violated (1) and undecided (3) are for the merge to report.
        run: |
          bundle/cargo-seedbed sweep --binaries bundle --for 2h \
            --shard "$INDEX/$SHARDS" --out "shards/$INDEX" || [[ $? == [13] ]]
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: shards

  merge:
    needs: [build, sweep]
    if: always() && needs.build.result == 'success'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: bundle
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          merge-multiple: true
          path: shards
      - run: tar xf bundle.tar
      - run: bundle/cargo-seedbed merge shards/* --out sweep
      - if: always()
        run: cat sweep/summary.md >> "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: sweep
          path: sweep
