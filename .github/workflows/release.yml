name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  binary:
    strategy:
      matrix:
        include:
          - { os: ubuntu-latest, name: linux-x64 }
          - { os: ubuntu-24.04-arm, name: linux-arm64 }
          - { os: macos-latest, name: macos-arm64 }
          - { os: windows-latest, name: windows-x64, suffix: .exe }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    env:
      BINARY: toolloop-${{ matrix.name }}${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: npm ci && npm run compile
      - name: Run the demo with the binary alone
        run: |
          mkdir release
          mv "build/deno/toolloop${{ matrix.suffix }}" "release/$BINARY"
          rm -rf node_modules
          cd release && "./$BINARY" demo --offline
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ env.BINARY }}
          path: release/${{ env.BINARY }}

  publish:
    needs: binary
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: actions/download-artifact@v4
        with:
          path: release
          merge-multiple: true
      - run: npm ci && npm pack --pack-destination release
      - run: gh release create "$GITHUB_REF_NAME" release/* --notes-file CHANGELOG.md
        env:
          GH_TOKEN: ${{ github.token }}
