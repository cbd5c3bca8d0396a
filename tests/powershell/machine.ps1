# A made-up Windows machine in a temporary folder, with a clone in it. Its programs note their arguments in calls.txt.
# Git is the real one, and can reach only a made-up vcpkg on the disk.

$RealPath = $env:PATH
$RealGit = @(Get-Command git -CommandType Application)[0].Path

function New-File([string]$Path, [string]$Text = $Path) {
    [void][IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName($Path))
    [IO.File]::WriteAllText($Path, $Text)
}

function New-Program([string]$Path, [string]$Body = '') {
    New-File $Path "#!/bin/sh`nOWN_PATH=`$PATH PATH='$RealPath'`necho `"`$0 `$*`" >>'$Machine/calls.txt'`n$Body`n"
    [IO.File]::SetUnixFileMode($Path, 'UserRead, UserWrite, UserExecute')
}

function Remove-Path([string]$Path) { Remove-Item -LiteralPath $Path -Recurse -Force }

function Get-Calls { [IO.File]::ReadAllText("$Machine/calls.txt") }

# It "builds" by copying the folder `product`.
function Add-CMake([string]$Folder, [string]$Version = '3.31.6') {
    New-Program "$Folder/cmake.exe" @"
case `$1 in
    --version) echo 'cmake version $Version' ;;
    --preset) echo "VCPKG_ROOT=`$VCPKG_ROOT; INCLUDE=`$INCLUDE; STUDIO=`$VCPKG_VISUAL_STUDIO_PATH;" >>'$Machine/calls.txt'
              exit `${CONFIGURE_STATUS:-0} ;;
    --build) cp -p '$Machine/product/'* "`$2"; exit `${BUILD_STATUS:-0} ;;
esac
"@
    New-Program "$Folder/ctest.exe" "echo `"PATH=`$OWN_PATH`" >>'$Machine/calls.txt'; exit `${TEST_STATUS:-0}"
}

function Add-VisualStudio([string]$Name, [string[]]$Toolsets) {
    $studio = "$Programs/Microsoft Visual Studio/$Name"
    [IO.File]::AppendAllText("$Machine/studios.txt", "$studio`r`n")
    New-Program "$Programs (x86)/Microsoft Visual Studio/Installer/vswhere.exe" "cat '$Machine/studios.txt'"
    foreach ($toolset in $Toolsets) {
        New-Program "$studio/VC/Tools/MSVC/$toolset/bin/Hostx64/x64/cl.exe"
        foreach ($file in 'x64/Microsoft.VC143.CRT/msvcp140.dll', 'x64/Microsoft.VC143.CRT/vcruntime140.dll',
            'x64/Microsoft.VC143.OpenMP/vcomp140.dll', 'x64/Microsoft.VC143.MFC/mfc140.dll', 'x86/Microsoft.VC143.CRT/msvcp140.dll') {
            New-File "$studio/VC/Redist/MSVC/$toolset/$file"
        }
    }
    Add-CMake "$studio/Common7/IDE/CommonExtensions/Microsoft/CMake/CMake/bin"
    New-Program "$studio/Common7/IDE/CommonExtensions/Microsoft/CMake/Ninja/ninja.exe"
}

function Add-Cuda([string]$Version, [int]$RefusedMsvc = 1950, [string]$Root = "$Toolkits/v$Version") {
    $major = ([version]$Version).Major
    $bin = if ($major -ge 13) { 'bin/x64' } else { 'bin' }
    New-Program "$Root/bin/nvcc.exe" "echo 'Cuda compilation tools, release $Version, V$Version.88'"
    New-File "$Root/include/crt/host_config.h" "#if _MSC_VER < 1920 || _MSC_VER >= $RefusedMsvc`n#if _MSC_VER >= 1500"
    foreach ($name in "cublas64_$major", "cublasLt64_$major", "nvrtc64_${major}0_0", "nvrtc64_${major}0_0.alt",
        "nvrtc-builtins64_$($Version.Replace('.', ''))", 'cufft64_11') {
        New-File "$Root/$bin/$name.dll"
    }
}

function Add-Cudnn([string]$Root, [string]$Include = 'include', [string]$Bin = 'bin') {
    foreach ($name in 'cudnn.h', 'cudnn_graph.h') { New-File "$Root/$Include/$name" }
    foreach ($part in '', '_graph', '_heuristic', '_engines_precompiled', '_engines_runtime_compiled', '_ops') {
        New-File "$Root/$Bin/cudnn${part}64_9.dll"
    }
}

