stoker_part(check
  SOURCES anchor_fit.cpp check.cpp classes.cpp copies.cpp fit.cpp images.cpp json_report.cpp mirroring.cpp
          score.cpp settings.cpp
  USES stoker_data stoker_model
  PRIVATE json_headers)
