stoker_part(import
  SOURCES
    file_format.cpp import.cpp network_builder.cpp safetensors.cpp
    hub/download.cpp hub/repository.cpp hub/settings.cpp
    timm/backbone.cpp timm/catalog.cpp timm/importer.cpp timm/mobile_net.cpp timm/model_card.cpp timm/resnet.cpp
  USES stoker_detect stoker_onnx
  PRIVATE json_headers)

target_sources(stoker_import PRIVATE
  batch_statistics.cpp generated_picture.cpp
  onnx/arithmetic_operators.cpp onnx/cfg_writer.cpp onnx/head_finder.cpp onnx/importer.cpp onnx/layer_operators.cpp
  onnx/metadata.cpp onnx/movement_operators.cpp onnx/operators.cpp onnx/plan.cpp onnx/recognition.cpp onnx/tracer.cpp)

# Windows has a SHA-256 of its own.
stoker_switch(CURL "Download pretrained weights with libcurl")
if(STOKER_CURL)
  find_package(CURL 7.81 QUIET)
  if(NOT WIN32)
    find_package(OpenSSL 1.1.1 QUIET COMPONENTS Crypto)
  endif()
  if(CURL_FOUND AND (WIN32 OR OPENSSL_FOUND))
    set(curl_usable ON)
  endif()
endif()
stoker_settle(CURL curl_usable
  "it needs libcurl 7.81 or later and OpenSSL (install libcurl4-openssl-dev and libssl-dev).")
set(STOKER_HAS_CURL ${STOKER_HAS_CURL} PARENT_SCOPE)
if(STOKER_HAS_CURL)
  target_sources(stoker_import PRIVATE hub/http_curl.cpp hub/sha256_$<IF:$<BOOL:${WIN32}>,bcrypt,openssl>.cpp)
  target_link_libraries(stoker_import PRIVATE CURL::libcurl $<IF:$<BOOL:${WIN32}>,bcrypt,OpenSSL::Crypto>)
  set_source_files_properties(hub/http_curl.cpp PROPERTIES COMPILE_DEFINITIONS "STOKER_VERSION=\"${PROJECT_VERSION}\"")
else()
  target_sources(stoker_import PRIVATE hub/no_curl.cpp)
  if(WIN32)
    # The cross build has no libcurl, and is the only one that can check this file.
    add_library(sha256_bcrypt OBJECT hub/sha256_bcrypt.cpp)
    target_include_directories(sha256_bcrypt PRIVATE "${PROJECT_SOURCE_DIR}/src")
    target_link_libraries(sha256_bcrypt PRIVATE stoker_base)
  endif()
endif()
