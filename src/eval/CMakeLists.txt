stoker_part(eval
  SOURCES coco.cpp decode.cpp detection_report.cpp detection_tables.cpp evaluator.cpp file_names.cpp json_reports.cpp
          map.cpp map_bytes.cpp map_report.cpp mistakes.cpp nms.cpp pass.cpp recall.cpp report_images.cpp
          report_matrix.cpp report_page.cpp report_plots.cpp report_style.cpp result_files.cpp result_folder.cpp
          result_names.cpp selection.cpp tile_claims.cpp tile_grid.cpp tile_pass.cpp tiles.cpp
  USES stoker_engine stoker_data
  PRIVATE json_headers)
