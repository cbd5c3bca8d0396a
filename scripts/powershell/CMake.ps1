# Finds CMake and Ninja, and speaks to CMake.

$OldestCMake = [version]'3.21'
$CMakeInVisualStudio = 'Common7/IDE/CommonExtensions/Microsoft/CMake'
$AddCMakeTools = 'In the Visual Studio Installer, add "C++ CMake tools for Windows".'

# Visual Studio's comes first: the one on the PATH may be MSYS2's or Perl's, or too old to know this compiler.
function Find-CMake([string]$VisualStudio) {
    $candidates = @()
    if ($VisualStudio) { $candidates += Join-Folder $VisualStudio "$CMakeInVisualStudio/CMake/bin/cmake.exe" }
    $candidates += @(Find-OnPath cmake)
    if (Test-Windows) { $candidates += Join-Folder (Get-ProgramFiles) 'CMake/bin/cmake.exe' }
    $looked = @()
    foreach ($cmake in $candidates) {
        if ((Read-Program $cmake '--version').Text -notmatch 'version (\d+\.\d+)') {
            $looked += "${cmake}: not there"
        } elseif ([version]$Matches[1] -lt $OldestCMake) {
            $looked += "${cmake}: version $($Matches[1])"
        } else {
            return $cmake
        }
    }
    $fix = if ($VisualStudio) { $AddCMakeTools } else { 'Install it, and put it on the PATH.' }
    Stop-Build "CMake $OldestCMake or later was not found. Looked on the PATH, and at:" $looked $fix
}

function Find-Ninja([string]$VisualStudio) {
    $own = Join-Folder $VisualStudio "$CMakeInVisualStudio/Ninja/ninja.exe"
    foreach ($ninja in @($own) + @(Find-OnPath ninja)) {
        if ([IO.File]::Exists($ninja)) { return $ninja }
    }
    Stop-Build 'Ninja was not found. Looked on the PATH, and at:' $own $AddCMakeTools
}

function Select-Preset([bool]$WithCuda) {
    if (-not (Test-Windows)) { 'default' } elseif ($WithCuda) { 'msvc-cuda' } else { 'msvc' }
}

# Each preset that can be chosen names its own folder.
function Get-PresetFolder([string]$Root, [string]$Name) {
    $presets = ([IO.File]::ReadAllText((Join-Folder $Root 'CMakePresets.json')) | ConvertFrom-Json).configurePresets |
        Where-Object { $_.PSObject.Properties['binaryDir'] }
    $chosen = $presets | Where-Object { $_.name -ceq $Name }
    if (-not $chosen) { Stop-Build "There is no preset '$Name'. Choose from: $($presets.name -join ', ')." }
    Join-Folder $Root $chosen.binaryDir.Replace('${sourceDir}/', '')
}

function Format-Switch([bool]$On) {
    if ($On) { 'ON' } else { 'OFF' }
}

# CMake would read a backslash as an escape.
function New-PathDefinition([string]$Name, [string]$Path) { "-D$Name=$($Path.Replace('\', '/'))" }

function ConvertTo-Definitions([string[]]$Settings) {
    # Through `powershell -File`, a list arrives as one string.
    foreach ($setting in $Settings | ForEach-Object { $_ -split ',(?=\w+=)' }) {
        if ($setting -notmatch '^\w+(:\w+)?=') { Stop-Build "-Define takes NAME=VALUE, and was given '$setting'." }
        "-D$setting"
    }
}

# CMake keeps the tools that it first met, and an update of Visual Studio deletes the old compiler.
function Reset-StaleBuild([string]$Folder, [string]$Identity) {
    $record = Join-Folder $Folder 'tools.txt'
    if ([IO.File]::Exists($record) -and [IO.File]::ReadAllText($record) -eq $Identity) { return }
    foreach ($name in 'CMakeCache.txt', 'CMakeFiles') {
        $path = Join-Folder $Folder $name
        if (Test-Path -LiteralPath $path) { Remove-Item -LiteralPath $path -Recurse -Force }
    }
    [void][IO.Directory]::CreateDirectory($Folder)
    [IO.File]::WriteAllText($record, $Identity)
}
