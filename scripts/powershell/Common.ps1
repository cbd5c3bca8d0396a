# Refusals, folders, programs and the environment. All of build.ps1 keeps to what Windows PowerShell 5.1 has.

# Ends the build with a message, and the list of places that were looked at.
function Stop-Build([string]$Message, [string[]]$Looked = @(), [string]$Fix) {
    $lines = @($Message) + @($Looked | ForEach-Object { "    $_" })
    if ($Fix) { $lines += $Fix }
    throw [ApplicationException]::new($lines -join "`n")
}

function Test-Windows { $env:OS -eq 'Windows_NT' }

function Get-ProgramName([string]$Name) {
    if (Test-Windows) { "$Name.exe" } else { $Name }
}

# In a 32-bit PowerShell, ProgramFiles is the folder of 32-bit programs.
function Get-ProgramFiles {
    if ($env:ProgramW6432) { $env:ProgramW6432 } else { $env:ProgramFiles }
}

# Unlike Join-Path, it takes a folder on a drive that is gone, as old environment variables often are.
function Join-Folder([string]$Folder, [string]$Child) {
    $Folder.Trim('"').TrimEnd('\', '/') + "/$Child".Replace('/', [IO.Path]::DirectorySeparatorChar)
}

function Test-File([string]$Folder, [string]$Child) { [IO.File]::Exists((Join-Folder $Folder $Child)) }

function Get-Files([string]$Folder, [string]$Pattern) {
    if ([IO.Directory]::Exists($Folder)) { [IO.Directory]::GetFiles($Folder, $Pattern) | Sort-Object }
}

# The folders with names such as 14.44.35207 or v12.9, newest first.
function Get-VersionFolders([string]$Parent) {
    if (-not [IO.Directory]::Exists($Parent)) { return }
    $folders = foreach ($path in [IO.Directory]::GetDirectories($Parent)) {
        if ([IO.Path]::GetFileName($path) -match '^v?(\d+(\.\d+){1,3})$') {
            [pscustomobject]@{ Path = $path; Version = [version]$Matches[1] }
        }
    }
    $folders | Sort-Object Version -Descending
}

# Every copy of a program on the PATH, in order.
function Find-OnPath([string]$Name) {
    Get-Command (Get-ProgramName $Name) -CommandType Application -All -ErrorAction Ignore | ForEach-Object { $_.Path }
}

# Runs a program in sight of the user, and ends the build if it fails.
function Invoke-Step([string]$Title, [string]$Program, [string[]]$Arguments) {
    Write-Host "`n== $Title"
    # Where output is redirected, 5.1 takes any line on stderr for an error.
    $ErrorActionPreference = 'Continue'
    & $Program @Arguments
    if ($LASTEXITCODE -ne 0) { Stop-Build "$Title failed with status $LASTEXITCODE. The command was:" "$Program $Arguments" }
}

# Returns a program's Status, Text and Errors. PowerShell itself would decode them in the console's code page.
function Read-Program([string]$Program, [string]$CommandLine, [Text.Encoding]$Encoding = [Text.Encoding]::UTF8) {
    $start = [Diagnostics.ProcessStartInfo]::new($Program, $CommandLine)
    $start.UseShellExecute = $false
    $start.RedirectStandardOutput = $true
    $start.RedirectStandardError = $true
    $start.StandardOutputEncoding = $Encoding
    try {
        $process = [Diagnostics.Process]::Start($start)
    } catch {
        return @{ Status = -1; Text = ''; Errors = $_.Exception.GetBaseException().Message }
    }
    $errors = $process.StandardError.ReadToEndAsync()
    $text = $process.StandardOutput.ReadToEnd()
    $process.WaitForExit()
    @{ Status = $process.ExitCode; Text = $text; Errors = $errors.Result }
}

function Get-Environment { [Environment]::GetEnvironmentVariables() }

# Makes the environment what Get-Environment returned.
function Set-Environment($Variables) {
    foreach ($name in @((Get-Environment).Keys)) {
        if (-not $Variables.Contains($name)) { [Environment]::SetEnvironmentVariable($name, [NullString]::Value) }
    }
    foreach ($entry in $Variables.GetEnumerator()) { [Environment]::SetEnvironmentVariable($entry.Key, $entry.Value) }
}
