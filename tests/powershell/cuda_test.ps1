# The search for CUDA and cuDNN. Whatever is missing, no build for the CPU comes of it.

$Cuda = @{ EnableCUDA = $true }

function Add-StudioAndGpuProduct([string[]]$Toolsets = '14.44.35207') {
    Add-VisualStudio 2022 $Toolsets
    Set-Product 'CUDA 12.9, compiled for compute capability 6.0 and later\r\ncuDNN 9.19.0'
}

Test-Machine 'no CUDA, however it is asked for' {
    Add-StudioAndGpuProduct
    foreach ($request in $Cuda, @{ EnableCUDNN = $true }, @{ Preset = 'msvc-cuda' }) {
        Assert-Refuses $request 'CUDA Toolkit 12 or 13 was not found', 'CUDA_PATH: not set', 'the PATH: no nvcc.exe',
            "${Toolkits}: no toolkit"
    }
    Assert-Lacks (Get-Calls) 'git.exe'
}

Test-Machine 'each toolkit that will not do is named with its fault' {
    Add-StudioAndGpuProduct
    $env:CUDA_PATH = 'Q:\gone'
    foreach ($version in '11.8', '12.1', '12.2', '12.3') { Add-Cuda $version }
    Remove-Path "$Toolkits/v12.1/bin/cublasLt64_12.dll"
    Remove-Path "$Toolkits/v12.2/include"
    New-Program "$Toolkits/v12.3/bin/nvcc.exe" 'exit 1'
    Assert-Refuses $Cuda 'Q:\gone: no bin\nvcc.exe', 'v11.8: version 11.8', 'v12.1: no cublasLt64_*.dll',
        'v12.2: no include\crt\host_config.h', 'v12.3: its nvcc.exe does not run'
}

Test-Machine 'CUDA_PATH comes first, then the PATH, then the newest installed' {
    Add-StudioAndGpuProduct
    $env:CUDNN_ROOT = "$Machine/cudnn"
    Add-Cudnn $env:CUDNN_ROOT
    foreach ($version in '11.8', '12.6', '12.9', '12.10') { Add-Cuda $version }
    $env:CUDA_PATH = "$Toolkits/v11.8"
    Assert-Builds $Cuda 'CUDA 12.10: '
    Add-Cuda 12.4 -Root "$Machine/own"
    $env:PATH += ":$Machine/own/bin"
    Assert-Builds $Cuda "CUDA 12.4: $Machine/own"
    $env:CUDA_PATH = "$Toolkits/v12.6/"
    Assert-Builds $Cuda 'CUDA 12.6: '
    Assert-Contains (Get-Calls) "--preset msvc-cuda -DCMAKE_CUDA_COMPILER=$Toolkits/v12.6/bin/nvcc.exe", '-DSTOKER_GPU=ON'
}

Test-Machine 'no cuDNN' {
    Add-StudioAndGpuProduct
    Add-Cuda 12.9
    Assert-Refuses $Cuda 'cuDNN 9 for CUDA 12 was not found', 'CUDNN_ROOT: not set', 'CUDNN: not set',
        "$Toolkits/v12.9: no include\cudnn.h", "$Programs/NVIDIA/CUDNN: no cuDNN"
}

Test-Machine 'each cuDNN that will not do is named with its fault' {
    Add-StudioAndGpuProduct
    Add-Cuda 13.0
    $env:CUDNN_ROOT = "$Machine/cudnn-windows-x86_64-9.19.0.56_cuda12-archive"
    Add-Cudnn $env:CUDNN_ROOT
    $env:CUDNN = "$Machine/eight"
    New-File "$Machine/eight/include/cudnn.h"
    Add-Cudnn "$Toolkits/v13.0"
    Remove-Path "$Toolkits/v13.0/bin/cudnn_heuristic64_9.dll"
    Add-Cudnn "$Programs/NVIDIA/CUDNN/v9.5" include/12.6 bin/12.6
    Assert-Refuses $Cuda 'archive: made for CUDA 12', 'eight: older than version 9', 'v13.0: no cudnn_heuristic64_9.dll',
        'v9.5: made for CUDA 12.6'
}

foreach ($layout in @('include', 'bin'), @('include', 'bin/x64'), @('include/12.9', 'bin/12.9'), @('include/12.9', 'bin/12.9/x64')) {
    Test-Machine "cuDNN with $($layout -join ' and ')" {
        Add-StudioAndGpuProduct
        Add-Cuda 12.6
        $cudnn = "$Programs/NVIDIA/CUDNN/v9.19"
        Add-Cudnn "$Programs/NVIDIA/CUDNN/v9.5" include/12.6 bin/12.6
        Add-Cudnn $cudnn @layout
        if ($layout[0] -ne 'include') { Add-Cudnn $cudnn include/13.1 bin/13.1/x64 }
        Assert-Builds $Cuda
        Assert-Contains (Get-Calls) "-DCUDNN_INCLUDE_DIR=$cudnn/$($layout[0]) "
        foreach ($file in [IO.Directory]::GetFiles("$cudnn/$($layout[1])")) { Assert-Delivered $file }
        Assert-Delivered "$Toolkits/v12.6/bin/cublasLt64_12.dll"
    }
}

Test-Machine "of CUDA 13's DLLs, only those that cuDNN loads are copied" {
    Add-StudioAndGpuProduct
    Add-Cuda 13.0
    Add-Cudnn "$Toolkits/v13.0"
    # As a 32-bit PowerShell has them.
    $env:ProgramW6432 = $Programs
    $env:ProgramFiles = "$Programs (x86)"
    Assert-Lacks (Invoke-Build 0 $Cuda) 'CPU only'
    foreach ($name in 'cublasLt64_13', 'nvrtc64_130_0', 'nvrtc-builtins64_130') { Assert-Delivered "$Toolkits/v13.0/bin/x64/$name.dll" }
    Assert-True (-not ([IO.Directory]::GetFiles($Clone) -match 'cufft64|\.alt\.dll')) 'no other is copied'
}

Test-Machine 'the compiler is the newest that nvcc accepts' {
    Add-StudioAndGpuProduct 14.50.35717
    Add-Cuda 12.3 -RefusedMsvc 1940
    Add-Cudnn "$Toolkits/v12.3"
    Assert-Refuses $Cuda 'CUDA 12.3 needs an MSVC older than 14.40', '14.50.35717 in '
    Add-VisualStudio 2022 14.38.33130, 14.39.33519, 14.40.33807
    Assert-Builds $Cuda 'MSVC 14.39.33519'
    Assert-Contains (Get-Calls) '-vcvars_ver=14.39.33519'
    Assert-Delivered "$Programs/Microsoft Visual Studio/2022/VC/Redist/MSVC/14.50.35717/x64/Microsoft.VC143.CRT/msvcp140.dll"
}

Test-Machine 'an executable without CUDA, or without cuDNN, is a failure' {
    Add-VisualStudio 2022 14.44.35207
    Add-Cuda 12.9
    Add-Cudnn "$Toolkits/v12.9"
    Assert-Fails $Cuda 'was built without it'
    Set-Product 'CUDA 12.9, compiled for compute capability 6.0 and later\r\ncuDNN 9 cannot be loaded'
    Assert-Fails $Cuda 'cannot load cuDNN'
}
