stoker_part(eval
  SOURCES decode.cpp detection_report.cpp evaluator.cpp map.cpp map_bytes.cpp map_report.cpp nms.cpp
          pass.cpp
  USES stoker_engine stoker_data)
