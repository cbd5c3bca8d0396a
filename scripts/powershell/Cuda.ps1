# Finds the CUDA Toolkit and cuDNN on Windows.

# Returns the toolkit in a folder, or a text that says why there is none.
function Read-Cuda([string]$Root) {
    $nvcc = Join-Folder $Root 'bin/nvcc.exe'
    if (-not [IO.File]::Exists($nvcc)) { return 'no bin\nvcc.exe' }
    if ((Read-Program $nvcc '--version').Text -notmatch 'release (\d+\.\d+)') { return 'its nvcc.exe does not run' }
    $version = [version]$Matches[1]
    if ($version.Major -lt 12) { return "version $version" }
    if (-not (Test-File $Root 'include/crt/host_config.h')) { return 'no include\crt\host_config.h' }

    # cuDNN loads these when it plans a convolution, and ends the process if it cannot. CUDA 13 has them in bin\x64.
    $libraries = @()
    foreach ($pattern in 'cublasLt64_*.dll', 'cublas64_*.dll', 'nvrtc64_*_0.dll', 'nvrtc-builtins64_*.dll') {
        $found = @('bin', 'bin/x64' | ForEach-Object { Get-Files (Join-Folder $Root $_) $pattern })
        if (-not $found) { return "no $pattern; add cuBLAS and NVRTC in the toolkit's installer" }
        $libraries += $found
    }

    # The toolkit states there the first MSVC that it refuses.
    $refused = [int]::MaxValue
    $header = [IO.File]::ReadAllText((Join-Folder $Root 'include/crt/host_config.h'))
    if ($header -match '_MSC_VER < \d+ \|\| _MSC_VER >= (\d+)') { $refused = [int]$Matches[1] }
    @{ Root = $Root; Nvcc = $nvcc; Version = $version; Libraries = $libraries; FirstRefusedMsvc = $refused }
}

function Find-Cuda {
    $roots = @()
    $looked = @()
    if ($env:CUDA_PATH) { $roots += $env:CUDA_PATH } else { $looked += 'CUDA_PATH: not set' }
    $onPath = @(Find-OnPath nvcc | ForEach-Object { Split-Path (Split-Path $_) })
    if ($onPath) { $roots += $onPath } else { $looked += 'the PATH: no nvcc.exe' }
    $parent = Join-Folder (Get-ProgramFiles) 'NVIDIA GPU Computing Toolkit/CUDA'
    $installed = @(Get-VersionFolders $parent | ForEach-Object { $_.Path })
    if ($installed) { $roots += $installed } else { $looked += "${parent}: no toolkit" }

    foreach ($root in $roots | Select-Object -Unique) {
        $cuda = Read-Cuda $root
        if ($cuda -isnot [string]) { return $cuda }
        $looked += "${root}: $cuda"
    }
    Stop-Build 'CUDA was asked for, but the CUDA Toolkit 12 or 13 was not found. Looked at:' $looked `
        'Install it, or set CUDA_PATH to its folder.'
}

# Returns the cuDNN in a folder, or a text that says why there is none.
# An archive has include\ and bin\. The installer has include\12.9\ and bin\12.9\, once for each CUDA.
# In both, newer releases have the DLLs one level down, in x64\.
function Read-Cudnn([string]$Root, [int]$CudaMajor) {
    if ($Root -match '_cuda(\d+)-archive' -and [int]$Matches[1] -ne $CudaMajor) { return "made for CUDA $($Matches[1])" }
    $flavours = @(Get-VersionFolders (Join-Folder $Root 'include'))
    $flavour = ''
    if ($flavours) {
        $fitting = @($flavours | Where-Object { $_.Version.Major -eq $CudaMajor })
        if (-not $fitting) { return "made for CUDA $($flavours.Version -join ' and ')" }
        $flavour = '/' + [IO.Path]::GetFileName($fitting[0].Path)
    }
    $include = Join-Folder $Root "include$flavour"
    if (-not (Test-File $include 'cudnn.h')) { return 'no include\cudnn.h' }
    if (-not (Test-File $include 'cudnn_graph.h')) { return 'older than version 9' }

    $bin = Join-Folder $Root "bin$flavour"
    if (Test-File $bin 'x64/cudnn64_9.dll') { $bin = Join-Folder $bin 'x64' }
    foreach ($part in '', '_graph', '_heuristic', '_engines_precompiled', '_engines_runtime_compiled') {
        if (-not (Test-File $bin "cudnn${part}64_9.dll")) { return "no cudnn${part}64_9.dll in $bin" }
    }
    @{ Include = $include; Bin = $bin; Libraries = @(Get-Files $bin 'cudnn*64_9.dll') }
}

function Find-Cudnn($Cuda) {
    $roots = @()
    $looked = @()
    # Darknet's instructions set the second, and NVIDIA's the third.
    foreach ($name in 'CUDNN_ROOT', 'CUDNN', 'CUDNN_PATH') {
        $value = [Environment]::GetEnvironmentVariable($name)
        if ($value) { $roots += $value } else { $looked += "${name}: not set" }
    }
    $roots += $Cuda.Root
    $parent = Join-Folder (Get-ProgramFiles) 'NVIDIA/CUDNN'
    $installed = @(Get-VersionFolders $parent | ForEach-Object { $_.Path })
    if ($installed) { $roots += $installed } else { $looked += "${parent}: no cuDNN" }

    foreach ($root in $roots | Select-Object -Unique) {
        $cudnn = Read-Cudnn $root $Cuda.Version.Major
        if ($cudnn -isnot [string]) { return $cudnn }
        $looked += "${root}: $cudnn"
    }
    Stop-Build "CUDA was asked for, but cuDNN 9 for CUDA $($Cuda.Version.Major) was not found. Looked at:" $looked `
        'Install it, or unpack its archive and set CUDNN_ROOT to the folder that holds include and bin.'
}
