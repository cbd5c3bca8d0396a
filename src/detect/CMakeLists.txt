stoker_part(detect SOURCES class_names.cpp detector.cpp device.cpp file_pass.cpp scoring.cpp USES stoker_eval)
