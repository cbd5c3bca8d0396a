# fmt::fmt from fmt's headers alone. Header-only use would compile the whole library into every source, and double the
# time of the build; here one object keeps its functions for all.

file(CONFIGURE OUTPUT fmt_library.cpp CONTENT "#include <fmt/format.h>\n")
add_library(fmt_library STATIC "${PROJECT_BINARY_DIR}/fmt_library.cpp")
target_compile_definitions(fmt_library PRIVATE FMT_HEADER_ONLY)
target_compile_options(fmt_library PRIVATE -fkeep-inline-functions -w)
target_link_libraries(fmt_library PUBLIC fmt_headers)
add_library(fmt::fmt ALIAS fmt_library)
