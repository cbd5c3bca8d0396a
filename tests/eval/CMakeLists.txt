stoker_tests(eval
  SOURCES coco_test.cpp decode_test.cpp detection_report_test.cpp evaluator_test.cpp map_test.cpp nms_test.cpp
          report_test.cpp shipped_cfgs_test.cpp tiles_test.cpp
  HELPERS golden_detections.cpp
  USES stoker_eval)
set_source_files_properties(coco_test.cpp PROPERTIES COMPILE_DEFINITIONS STOKER_HAS_JSON=$<BOOL:${STOKER_HAS_JSON}>)
