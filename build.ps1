<#
.SYNOPSIS
Builds darknet.exe, darknet.dll and stoker.dll, and puts them in this folder with the DLLs that they need.

.DESCRIPTION
Finds Visual Studio, CMake, CUDA and cuDNN, and has vcpkg build the other libraries. It asks no questions.
On Linux it builds with the libraries that are installed. docs/windows.md says where it looks for each tool.

.EXAMPLE
.\build.ps1 -EnableCUDA -EnableCUDNN -EnableOPENCV

.EXAMPLE
powershell -ExecutionPolicy Bypass -File build.ps1 -Test -Example
#>
#Requires -Version 5.1
[CmdletBinding(PositionalBinding = $false)]
param(
    # Computes on NVIDIA GPUs, or fails and says where it looked for CUDA and cuDNN.
    [switch]$EnableCUDA,
    # The same: the GPU build always has cuDNN.
    [switch]$EnableCUDNN,
    # Adds video, TIFF and WebP.
    [switch]$EnableOPENCV,
    # Leaves out darknet.dll and stoker.dll, which only other programs need.
    [switch]$DisableLibraries,
    # Builds and runs the tests.
    [switch]$Test,
    # Trains a small detector on pictures that it draws.
    [switch]$Example,
    # A configuration of CMakePresets.json, in place of the one that the switches choose.
    [string]$Preset,
    # CMake variables, as in -Define STOKER_ONEDNN=ON,STOKER_WERROR=ON
    [string[]]$Define = @(),
    # The folder for the executable and its DLLs, in place of this one.
    [string]$Destination,
    # How many compilers, or tests, run at once.
    [ValidateRange(1, 4096)][int]$Jobs = [Environment]::ProcessorCount,
    # Darknet's script needs this to use vcpkg. Here it changes nothing.
    [switch]$UseVCPKG,
    # Darknet's script needs this to ask no questions. Here it changes nothing.
    [switch]$DisableInteractive
)

Set-StrictMode -Version 3
$ErrorActionPreference = 'Stop'
foreach ($part in 'Common', 'CMake', 'Cuda', 'VisualStudio', 'Vcpkg', 'Delivery', 'Example') {
    . (Join-Path $PSScriptRoot "scripts/powershell/$part.ps1")
}

# Makes this process a developer prompt. All that can be missing is found before anything is fetched or built.
function Initialize-Msvc([string]$Root, [bool]$WithCuda) {
    $cuda = $null
    $definitions = @()
    $libraries = @()
    if ($WithCuda) {
        $cuda = Find-Cuda
        $cudnn = Find-Cudnn $cuda
        Write-Host "CUDA $($cuda.Version): $($cuda.Root)"
        Write-Host "cuDNN: $($cudnn.Bin)"
        $definitions += New-PathDefinition CMAKE_CUDA_COMPILER $cuda.Nvcc
        $definitions += New-PathDefinition CUDNN_INCLUDE_DIR $cudnn.Include
        $libraries += $cuda.Libraries + $cudnn.Libraries
    }
    $msvc = Find-Msvc $cuda
    Write-Host "MSVC $($msvc.Version): $($msvc.VisualStudio)"
    $cmake = Find-CMake $msvc.VisualStudio
    $definitions += New-PathDefinition CMAKE_MAKE_PROGRAM (Find-Ninja $msvc.VisualStudio)
    $libraries += Find-MsvcRuntime $msvc

    $vcpkg = Initialize-Vcpkg $Root
    Write-Host "vcpkg: $vcpkg"
    $definitions += New-PathDefinition VCPKG_OVERLAY_TRIPLETS (New-VcpkgTriplets $Root $msvc)
    # The developer prompt sets VCPKG_ROOT too, so ours comes after it.
    Enter-DeveloperPrompt $msvc
    $env:VCPKG_ROOT = $vcpkg
    $env:VCPKG_VISUAL_STUDIO_PATH = $msvc.VisualStudio
    @{
        CMake       = $cmake
        Definitions = $definitions
        Libraries   = $libraries
        Identity    = (@($msvc.Compiler, $vcpkg, $env:CUDAARCHS) + $definitions) -join "`n"
    }
}

$root = $PSScriptRoot
$environment = Get-Environment
if (-not $Destination) { $Destination = $root }
$Destination = $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($Destination)
Push-Location -LiteralPath $root
try {
    $withCuda = $EnableCUDA -or $EnableCUDNN -or $Preset -eq 'msvc-cuda'
    # A switch that is left out is off, unless a preset was named to decide it.
    $switches = @("-DSTOKER_TESTS=$(Format-Switch $Test)")
    if ($withCuda -or -not $Preset) { $switches += "-DSTOKER_GPU=$(Format-Switch $withCuda)" }
    if ($EnableOPENCV -or -not $Preset) { $switches += "-DSTOKER_OPENCV=$(Format-Switch $EnableOPENCV)" }
    if ($DisableLibraries -or -not $Preset) { $switches += "-DSTOKER_LIBSO=$(Format-Switch (-not $DisableLibraries))" }
    $switches += ConvertTo-Definitions $Define
    if (-not $Preset) { $Preset = Select-Preset $withCuda }
    if ($Preset -eq 'mingw') { Stop-Build 'The preset mingw is built on Linux, by `make windows`.' }
    $folder = Get-PresetFolder $root $Preset

    if ($Preset -like 'msvc*') {
        $tools = Initialize-Msvc $root $withCuda
        Reset-StaleBuild $folder $tools.Identity
    } else {
        $tools = @{ CMake = (Find-CMake); Definitions = @(); Libraries = @() }
        # As the Makefile does, with which it may share the folder.
        if (-not $env:CMAKE_GENERATOR -and (Find-OnPath ninja)) { $env:CMAKE_GENERATOR = 'Ninja' }
    }

    Invoke-Step 'Configuring' $tools.CMake (@('--preset', $Preset) + $tools.Definitions + $switches)
    $targets = @('all')
    if ($Example) { $targets += 'draw_shapes' }
    Invoke-Step 'Building' $tools.CMake (@('--build', $folder, '--parallel', $Jobs, '--target') + $targets)

    $darknet = Copy-Product $folder $tools.Libraries $Destination
    $hasCuda = Confirm-Product $darknet $withCuda
    if ($Test) {
        # The tests run the executable in the build folder, which has none of NVIDIA's DLLs.
        $env:PATH = $Destination + [IO.Path]::PathSeparator + $env:PATH
        $ctest = Join-Path (Split-Path $tools.CMake) (Get-ProgramName ctest)
        Invoke-Step 'Testing' $ctest @('--test-dir', $folder, '--parallel', $Jobs, '--output-on-failure', '--no-tests=error')
    }
    if ($Example) { Invoke-Example $root $folder $darknet }

    Write-Host "`nBuilt $darknet"
    if (-not $hasCuda) { Write-Host 'It computes on the CPU only. For an NVIDIA GPU, add -EnableCUDA.' }
} catch [ApplicationException] {
    Write-Host "`nbuild.ps1: $($_.Exception.Message)" -ForegroundColor Red
    exit 1
} finally {
    # The script runs in its caller's process.
    Pop-Location
    Set-Environment $environment
}
exit 0
