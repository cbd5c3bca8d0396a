# The switches, the delivery, and each step's failure.

function Test-Studio([string]$Title, [scriptblock]$Rest) {
    Test-Machine $Title {
        Add-VisualStudio 2022 14.44.35207
        & $Rest
    }
}

Test-Studio 'a plain build has its DLLs beside it, and says that it is for the CPU' {
    Assert-Builds @{} "Built $Clone/darknet.exe", 'CPU only'
    Assert-Contains (Get-Calls) '-DSTOKER_TESTS=OFF -DSTOKER_GPU=OFF -DSTOKER_OPENCV=OFF', "--build $Clone/build/msvc "
    $runtime = "$Programs/Microsoft Visual Studio/2022/VC/Redist/MSVC/14.44.35207/x64/Microsoft.VC143"
    foreach ($file in "$Machine/product/fmt.dll", "$runtime.CRT/msvcp140.dll", "$runtime.OpenMP/vcomp140.dll") { Assert-Delivered $file }
    Assert-True (-not [IO.File]::Exists("$Clone/mfc140.dll")) 'MFC is not copied'
}

Test-Studio 'without the redistributable DLLs it warns' {
    Remove-Path "$Programs/Microsoft Visual Studio/2022/VC/Redist"
    Assert-Builds @{} 'Visual C++ Redistributable'
}

Test-Studio "Darknet's switches, and ours" {
    New-File "$Machine/product/stoker-video.dll"
    Assert-Builds @{ UseVCPKG = $true; DisableInteractive = $true; EnableOPENCV = $true; Jobs = 3; Define = 'A=1,B=x,y', 'C:BOOL=ON' }
    Assert-Contains (Get-Calls) '-DSTOKER_OPENCV=ON -DSTOKER_LIBSO=ON -DA=1 -DB=x,y -DC:BOOL=ON', '--parallel 3 --target all'
    Assert-Delivered "$Machine/product/stoker-video.dll"
}

Test-Studio 'the libraries are built and delivered, unless they are turned off' {
    Assert-Builds @{ DisableLibraries = $true }
    Assert-Contains (Get-Calls) '-DSTOKER_LIBSO=OFF'
    Assert-Lacks (Get-Calls) '-DSTOKER_LIBSO=ON'
    $libraries = 'darknet.dll', 'stoker.dll' | ForEach-Object { "$Machine/product/$_" }
    foreach ($file in $libraries) { New-File $file }
    Assert-Builds
    Assert-Contains (Get-Calls) '-DSTOKER_LIBSO=ON'
    foreach ($file in $libraries) { Assert-Delivered $file }
}

Test-Studio 'a wrong preset or variable' {
    Assert-Refuses @{ Preset = 'msvc-cpu' } "no preset 'msvc-cpu'", 'msvc-cuda'
    Assert-Refuses @{ Preset = 'mingw' } 'make windows'
    Assert-Refuses @{ Define = 'STOKER_AVX' } 'NAME=VALUE'
}

Test-Studio "the caller's folder and environment are as before, and -Destination is relative to that folder" {
    function Format-Environment { (Get-ChildItem env: | Sort-Object Name | ForEach-Object { "$($_.Name)=$($_.Value)" }) -join "`n" }
    $env:INCLUDE = 'mine'
    $before = Format-Environment
    Push-Location -LiteralPath $Machine
    try {
        Assert-Builds @{ Destination = 'out'; Test = $true } "Built $Machine/out/darknet.exe"
        Assert-True ($PWD.Path -eq $Machine) 'the folder is the same'
    } finally {
        Pop-Location
    }
    Assert-True ((Format-Environment) -ceq $before) "the environment is the same:`n$(Format-Environment)"
}

Test-Studio 'a new executable takes the place of one that is open' {
    Assert-Builds
    $old = [IO.File]::OpenText("$Clone/darknet.exe")
    Set-Product -Map 0.999
    Assert-Builds
    Assert-Lacks $old.ReadToEnd() '0.999'
    $old.Dispose()
    Assert-Contains ([IO.File]::ReadAllText("$Clone/darknet.exe")) '0.999'
    Assert-True (-not [IO.Directory]::GetFiles($Clone, '*.replaced')) 'the old one is removed'
}

Test-Studio 'a destination that cannot be written' {
    Assert-Fails @{ Destination = "$Clone/vcpkg.json" } 'vcpkg.json', 'cannot be written'
}

Test-Studio 'each step that fails ends the build' {
    foreach ($step in @('CONFIGURE', 'Configuring failed with status 3'), @('BUILD', 'Building failed with status 3'),
        @('VERSION', 'version` failed with status 3'), @('TEST', 'Testing failed with status 3'),
        @('TRAIN', 'darknet ended with status 3')) {
        Set-Item "env:$($step[0])_STATUS" 3
        Assert-Fails @{ Test = $true; Example = $true } $step[1]
        Remove-Item "env:$($step[0])_STATUS"
    }
    Remove-Path "$Machine/product/darknet.exe"
    Remove-Path "$Clone/build/msvc/darknet.exe"
    Assert-Fails @{} 'left no darknet.exe'
}

Test-Studio '-Test runs the tests with the DLLs on the PATH' {
    Assert-Builds @{ Test = $true }
    Assert-Contains (Get-Calls) '-DSTOKER_TESTS=ON', "ctest.exe --test-dir $Clone/build/msvc ", '--no-tests=error', "PATH=${Clone}:"
}

Test-Studio '-Example judges the mAP, whatever the decimal mark of the locale' {
    $culture = [cultureinfo]::CurrentCulture
    [cultureinfo]::CurrentCulture = 'de-DE'
    try {
        $text = Invoke-Build 0 @{ Example = $true }
        Assert-Contains $text 'The mAP is 0.912345', ' 50: '
        Assert-Lacks $text ' 49: '
        Assert-Contains (Get-Calls) '--target all draw_shapes', "detector train shapes.data $Clone/cfg/example.cfg -seed 1`n",
            "detector test shapes.data $Clone/cfg/example.cfg backup/example_final.weights valid/000.jpg -dont_show`n"
        Set-Product -Map 0.790000
        Assert-Fails @{ Example = $true } 'its mAP is 0.790000'
        Set-Product -Map nan
        Assert-Fails @{ Example = $true } 'no mAP was printed'
    } finally {
        [cultureinfo]::CurrentCulture = $culture
    }
}
