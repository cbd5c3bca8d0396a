# The search for Visual Studio, CMake, Ninja and vcpkg.

$Bundled = 'Common7/IDE/CommonExtensions/Microsoft/CMake'

Test-Machine 'no Visual Studio' {
    Assert-Refuses @{} 'Visual Studio was not found', "$Programs (x86)/Microsoft Visual Studio/Installer/vswhere.exe"
}

Test-Machine 'Visual Studios that are too old, or have no C++' {
    Add-VisualStudio 2019 14.29.30133
    Add-VisualStudio 2022 @()
    Assert-Refuses @{} 'MSVC 14.32 or later', 'Visual Studio/2019', 'Visual Studio/2022', 'Desktop development with C++'
}

Test-Machine 'the newest compiler is taken, and its environment reaches CMake' {
    Add-VisualStudio 2022 14.38.33130, 14.44.35207
    Add-VisualStudio 18 14.50.35717, 14.9.1
    Assert-Builds
    $studio = "$Programs/Microsoft Visual Studio/18"
    Assert-Contains (Get-Calls) "INCLUDE=$studio/VC/Tools/MSVC/14.50.35717/include; STUDIO=$studio;",
        "$studio/$Bundled/CMake/bin/cmake.exe --preset msvc -DCMAKE_MAKE_PROGRAM=$studio/$Bundled/Ninja/ninja.exe"
}

Test-Machine 'a developer prompt for x86 leaves no trace' {
    Add-VisualStudio 2022 14.44.35207
    $env:__VSCMD_PREINIT_PATH = $env:PATH
    $env:PATH += ':/x86-tools'
    $env:INCLUDE = '/x86-headers'
    Assert-Builds @{ Test = $true }
    Assert-Lacks (Get-Calls) '/x86-'
}

Test-Machine 'a developer prompt that fails, or has no SDK' {
    Add-VisualStudio 2022 14.44.35207
    Remove-Path "$Machine/sdk"
    Assert-Refuses @{} 'The Windows SDK was not found'
    $env:PROMPT_STATUS = 1
    Assert-Refuses @{} 'could not set up its compiler', 'vcvars64.bat" -vcvars_ver=14.44.35207'
}

Test-Machine 'CMake and Ninja outside Visual Studio' {
    Add-VisualStudio 2022 14.44.35207
    Remove-Path "$Programs/Microsoft Visual Studio/2022/$Bundled"
    Add-CMake "$Machine/bin" 3.9.6
    Assert-Refuses @{} 'CMake 3.21 or later', "$Machine/bin/cmake.exe: version 3.9", "$Programs/CMake/bin/cmake.exe: not there"
    Add-CMake "$Programs/CMake/bin" 4.1.2
    Assert-Refuses @{} 'Ninja was not found', 'C++ CMake tools for Windows'
    New-Program "$Machine/bin/ninja.exe"
    Assert-Builds
    Assert-Contains (Get-Calls) "$Programs/CMake/bin/cmake.exe --preset msvc -DCMAKE_MAKE_PROGRAM=$Machine/bin/ninja.exe"
}

Test-Machine 'vcpkg compiles with the MSVC that CUDA accepts' {
    Add-VisualStudio 2026 14.44.35207, 14.50.35717
    Add-Cuda 12.9
    Add-Cudnn "$Toolkits/v12.9"
    Set-Product 'CUDA 12.9, compiled for compute capability 6.0 and later\r\ncuDNN 9.19.0'
    Assert-Builds @{ EnableCUDA = $true }
    $triplets = "$Clone/build/triplets/14.44.35207"
    Assert-Contains (Get-Calls) "-DVCPKG_OVERLAY_TRIPLETS=$triplets"
    Assert-Contains ([IO.File]::ReadAllText("$triplets/x64-windows-release.cmake")) 'TOOLSET_VERSION 14.44.35207)', 'BUILD_TYPE release'
}

Test-Machine 'no Git' {
    Add-VisualStudio 2022 14.44.35207
    Remove-Path "$Machine/bin/git.exe"
    Assert-Refuses @{} 'Install Git for Windows'
}

Test-Machine 'vcpkg is fetched once, even after a download that failed' {
    Add-VisualStudio 2022 14.44.35207
    [IO.Directory]::Move($Upstream, "$Machine/away")
    Assert-Refuses @{} 'Fetching vcpkg failed'
    [IO.Directory]::Move("$Machine/away", $Upstream)
    Assert-Builds
    Assert-Contains (Get-Calls) "VCPKG_ROOT=$Clone/build/vcpkg;"
    Assert-True ((& $RealGit -C "$Clone/build/vcpkg" rev-parse HEAD) -eq $Baseline) 'it is at the baseline'
    Remove-Path $Upstream
    Assert-Builds
}

Test-Machine 'VCPKG_ROOT is used only if it has reached the baseline' {
    Add-VisualStudio 2022 14.44.35207
    $env:VCPKG_ROOT = $Upstream
    Assert-Builds
    Assert-Contains (Get-Calls) "VCPKG_ROOT=$Upstream;"
    Assert-Lacks (Get-Calls) ' fetch '
    & $RealGit -C $Upstream checkout --quiet HEAD~
    Assert-Builds @{} 'VCPKG_ROOT is passed over'
    Assert-Contains (Get-Calls) "VCPKG_ROOT=$Clone/build/vcpkg;"
    Assert-True ((& $RealGit -C $Upstream rev-parse HEAD) -ne $Baseline) "the user's clone is left alone"
}

Test-Machine 'CMake starts afresh only when a tool has changed' {
    Add-VisualStudio 2022 14.43.34808
    Assert-Builds
    $cache = "$Clone/build/msvc/CMakeCache.txt"
    New-File $cache
    Assert-Builds
    Assert-True ([IO.File]::Exists($cache)) 'the cache is kept'
    Add-VisualStudio 2022 14.44.35207
    Assert-Builds
    Assert-True (-not [IO.File]::Exists($cache)) 'the cache is gone'
}
