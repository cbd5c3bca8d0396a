# The runners have no GPU, so the CUDA back end is compiled and not run. Nor have they the `shared` folder, so the
# tests that need it skip themselves.
name: Build

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  CUDAARCHS: "86"

jobs:
  ubuntu:
    name: Ubuntu, GCC, CUDA 13
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - name: Install CUDA
        uses: Jimver/cuda-toolkit@v0.2.35
        with:
          cuda: 13.0.2
          method: network
          sub-packages: '["nvcc", "cudart-dev", "cccl", "nvrtc"]'
          non-cuda-sub-packages: '["libcublas"]'
      # Later releases of cuDNN want a driver even to plan a convolution.
      - name: Install cuDNN and NCCL
        run: >-
          sudo apt-get install --yes --no-install-recommends
          libcudnn9-{,dev-,headers-}cuda-13=9.19.0.56-1 libnccl{2,-dev}=2.28.9-1+cuda13.0
      - name: Build and test
        run: make test GPU=1 NCCL=1 OPENCV=1 ONEDNN=1
      - name: Train the example
        run: make example GPU=1 NCCL=1 OPENCV=1 ONEDNN=1
      - name: Test build.ps1
        run: pwsh -NoProfile tests/powershell/run.ps1

  windows:
    name: Windows, MSVC, ${{ matrix.name }}
    runs-on: windows-2022
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: CPU, cuda: false, command: powershell -File build.ps1 -Test -Example }
          - { name: CUDA 12, cuda: true, command: pwsh -File build.ps1 -EnableCUDA -EnableCUDNN -EnableOPENCV -Test }
    steps:
      - uses: actions/checkout@v5
      - name: Keep what vcpkg builds
        uses: actions/cache@v5
        with:
          path: ~/AppData/Local/vcpkg/archives
          # A new compiler makes new packages, so each run saves what it has.
          key: vcpkg-${{ matrix.cuda }}-${{ hashFiles('vcpkg.json') }}-${{ github.run_id }}
          restore-keys: vcpkg-${{ matrix.cuda }}-${{ hashFiles('vcpkg.json') }}-
      - name: Install CUDA
        if: matrix.cuda
        uses: Jimver/cuda-toolkit@v0.2.35
        with:
          cuda: 12.9.1
          method: network
          sub-packages: '["nvcc", "cudart", "thrust", "cublas", "nvrtc"]'
      - name: Install cuDNN
        if: matrix.cuda
        shell: pwsh
        run: |
          $name = 'cudnn-windows-x86_64-9.19.0.56_cuda12-archive'
          $archive = "$env:RUNNER_TEMP\cudnn.zip"
          Invoke-WebRequest "https://developer.download.nvidia.com/compute/cudnn/redist/cudnn/windows-x86_64/$name.zip" -OutFile $archive
          Expand-Archive $archive $env:RUNNER_TEMP
          "CUDNN_ROOT=$env:RUNNER_TEMP\$name" >> $env:GITHUB_ENV
      - name: Build and test
        shell: cmd
        run: ${{ matrix.command }}
