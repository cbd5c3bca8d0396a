stoker_part(detect SOURCES class_names.cpp detector.cpp device.cpp scoring.cpp USES stoker_eval)
