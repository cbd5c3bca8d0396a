# Provides a vcpkg that knows the versions which vcpkg.json asks for.

$VcpkgRepository = 'https://github.com/microsoft/vcpkg.git'

# A clone that has not reached the baseline lacks its ports, and the scripts that they need.
function Test-VcpkgReaches([string]$Git, [string]$Folder, [string]$Baseline) {
    (Test-File $Folder 'scripts/buildsystems/vcpkg.cmake') -and
    (Read-Program $Git "-C `"$(Join-Folder $Folder '.')`" merge-base --is-ancestor $Baseline HEAD").Status -eq 0
}

# Returns the folder: VCPKG_ROOT if it will do, and otherwise a clone in build\vcpkg. The user's is never updated.
function Initialize-Vcpkg([string]$Root) {
    $baseline = ([IO.File]::ReadAllText((Join-Folder $Root 'vcpkg.json')) | ConvertFrom-Json).'builtin-baseline'
    $git = Find-OnPath git | Select-Object -First 1
    if (-not $git) { Stop-Build 'vcpkg needs git.exe, which is not on the PATH. Install Git for Windows.' }
    $env:GIT_TERMINAL_PROMPT = '0'

    if ($env:VCPKG_ROOT) {
        if (Test-VcpkgReaches $git $env:VCPKG_ROOT $baseline) { return $env:VCPKG_ROOT.Trim('"').TrimEnd('\') }
        Write-Host "VCPKG_ROOT is passed over: $env:VCPKG_ROOT is not a clone of vcpkg that has reached $baseline."
    }
    $folder = Join-Folder $Root 'build/vcpkg'
    if (-not (Test-VcpkgReaches $git $folder $baseline)) {
        # Each step can be repeated, so a download that broke off is no obstacle.
        foreach ($arguments in @('init', '--quiet', $folder),
            @('-C', $folder, 'fetch', $VcpkgRepository, $baseline),
            @('-C', $folder, 'checkout', '--quiet', '--force', '--detach', $baseline)) {
            Invoke-Step 'Fetching vcpkg' $git $arguments | Out-Host
        }
        # vcpkg's toolchain file then downloads the program that goes with this commit.
        [IO.File]::Delete((Join-Folder $folder 'vcpkg.exe'))
        [IO.File]::WriteAllText((Join-Folder $folder 'vcpkg.disable-metrics'), '')
    }
    $folder
}

# Returns a folder of triplets that hold vcpkg to this MSVC. It would take the newest, whose static libraries an
# older linker refuses.
function New-VcpkgTriplets([string]$Root, $Msvc) {
    $folder = Join-Folder $Root "build/triplets/$($Msvc.Version)"
    [void][IO.Directory]::CreateDirectory($folder)
    $lines = 'set(VCPKG_TARGET_ARCHITECTURE x64)', 'set(VCPKG_CRT_LINKAGE dynamic)', 'set(VCPKG_LIBRARY_LINKAGE dynamic)',
        "set(VCPKG_PLATFORM_TOOLSET_VERSION $($Msvc.Version))"
    [IO.File]::WriteAllText((Join-Folder $folder 'x64-windows.cmake'), $lines -join "`n")
    [IO.File]::WriteAllText((Join-Folder $folder 'x64-windows-release.cmake'), ($lines + 'set(VCPKG_BUILD_TYPE release)') -join "`n")
    $folder
}
