# What scripts/example.sh does for `make example`: draws a data set, trains on it, and judges the result.

# Shows the output, but of the iterations only every 50th, and returns all of it.
function Invoke-Darknet([string]$Darknet, [string[]]$Arguments) {
    Write-Host "`n> darknet $Arguments"
    $ErrorActionPreference = 'Continue'
    & $Darknet @Arguments | ForEach-Object {
        $passedOver = $_ -match '^ (\d+): ' -and [int]$Matches[1] % 50 -ne 0
        if (-not $passedOver -and $_ -notmatch '^$|^Loaded: |^Saving weights to .*_last\.weights$') { Write-Host $_ }
        $_
    }
    if ($LASTEXITCODE -ne 0) { Stop-Build "The example failed: darknet ended with status $LASTEXITCODE." }
}

function Invoke-Example([string]$Root, [string]$BuildFolder, [string]$Darknet) {
    $wantedMap = 0.8
    $folder = Join-Folder $BuildFolder 'example'
    $files = 'shapes.data', (Join-Folder $Root 'cfg/example.cfg')
    $weights = 'backup/example_final.weights'

    if (Test-Path -LiteralPath $folder) { Remove-Item -LiteralPath $folder -Recurse -Force }
    Invoke-Step 'The example' (Join-Folder $BuildFolder (Get-ProgramName draw_shapes)) $folder
    Push-Location -LiteralPath $folder
    try {
        $null = Invoke-Darknet $Darknet (@('detector', 'train') + $files + '-seed', '1')
        $null = Invoke-Darknet $Darknet (@('detector', 'test') + $files + $weights, 'valid/000.jpg', '-dont_show')
        $report = Invoke-Darknet $Darknet (@('detector', 'map') + $files + $weights)
    } finally {
        Pop-Location
    }

    if ("$report" -notmatch 'mean average precision \S+ = ([0-9.]+),') { Stop-Build 'The example failed: no mAP was printed.' }
    $map = $Matches[1]
    if ([double]$map -le $wantedMap) { Stop-Build "The example failed: its mAP is $map, and should be above $wantedMap." }
    Write-Host "`nThe mAP is $map, on pictures that the network has not seen."
    Write-Host "A picture of its detections is in $(Join-Folder $folder 'predictions.jpg')"
}
