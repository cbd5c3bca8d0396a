add_library(stoker_project INTERFACE)