# What the built darknet.exe prints for `version` and `detector map`.
function Set-Product([string]$Version = 'CUDA: not in this build', [string]$Map = '0.912345') {
    New-Program "$Machine/product/darknet.exe" @"
case `$* in
    version) printf 'Stoker 0.1.0\r\n$Version\r\n'; exit `${VERSION_STATUS:-0} ;;
    'detector train'*) printf ' 49: 1.5, 1.6 avg loss\n 50: 1.4, 1.5 avg loss\n'; exit `${TRAIN_STATUS:-0} ;;
    'detector map'*) echo ' mean average precision (mAP@0.50) = $Map, or 91.23 % ' ;;
esac
"@
}

# Two commits, of which the second is the baseline.
function New-Upstream {
    New-File "$Upstream/scripts/buildsystems/vcpkg.cmake"
    & $RealGit -c init.defaultBranch=master init --quiet $Upstream
    & $RealGit -C $Upstream add .
    foreach ($message in 'old', 'baseline') {
        & $RealGit -C $Upstream -c user.name=test -c user.email=test@invalid commit --quiet --allow-empty -m $message
    }
    & $RealGit -C $Upstream rev-parse HEAD
}

# Runs a test on a machine that has Git and nothing else.
function Test-Machine([string]$Name, [scriptblock]$Steps) {
    $Machine = Join-Path ([IO.Path]::GetTempPath()) "stoker $([char]0x6570)$([char]0x636E) [$([guid]::NewGuid())]"
    $Programs = "$Machine/Program Files"
    $Toolkits = "$Programs/NVIDIA GPU Computing Toolkit/CUDA"
    $Clone = "$Machine/my clone"
    $Upstream = "$Machine/upstream"
    $saved = [Environment]::GetEnvironmentVariables()
    try {
        Remove-Item env:*
        $env:PATH = $RealPath
        $Baseline = New-Upstream
        New-File "$Clone/vcpkg.json" ([IO.File]::ReadAllText("$Project/vcpkg.json") -replace '[0-9a-f]{40}', $Baseline)
        foreach ($file in @('build.ps1', 'CMakePresets.json') +
            (Get-ChildItem -LiteralPath "$Project/scripts/powershell").Name.ForEach({ "scripts/powershell/$_" })) {
            New-File "$Clone/$file" ([IO.File]::ReadAllText("$Project/$file"))
        }
        New-File "$Machine/calls.txt" ''
        New-File "$Machine/product/fmt.dll"
        New-Program "$Machine/product/draw_shapes.exe" 'mkdir "$1"'
        Set-Product
        New-Program "$Machine/bin/git.exe" "exec '$RealGit' `"`$@`""
        New-Program "$Machine/sdk/rc.exe"
        # Answers as `cmd /u /c "vcvars64.bat -vcvars_ver=N && set"` does.
        New-Program "$Machine/cmd.exe" @"
studio=`$(echo "`$*" | sed 's|^/d /u /s /c \(.*\)/VC/Auxiliary/Build/vcvars64.bat.*|\1|')
toolset="`$studio/VC/Tools/MSVC/`$(echo "`$*" | sed 's/.*-vcvars_ver=\([0-9.]*\) .*/\1/')"
printf '%s\r\n' "PATH=`$toolset/bin/Hostx64/x64:$Machine/sdk:`$OWN_PATH" "INCLUDE=`$toolset/include`$INCLUDE" \
    "VCPKG_ROOT=`$studio/VC/vcpkg" | iconv -f UTF-8 -t UTF-16LE
exit `${PROMPT_STATUS:-0}
"@
        $env:OS = 'Windows_NT'
        $env:PATH = "$Machine/bin"
        $env:ComSpec = "$Machine/cmd.exe"
        $env:ProgramFiles = $Programs
        ${env:ProgramFiles(x86)} = "$Programs (x86)"
        $env:GIT_ALLOW_PROTOCOL = 'file'
        $env:GIT_CONFIG_COUNT = 1
        $env:GIT_CONFIG_KEY_0 = "url.$Upstream.insteadOf"
        $env:GIT_CONFIG_VALUE_0 = 'https://github.com/microsoft/vcpkg.git'
        Test-Case $Name $Steps
    } finally {
        Remove-Item env:*
        foreach ($entry in $saved.GetEnumerator()) { [Environment]::SetEnvironmentVariable($entry.Key, $entry.Value) }
        Remove-Path $Machine
    }
}

# Runs build.ps1, checks its exit status, and returns what it printed.
function Invoke-Build([int]$Status, [hashtable]$Parameters) {
    $text = (& "$Clone/build.ps1" @Parameters *>&1 | ForEach-Object { "$_" }) -join "`n"
    Assert-True ($LASTEXITCODE -eq $Status) "the status is $Status, and not ${LASTEXITCODE}:`n$text"
    $text
}

function Assert-Builds([hashtable]$Parameters = @{}, [string[]]$Saying = @()) {
    Assert-Contains (Invoke-Build 0 $Parameters) ($Saying + 'Built ')
}

function Assert-Fails([hashtable]$Parameters, [string[]]$Saying) {
    $text = Invoke-Build 1 $Parameters
    Assert-Contains $text $Saying
    Assert-Lacks $text 'Built '
}

# A refusal comes before CMake is run, and leaves no executable.
function Assert-Refuses([hashtable]$Parameters, [string[]]$Saying) {
    Assert-Fails $Parameters $Saying
    Assert-Lacks (Get-Calls) '--preset'
    Assert-True (-not [IO.File]::Exists("$Clone/darknet.exe")) 'there is no darknet.exe'
}

# A made-up file holds the path at which it was made.
function Assert-Delivered([string]$Source) {
    $copy = "$Clone/$([IO.Path]::GetFileName($Source))"
    Assert-True ([IO.File]::Exists($copy) -and [IO.File]::ReadAllText($copy) -eq $Source) "$Source is beside the executable"
}
