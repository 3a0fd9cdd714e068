headrace_library(core
  core/block_pool.cc
  core/crc32c.cc
  core/device.cc
  core/dlpack.cc
  core/dtype.cc
  core/element.cc
  core/errors.cc
  core/file.cc
  core/launcher.cc
  core/memory.cc
  core/new_file.cc
  core/operation.cc
  core/patterns.cc
  core/process.cc
  core/random.cc
  core/shape.cc
  core/structure.cc
  core/table.cc
  core/tensor.cc
  core/utf8.cc
  core/warnings.cc
  core/wire.cc
  explain/summary.cc
  explain/survey.cc
  explain/text.cc
  explain/verdict.cc
  ops/decode_raw.cc
  ops/numeric.cc
  ops/read_file.cc
  plan/batch_in_runs.cc
  plan/batch_into_staging.cc
  plan/checkpoint.cc
  plan/divide.cc
  plan/fuse_maps.cc
  plan/gather_last.cc
  plan/iterator.cc
  plan/map_into_batch.cc
  plan/plan.cc
  plan/relax_order.cc
  plan/replica_first.cc
  plan/run.cc
  queue/coordinator.cc
  queue/fifo_queue.cc
  queue/from_queue.cc
  queue/queue.cc
  runtime/caller.cc
  runtime/cursor.cc
  runtime/file_list.cc
  runtime/file_log.cc
  runtime/fingerprint.cc
  runtime/format1.cc
  runtime/history.cc
  runtime/item.cc
  runtime/node.cc
  runtime/pacing.cc
  runtime/policy.cc
  runtime/pool_executor.cc
  runtime/profile.cc
  runtime/stopwatch.cc
  runtime/thread_executor.cc
  runtime/trace.cc
  runtime/tuner.cc
  runtime/window.cc
  runtime/window_producers.cc
  runtime/work.cc
  stages/batch.cc
  stages/batch_of_runs.cc
  stages/buckets.cc
  stages/buffered_shuffle.cc
  stages/cache.cc
  stages/cache_file.cc
  stages/cache_manifest.cc
  stages/cache_memory.cc
  stages/concatenate.cc
  stages/distribute.cc
  stages/expansion.cc
  stages/filter.cc
  stages/for_replica.cc
  stages/gather.cc
  stages/generator.cc
  stages/global_shuffle.cc
  stages/group.cc
  stages/ignore_errors.cc
  stages/inner.cc
  stages/interleave.cc
  stages/join.cc
  stages/list_files.cc
  stages/map.cc
  stages/mix.cc
  stages/pack.cc
  stages/padded_batch.cc
  stages/padding.cc
  stages/permits.cc
  stages/prefetch.cc
  stages/range.cc
  stages/reopen.cc
  stages/repeat.cc
  stages/rows.cc
  stages/scan.cc
  stages/share.cc
  stages/slices.cc
  stages/sliding_window.cc
  stages/split.cc
  stages/stack.cc
  stages/stride.cc
  stages/take.cc
  stages/to_device.cc
  stages/transform.cc
  stages/unbatch.cc
  stages/zip.cc
)
target_link_libraries(headrace_core PRIVATE TBB::tbb Threads::Threads absl::flat_hash_map)

if(HEADRACE_CUDA)
  target_sources(headrace_core PRIVATE ${PROJECT_SOURCE_DIR}/cuda/nvtx.cc)
  target_include_directories(headrace_core SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_definitions(headrace_core PRIVATE HEADRACE_NVTX)
  target_link_libraries(headrace_core PRIVATE ${CMAKE_DL_LIBS})
endif()

headrace_library(all devices.cc)
target_link_libraries(headrace_all PUBLIC headrace_core)

if(HEADRACE_IO)
  find_package(FastFloat REQUIRED)
  find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
  headrace_library(io
    io/archive.cc
    io/arrow.cc
    io/arrow_schema.cc
    io/columns.cc
    io/contents.cc
    io/csv.cc
    io/csv_cells.cc
    io/csv_layout.cc
    io/csv_types.cc
    io/encoding.cc
    io/example_feature.cc
    io/example_wire.cc
    io/format.cc
    io/idx.cc
    io/input.cc
    io/json_parser.cc
    io/json_sample.cc
    io/json_schema.cc
    io/jsonl.cc
    io/lane.cc
    io/lines.cc
    io/mapped.cc
    io/mapping.cc
    io/nested_values.cc
    io/npy.cc
    io/npy_array.cc
    io/parse_example.cc
    io/read_ahead.cc
    io/record_index.cc
    io/record_stream.cc
    io/records.cc
    io/serialize_example.cc
    io/tar_reader.cc
    io/tfrecord.cc
    io/tfrecord_writer.cc
    io/tokens.cc
    io/values.cc
    io/webdataset.cc
  )
  target_include_directories(headrace_io SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
  target_link_libraries(headrace_io PUBLIC headrace_core
    PRIVATE $<BUILD_INTERFACE:FastFloat::fast_float> LibArchive::LibArchive
      PkgConfig::headrace_isal ZLIB::ZLIB simdjson::simdjson)
  target_link_libraries(headrace_all PUBLIC headrace_io)
endif()

if(HEADRACE_TEXT)
  find_path(SENTENCEPIECE_INCLUDE_DIR sentencepiece_processor.h REQUIRED)
  headrace_library(text text/sentencepiece.cc text/tokeniser.cc text/wordpiece.cc text/words.cc)
  target_include_directories(headrace_text SYSTEM PRIVATE ${SENTENCEPIECE_INCLUDE_DIR})
  target_link_libraries(headrace_text
    PUBLIC headrace_core PRIVATE PkgConfig::headrace_utf8proc headrace_sentencepiece absl::flat_hash_map)
  target_link_libraries(headrace_all PUBLIC headrace_text)
endif()

if(HEADRACE_IMAGE)
  find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
  headrace_library(image
    image/color_jitter.cc
    image/colour.cc
    image/companions.cc
    image/decode.cc
    image/decoder.cc
    image/folder.cc
    image/huffman.cc
    image/jpeg.cc
    image/kernels.cc
    image/libjpeg.cc
    image/mixing.cc
    image/moves.cc
    image/normalize.cc
    image/orientation.cc
    image/pass.cc
    image/png.cc
    image/random_erasing.cc
    image/random_part.cc
    image/render.cc
    image/scan.cc
    image/seek_check.cc
    image/seek_index.cc
    image/seeker.cc
    image/taps.cc
    image/webp.cc
  )
  # Highway includes these again for each instruction set.
  set_source_files_properties(image/colour.cc image/huffman.cc image/kernels.cc
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_include_directories(headrace_image SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
  target_link_libraries(headrace_image
    PUBLIC headrace_core PRIVATE JPEG::JPEG PNG::PNG PkgConfig::headrace_webp hwy::hwy)
  target_link_libraries(headrace_all PUBLIC headrace_image)
endif()

if(HEADRACE_CUDA)
  target_link_libraries(headrace_all PUBLIC headrace_cuda)
  target_compile_definitions(headrace_all PRIVATE HEADRACE_CUDA)
  target_include_directories(headrace_all PRIVATE ${PROJECT_SOURCE_DIR})
endif()
