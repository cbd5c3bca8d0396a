# Windows PowerShell 5.1 does not run on Linux, so the scripts are read for what it lacks.

using namespace System.Management.Automation.Language

# All that the scripts may call, beside their own functions. Check Microsoft's page for 5.1 before adding to these.
$Cmdlets = @{
    'ConvertFrom-Json' = ''; 'ForEach-Object' = ''; 'Get-Command' = 'CommandType All ErrorAction'; 'Join-Path' = ''
    'Out-Host' = ''; 'Pop-Location' = ''; 'Push-Location' = 'LiteralPath'; 'Remove-Item' = 'LiteralPath Recurse Force ErrorAction'
    'Select-Object' = 'First Unique'; 'Set-StrictMode' = 'Version'; 'Sort-Object' = 'Descending'; 'Split-Path' = ''
    'Test-Path' = 'LiteralPath'; 'Where-Object' = ''; 'Write-Host' = 'ForegroundColor'; 'Write-Warning' = ''
}
$Methods = 'Contains Copy CreateDirectory Delete Exists GetBaseException GetDirectories GetEnumerator GetEnvironmentVariable
    GetEnvironmentVariables GetFileName GetFiles GetUnresolvedProviderPathFromPSPath Move new NewGuid ReadAllText ReadToEnd
    ReadToEndAsync Replace SetEnvironmentVariable Start ToString Trim TrimEnd WaitForExit WriteAllText' -split '\s+'
$NewTokens = 'AndAnd', 'OrOr', 'QuestionMark', 'QuestionQuestion', 'QuestionQuestionEquals', 'QuestionDot', 'QuestionLBracket', 'Clean'

function Find-Novelties([string]$Code) {
    $tokens = $errors = $null
    $tree = [Parser]::ParseInput($Code, [ref]$tokens, [ref]$errors)
    $errors
    # Without a byte-order mark, 5.1 reads a script in the system's code page.
    if ($Code -match '[^\x00-\x7F]') { "the character $($Matches[0])" }
    $tokens | Where-Object { "$($_.Kind)" -in $NewTokens -or ($_.Kind -eq 'StringExpandable' -and $_.Text -cmatch '(?<!`)`(e|u\{)') }

    $nodes = $tree.FindAll({ $true }, $true)
    $own = @($nodes | Where-Object { $_ -is [FunctionDefinitionAst] } | ForEach-Object { $_.Name })
    foreach ($node in $nodes) {
        if ($node -is [VariableExpressionAst] -and $node.VariablePath.UserPath -match '^(Is(Windows|Linux|MacOS|CoreCLR)|PSStyle)$') { $node }
        if ($node -is [InvokeMemberExpressionAst] -and $node.Member.Value -notin $Methods) { $node }
        if ($node -is [PipelineAst] -and $node.Background) { $node }
        if ($node -isnot [CommandAst] -or -not $node.GetCommandName() -or $node.GetCommandName() -in $own) { continue }
        $name = $node.GetCommandName()
        if (-not $Cmdlets.Contains($name) -or ($name -eq 'Join-Path' -and $node.CommandElements.Count -gt 3)) { $node; continue }
        $node.CommandElements | Where-Object { $_ -is [CommandParameterAst] -and $_.ParameterName -notin -split $Cmdlets[$name] }
    }
}

Test-Case 'the scripts use nothing that 5.1 lacks' {
    $parts = [IO.Directory]::GetFiles("$Project/scripts/powershell") + "$Project/build.ps1"
    $found = @(Find-Novelties ($parts.ForEach({ "& {`n$([IO.File]::ReadAllText($_))`n}" }) -join "`n"))
    Assert-True (-not $found) "none of these is used:`n$($found -join "`n")"
}

Test-Case 'each kind of novelty is noticed' {
    foreach ($code in '$a ? 1 : 2', '$a ?? 1', '$a ??= 1', '${a}?.b', '& $a && & $b', '& $a &', '"`e[0m"', '$IsWindows', 'Join-Path a b c',
        'ConvertFrom-Json -AsHashtable', 'Test-Json', '[IO.Path]::GetRelativePath($a, $b)', "'$([char]0xE9)'", 'if (') {
        Assert-True (Find-Novelties $code) "$code is refused"
    }
}
