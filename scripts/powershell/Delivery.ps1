# Puts the executable and its libraries in their place, and checks that they work there.

# Windows will not overwrite a program that is running, but lets it be renamed. So a training run goes on.
function Copy-Changed([string]$Source, [string]$Folder) {
    $from = [IO.FileInfo]::new($Source)
    $to = [IO.FileInfo]::new((Join-Folder $Folder $from.Name))
    if ($to.Exists -and $to.Length -eq $from.Length -and $to.LastWriteTimeUtc -eq $from.LastWriteTimeUtc) { return }
    try {
        [void][IO.Directory]::CreateDirectory($Folder)
        if ($to.Exists) { [IO.File]::Move($to.FullName, "$($to.FullName).$([guid]::NewGuid().ToString('N')).replaced") }
        [IO.File]::Copy($from.FullName, $to.FullName)
    } catch {
        Stop-Build "$($to.FullName) cannot be written: $($_.Exception.GetBaseException().Message)"
    }
    foreach ($old in Get-Files $Folder "$($from.Name).*.replaced") { Remove-Item -LiteralPath $old -Force -ErrorAction Ignore }
}

# Returns the new executable. vcpkg has already put its own DLLs in the build folder.
function Copy-Product([string]$Folder, [string[]]$Libraries, [string]$Destination) {
    $name = Get-ProgramName darknet
    if (-not (Test-File $Folder $name)) { Stop-Build "The build left no $name in $Folder." }
    $files = @('*.dll', '*.so', '*.so.1' | ForEach-Object { Get-Files $Folder $_ }) + $Libraries + (Join-Folder $Folder $name)
    foreach ($file in $files) { Copy-Changed $file $Destination }
    Join-Folder $Destination $name
}

# Returns whether it has the CUDA back end.
function Confirm-Product([string]$Darknet, [bool]$WithCuda) {
    $answer = Read-Program $Darknet 'version'
    Write-Host "`n$($answer.Text)$($answer.Errors)"
    if ($answer.Status -eq 0xC0000135) { Stop-Build "$Darknet cannot start, as a DLL is missing." }
    if ($answer.Status -ne 0) { Stop-Build "``$Darknet version`` failed with status $($answer.Status)." }
    $hasCuda = $answer.Text -match '(?m)^CUDA \d'
    if ($WithCuda -and -not $hasCuda) { Stop-Build "CUDA was asked for, but $Darknet was built without it." }
    if ($WithCuda -and $answer.Text -notmatch '(?m)^cuDNN 9\.') { Stop-Build "$Darknet cannot load cuDNN." }
    $hasCuda
}
