add_library(stoker_monitor INTERFACE)
