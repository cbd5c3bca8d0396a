add_library(stoker_cluster INTERFACE)
