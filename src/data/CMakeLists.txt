stoker_part(data
  SOURCES batch_ring.cpp dataset.cpp diagnosis.cpp disk_cache.cpp eval_loader.cpp image_cache.cpp
          input_size.cpp label_path.cpp labels.cpp loader.cpp loader_bench.cpp memory_cache.cpp
          network_input.cpp order.cpp sample_maker.cpp show_images.cpp stored_image.cpp tile.cpp
          tile_painter.cpp
  USES stoker_image)
