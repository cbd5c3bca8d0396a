# Asks vcpkg, if it is the toolchain, for the features of vcpkg.json whose switches are on. It installs them in project().

foreach(name ONEDNN OPENCV)
  if(STOKER_${name})
    string(TOLOWER ${name} feature)
    list(APPEND VCPKG_MANIFEST_FEATURES ${feature})
  endif()
endforeach()
