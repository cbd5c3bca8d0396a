stoker_part(embed SOURCES hosted_detector.cpp USES stoker_detect)
