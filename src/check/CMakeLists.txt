add_library(stoker_check INTERFACE)
