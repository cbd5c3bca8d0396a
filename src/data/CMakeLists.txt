# The loaders at the top join the folders: sets/ reads data sets, cache/ keeps their decoded images, augment/ plans
# and paints samples, and feed/ hands the plans to a device that paints.
stoker_part(data
  SOURCES batch_ring.cpp diagnosis.cpp epoch.cpp eval_loader.cpp loader.cpp loader_bench.cpp network_input.cpp
          sample_maker.cpp show_images.cpp source_fetcher.cpp
          augment/crop.cpp augment/input_size.cpp augment/order.cpp augment/paint_turned.cpp augment/painter.cpp
          augment/planner.cpp augment/view.cpp
          cache/disk_cache.cpp cache/image_cache.cpp cache/memory_cache.cpp cache/recent_photos.cpp
          feed/device_feed.cpp feed/device_plan.cpp feed/paint_trial.cpp feed/plan_writer.cpp feed/resident_images.cpp
          sets/annotation_set.cpp sets/annotations.cpp sets/box_table.cpp sets/class_lists.cpp
          sets/class_names.cpp sets/coco_set.cpp sets/dataset.cpp sets/dataset_builder.cpp
          sets/dataset_review.cpp sets/faults.cpp sets/folder_set.cpp sets/image_folder.cpp sets/image_list.cpp
          sets/label_path.cpp sets/label_writer.cpp sets/labels.cpp sets/listed_images.cpp sets/picture_list.cpp
  USES stoker_image stoker_config)

stoker_switch(JSON "Read COCO and LabelMe JSON")
if(STOKER_JSON)
  find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h)
endif()
stoker_settle(JSON RAPIDJSON_INCLUDE_DIR "it needs RapidJSON (install rapidjson-dev).")
set(STOKER_HAS_JSON ${STOKER_HAS_JSON} PARENT_SCOPE)
if(STOKER_HAS_JSON)
  target_sources(stoker_data PRIVATE sets/coco_json.cpp sets/labelme_json.cpp)
  target_include_directories(stoker_data SYSTEM PRIVATE "${RAPIDJSON_INCLUDE_DIR}")
  if(STOKER_SANITIZE MATCHES "undefined")
    # RapidJSON 1.1 adds to a null pointer to see whether its empty stack must grow.
    set_source_files_properties(sets/coco_json.cpp sets/labelme_json.cpp
      PROPERTIES COMPILE_OPTIONS -fno-sanitize=pointer-overflow)
  endif()
else()
  target_sources(stoker_data PRIVATE sets/no_json.cpp)
endif()

stoker_switch(XML "Read Pascal VOC and CVAT XML")
if(STOKER_XML)
  find_package(pugixml 1.12 QUIET)
endif()
stoker_settle(XML pugixml_FOUND "it needs pugixml 1.12 or later (install libpugixml-dev).")
set(STOKER_HAS_XML ${STOKER_HAS_XML} PARENT_SCOPE)
if(STOKER_HAS_XML)
  target_sources(stoker_data PRIVATE sets/cvat_xml.cpp sets/voc_xml.cpp sets/xml_file.cpp)
  target_link_libraries(stoker_data PRIVATE pugixml::pugixml)
else()
  target_sources(stoker_data PRIVATE sets/no_xml.cpp)
endif()
