stoker_part(detect SOURCES calibrate.cpp calibration_images.cpp ranges.cpp
  class_names.cpp detector.cpp device.cpp file_pass.cpp host_pass.cpp scoring.cpp USES stoker_eval)
