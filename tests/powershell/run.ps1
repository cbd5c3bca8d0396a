# Runs the tests of build.ps1: `pwsh tests/powershell/run.ps1`. The made-up programs are shell scripts, so they need Linux.

Set-StrictMode -Version 3
$ErrorActionPreference = 'Stop'
$Project = Split-Path (Split-Path $PSScriptRoot)
$Count = @{ Passed = 0; Failed = 0 }

function Assert-True($Condition, [string]$What) {
    if (-not $Condition) { throw "expected that $What" }
}

function Assert-Contains([string]$Text, [string[]]$Parts) {
    foreach ($part in $Parts) { Assert-True $Text.Contains($part) "'$part' is in:`n$Text" }
}

function Assert-Lacks([string]$Text, [string]$Part) { Assert-True (-not $Text.Contains($Part)) "'$Part' is not in:`n$Text" }

function Test-Case([string]$Name, [scriptblock]$Body) {
    try {
        & $Body
        $Count.Passed++
    } catch {
        $Count.Failed++
        Write-Host "FAILED: $Name`n$_`n$($_.ScriptStackTrace)`n"
    }
}

. "$PSScriptRoot/machine.ps1"
foreach ($file in Get-ChildItem -LiteralPath $PSScriptRoot -Filter '*_test.ps1') { & $file.FullName }
Write-Host "$($Count.Passed) passed, $($Count.Failed) failed"
exit [int]($Count.Failed -gt 0 -or $Count.Passed -eq 0)
