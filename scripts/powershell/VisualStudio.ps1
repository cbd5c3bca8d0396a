# Chooses an MSVC, and sets up the environment for it.

# Visual Studio 2022 17.2. Before it, OpenMP's pragmas fail in lambdas.
$OldestMsvc = 1932

# Every x64 compiler of every Visual Studio, newest first.
function Get-InstalledMsvc {
    $fix = 'Install Visual Studio 2022 or later, or its Build Tools, with "Desktop development with C++".'
    $vswhere = Join-Folder ${env:ProgramFiles(x86)} 'Microsoft Visual Studio/Installer/vswhere.exe'
    $answer = Read-Program $vswhere '-products * -prerelease -property installationPath -utf8'
    $studios = @($answer.Text -split '\r?\n' | Where-Object { $_ })
    if ($answer.Status -ne 0 -or -not $studios) { Stop-Build 'Visual Studio was not found. Asked:' $vswhere $fix }

    $found = foreach ($studio in $studios) {
        foreach ($toolset in Get-VersionFolders (Join-Folder $studio 'VC/Tools/MSVC')) {
            $compiler = Join-Folder $toolset.Path 'bin/Hostx64/x64/cl.exe'
            if (-not [IO.File]::Exists($compiler)) { continue }
            # Number is its _MSC_VER: 1944 for 14.44.
            $number = ($toolset.Version.Major + 5) * 100 + $toolset.Version.Minor
            [pscustomobject]@{ VisualStudio = $studio; Compiler = $compiler; Version = $toolset.Version; Number = $number }
        }
    }
    $usable = @($found | Where-Object { $_ -and $_.Number -ge $OldestMsvc } | Sort-Object Version -Descending)
    if (-not $usable) { Stop-Build 'No Visual Studio has the x64 C++ compiler, MSVC 14.32 or later. Looked in:' $studios $fix }
    $usable
}

# The newest that this CUDA, if any, accepts.
function Find-Msvc($Cuda) {
    $installed = @(Get-InstalledMsvc)
    foreach ($msvc in $installed) {
        if (-not $Cuda -or $msvc.Number -lt $Cuda.FirstRefusedMsvc) { return $msvc }
    }
    $limit = "14.$($Cuda.FirstRefusedMsvc - 1900)"
    Stop-Build "CUDA $($Cuda.Version) needs an MSVC older than $limit, and there is only:" `
        @($installed | ForEach-Object { "$($_.Version) in $($_.VisualStudio)" }) `
        'Install a newer CUDA Toolkit, or add older MSVC build tools under "Individual components" in the Visual Studio Installer.'
}

# The DLLs of the C++ library and of OpenMP. The newest serve every older compiler.
function Find-MsvcRuntime($Msvc) {
    $parent = Join-Folder $Msvc.VisualStudio 'VC/Redist/MSVC'
    foreach ($release in Get-VersionFolders $parent) {
        $x64 = Join-Folder $release.Path 'x64'
        if (-not [IO.Directory]::Exists($x64)) { continue }
        $libraries = @([IO.Directory]::GetDirectories($x64) | Where-Object { $_ -match '\.(CRT|OpenMP)$' } |
                ForEach-Object { Get-Files $_ '*.dll' })
        if ($libraries -match 'vcomp140\.dll$' -and $libraries -match 'msvcp140\.dll$') { return $libraries }
    }
    Write-Warning "$parent has no msvcp140.dll and vcomp140.dll, so another machine will need the Visual C++ Redistributable."
}

function Enter-DeveloperPrompt($Msvc) {
    # A prompt that this one was started from may be for x86, or for another compiler.
    if ($env:__VSCMD_PREINIT_PATH) { $env:PATH = $env:__VSCMD_PREINIT_PATH }
    $stale = '^(__VSCMD_.*|VSCMD_.*|VSINSTALLDIR|VCINSTALLDIR|VCTools.*|DevEnvDir|INCLUDE|EXTERNAL_INCLUDE|LIB|LIBPATH)$'
    foreach ($name in @((Get-Environment).Keys) -match $stale) { [Environment]::SetEnvironmentVariable($name, [NullString]::Value) }

    $batch = Join-Folder $Msvc.VisualStudio 'VC/Auxiliary/Build/vcvars64.bat'
    $command = "`"$batch`" -vcvars_ver=$($Msvc.Version)"
    # With /u, `set` writes UTF-16, in which any folder's name survives.
    $answer = Read-Program $env:ComSpec "/d /u /s /c `"$command >nul && set`"" ([Text.Encoding]::Unicode)
    foreach ($line in $answer.Text -split '\r?\n') {
        if ($line -match '^([^=]+)=(.*)$') { [Environment]::SetEnvironmentVariable($Matches[1], $Matches[2]) }
    }
    if ($answer.Status -ne 0 -or -not (Find-OnPath cl)) {
        Stop-Build 'Visual Studio could not set up its compiler. To see why, run this in cmd.exe:' $command
    }
    if (-not (Find-OnPath rc)) {
        Stop-Build 'The Windows SDK was not found: there is no rc.exe after' $command 'Add it in the Visual Studio Installer.'
    }
}
