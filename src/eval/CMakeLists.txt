stoker_part(eval
  SOURCES decode.cpp detection_report.cpp evaluator.cpp map.cpp map_report.cpp nms.cpp
  USES stoker_engine stoker_data)
