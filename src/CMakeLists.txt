headrace_sources(sources core storage runtime stages plan ops)
headrace_library(core ${sources})
target_link_libraries(headrace_core PRIVATE TBB::tbb Threads::Threads absl::flat_hash_map absl::flat_hash_set)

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
  find_path(FARMHASH_INCLUDE_DIR farmhash.h REQUIRED)
  headrace_sources(sources io)
  headrace_library(io ${sources})
  target_include_directories(headrace_io SYSTEM PRIVATE ${FARMHASH_INCLUDE_DIR} ${PROTOZERO_INCLUDE_DIR})
  target_link_libraries(headrace_io PUBLIC headrace_core
    PRIVATE $<BUILD_INTERFACE:FastFloat::fast_float> LibArchive::LibArchive
      PkgConfig::headrace_isal PkgConfig::headrace_utf8proc headrace_farmhash ZLIB::ZLIB simdjson::simdjson absl::flat_hash_map)
  target_link_libraries(headrace_all PUBLIC headrace_io)
endif()

if(HEADRACE_HTTP)
  headrace_library(http http/http.cc)
  target_link_libraries(headrace_http PUBLIC headrace_core PRIVATE CURL::libcurl)
  target_link_libraries(headrace_all PUBLIC headrace_http)
endif()

if(HEADRACE_TEXT)
  find_path(SENTENCEPIECE_INCLUDE_DIR sentencepiece_processor.h REQUIRED)
  headrace_sources(sources text)
  headrace_library(text ${sources})
  target_include_directories(headrace_text SYSTEM PRIVATE ${SENTENCEPIECE_INCLUDE_DIR})
  target_link_libraries(headrace_text
    PUBLIC headrace_core PRIVATE PkgConfig::headrace_utf8proc headrace_sentencepiece absl::flat_hash_map)
  target_link_libraries(headrace_all PUBLIC headrace_text)
endif()

if(HEADRACE_IMAGE)
  find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
  headrace_sources(sources image)
  headrace_library(image ${sources})
  # Highway includes these again for each instruction set.
  set_source_files_properties(image/codecs/png_filters.cc image/jpeg/huffman.cc image/jpeg/samples.cc
    image/render/colour.cc image/render/kernels.cc image/render/spatial.cc
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_include_directories(headrace_image SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
  target_link_libraries(headrace_image
    PUBLIC headrace_core PRIVATE JPEG::JPEG PNG::PNG GIF::GIF PkgConfig::headrace_codecs hwy::hwy)
  target_link_libraries(headrace_all PUBLIC headrace_image)
endif()

if(HEADRACE_AUDIO)
  headrace_sources(sources audio)
  headrace_library(audio ${sources})
  set_source_files_properties(audio/signal/kernels.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_link_libraries(headrace_audio PUBLIC headrace_core PRIVATE PkgConfig::headrace_sound hwy::hwy)
  target_link_libraries(headrace_all PUBLIC headrace_audio)
endif()

if(HEADRACE_CUDA)
  target_link_libraries(headrace_all PUBLIC headrace_cuda)
  target_compile_definitions(headrace_all PRIVATE HEADRACE_CUDA)
  target_include_directories(headrace_all PRIVATE ${PROJECT_SOURCE_DIR})
endif()
