# `cmake --install`, and a .deb from `cpack`. The executable needs none of the other files: it has its own copy of
# the cfgs and the names.

include(GNUInstallDirs)

# Libraries outside the system's folders, such as a oneDNN of the user's, must still be found.
set_target_properties(darknet PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS darknet RUNTIME)
set(products darknet)
set(module_folder lib/stoker)
if(WIN32)
  # A module's DLLs are looked for beside the executable.
  set(module_folder "${CMAKE_INSTALL_BINDIR}")
endif()
foreach(module stoker_video stoker_window)
  if(TARGET ${module})
    set_target_properties(${module} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${module} LIBRARY DESTINATION "${module_folder}")
    list(APPEND products ${module})
  endif()
endforeach()
if(STOKER_HAS_LIBSO)
  install(TARGETS libstoker EXPORT Stoker INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
  install(TARGETS libdarknet EXPORT Stoker INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/darknet")
  install(FILES include/stoker.h TYPE INCLUDE)
  install(FILES include/darknet.h include/yolo_v2_class.hpp DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/darknet")
  list(APPEND products libstoker libdarknet)

  # The interfaces need no other package, so the list of targets is the whole configuration.
  set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/Stoker")
  install(EXPORT Stoker NAMESPACE Stoker:: FILE StokerConfig.cmake DESTINATION "${package_folder}")
  include(CMakePackageConfigHelpers)
  write_basic_package_version_file(StokerConfigVersion.cmake COMPATIBILITY SameMajorVersion)
  install(FILES "${PROJECT_BINARY_DIR}/StokerConfigVersion.cmake" DESTINATION "${package_folder}")

  # Its paths start from its own folder, so that --prefix and the package can put it anywhere.
  file(RELATIVE_PATH to_headers "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
  configure_file(cmake/stoker.pc.in stoker.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/stoker.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endif()
if(WIN32 AND COMMAND x_vcpkg_install_local_dependencies)
  x_vcpkg_install_local_dependencies(TARGETS ${products} DESTINATION "${CMAKE_INSTALL_BINDIR}")
endif()
foreach(file ${STOKER_SHIPPED_FILES})
  get_filename_component(folder "${file}" DIRECTORY)
  install(FILES "${file}" DESTINATION "${CMAKE_INSTALL_DATADIR}/stoker/${folder}")
endforeach()
set(documents "${CMAKE_INSTALL_DATAROOTDIR}/doc/stoker")
install(FILES README.md LICENSE DESTINATION "${documents}")
install(FILES LICENSE DESTINATION "${documents}" RENAME copyright)
install(DIRECTORY docs DESTINATION "${documents}")

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  set(CPACK_GENERATOR DEB)
else()
  set(CPACK_GENERATOR ZIP)
endif()
set(CPACK_PACKAGE_NAME stoker)
set(CPACK_PACKAGE_VENDOR "The Stoker project")
set(CPACK_PACKAGE_CONTACT "The Stoker project" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION
  "Stoker trains, measures and exports YOLO detectors from Darknet's files and\ncommands. Its executable is called darknet.")
set(CPACK_RESOURCE_FILE_LICENSE "${PROJECT_SOURCE_DIR}/LICENSE")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
if(STOKER_CODECS_SONAME)
  # It is loaded on demand, so shlibdeps does not see it.
  execute_process(COMMAND dpkg-query --search "${STOKER_CODECS_LIBRARY}" OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX REPLACE ":.*" "" CPACK_DEBIAN_PACKAGE_DEPENDS "${owner}")
endif()
if(STOKER_HAS_LIBSO)
  file(CONFIGURE OUTPUT triggers CONTENT "activate-noawait ldconfig\n")
  set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${PROJECT_BINARY_DIR}/triggers")
endif()
# For the text in pictures and charts.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS fonts-dejavu-core)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS fonts-noto-cjk)
# Debian's own darknet has the same /usr/bin/darknet.
set(CPACK_DEBIAN_PACKAGE_CONFLICTS darknet)
include(CPack)
