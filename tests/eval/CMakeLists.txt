stoker_tests(eval
  SOURCES decode_test.cpp detection_report_test.cpp evaluator_test.cpp map_test.cpp nms_test.cpp shipped_cfgs_test.cpp
  HELPERS golden_detections.cpp
  USES stoker_eval)
