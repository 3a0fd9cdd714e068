find_package(GTest REQUIRED)
include(GoogleTest)

# Optimising GoogleTest's expansions takes longer than the rest of the build, and gains the tests
# little. The library that they call keeps the build's own optimisation.
function(headrace_test_settings target)
  headrace_settings(${target})
  # Clang's -Og is nearly as slow to compile as its -O1.
  target_compile_options(${target} PRIVATE $<IF:$<OR:$<CONFIG:Debug>,$<CXX_COMPILER_ID:Clang>>,-O0,-Og>)
  if(HEADRACE_SANITIZE)
    # Tests call DLPack's deleter through the standard's types, of which the library has its own copies.
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
  endif()
endfunction()

add_library(headrace_test_support STATIC io/files.cc support/conformance.cc support/helpers.cc
  support/image_files.cc support/photos.cc support/sounds.cc)
headrace_settings(headrace_test_support)
target_include_directories(headrace_test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(headrace_test_support
  PUBLIC headrace_core GTest::gmock_main absl::strings PRIVATE absl::str_format JPEG::JPEG PkgConfig::headrace_sound
  ZLIB::ZLIB)

# headrace_test(name [PREFIX Prefix.] SOURCES a_test.cc LIBRARIES headrace_all)
function(headrace_test name)
  cmake_parse_arguments(test "" PREFIX "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${test_SOURCES})
  headrace_test_settings(${name})
  target_link_libraries(${name} PRIVATE headrace_test_support absl::str_format ${test_LIBRARIES})
  if(test_PREFIX)  # CMake 3.31 warns of an empty one.
    set(prefix_option TEST_PREFIX ${test_PREFIX})
  endif()
  gtest_discover_tests(${name} ${prefix_option} NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT 300)
endfunction()

headrace_sources(sources audio core image io ops plan python runtime stages storage text)
list(FILTER sources EXCLUDE REGEX "tests/(io/files|runtime/allocation_test)\\.cc$")
headrace_test(library_test
  SOURCES ${sources} fuzz/targets.cc fuzz/targets_test.cc support/storage.cc
    ../src/tools/train/checkpoint_format.cc
  LIBRARIES headrace_all absl::str_format hwy::hwy PkgConfig::headrace_codecs PkgConfig::headrace_sound
    PNG::PNG TBB::tbb ZLIB::ZLIB)
set_source_files_properties(../src/tools/train/checkpoint_format.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_options(library_test PRIVATE LINKER:--wrap=open,--wrap=pread)

headrace_test(property_test SOURCES abuse/property_test.cc abuse/random_pipeline.cc)
add_test(NAME random_pipelines_on_one_cpu
  COMMAND sh -c "exec taskset -c $(grep -oPm1 'Cpus_allowed_list:\\s*\\K\\d+' /proc/self/status) $<TARGET_FILE:property_test>")
set_tests_properties(random_pipelines_on_one_cpu PROPERTIES ENVIRONMENT HEADRACE_SEEDS=500-600)

if(HEADRACE_SANITIZE MATCHES fuzzer)
  headrace_program(fuzzer fuzz/fuzzer.cc fuzz/targets.cc ../src/tools/train/checkpoint_format.cc)
  target_link_libraries(fuzzer PRIVATE headrace_test_support headrace_all)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()

# The sanitizers replace operator new themselves.
if(NOT HEADRACE_SANITIZE)
  headrace_test(allocation_test
    SOURCES abuse/fault_test.cc abuse/memory_test.cc runtime/allocation_test.cc support/allocations.cc
    LIBRARIES headrace_all ${CMAKE_DL_LIBS})
  set_source_files_properties(support/allocations.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()

if(HEADRACE_TRAINER)
  headrace_sources(sources tools/doctor tools/train)
  list(FILTER sources EXCLUDE REGEX "/(descriptors|gpu_trainer)_test\\.cc$")
  headrace_test(train_test SOURCES ${sources} LIBRARIES headrace_doctor headrace_train)
  target_compile_definitions(train_test PRIVATE HEADRACE_STORED="${CMAKE_CURRENT_SOURCE_DIR}/stored")
  if(HEADRACE_CUDNN)
    add_library(gpu_trainer_cases OBJECT tools/train/gpu_trainer_test.cc)
    headrace_test_settings(gpu_trainer_cases)
    target_link_libraries(gpu_trainer_cases PUBLIC headrace_test_support headrace_train)
    target_sources(train_test PRIVATE tools/train/descriptors_test.cc)
    target_link_libraries(train_test PRIVATE gpu_trainer_cases)
  endif()
  # oneDNN has other kernels for each instruction set, and each adds its sums up in another order.
  foreach(isa SSE41 AVX AVX2 AVX512_CORE)
    add_test(NAME arithmetic_up_to_${isa} COMMAND train_test --gtest_brief=1
      --gtest_filter=Layers/Gradients.*:BatchNorm.*:Convolution.*:Plan.*:Team.*:Checkpoint.OfFormat1*)
    set_tests_properties(arithmetic_up_to_${isa} PROPERTIES ENVIRONMENT ONEDNN_MAX_CPU_ISA=${isa})
  endforeach()
  headrace_test(starve_test SOURCES tools/starve/starve_test.cc LIBRARIES headrace_starve)
  add_test(NAME command_line COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tools/cli/test.sh $<TARGET_FILE:headrace>)
endif()

if(NOT HEADRACE_SANITIZE)
  add_subdirectory(docs)

  # Two classes of one name, in files that never meet, would link and then misbehave. One file that
  # includes every header of the library makes that an error.
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/src/*.h)
  list(FILTER headers EXCLUDE REGEX "^(python|tools)/")
  list(TRANSFORM headers REPLACE ".+" "#include \"\\0\"\n")
  string(JOIN "" source ${headers})
  file(CONFIGURE OUTPUT every_header.cc CONTENT "@source@" @ONLY)
  add_library(every_header OBJECT ${CMAKE_CURRENT_BINARY_DIR}/every_header.cc)
  headrace_test_settings(every_header)
  target_include_directories(every_header SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
  target_link_libraries(every_header PRIVATE headrace_all absl::str_format hwy::hwy JPEG::JPEG simdjson::simdjson)
  set_target_properties(every_header PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF)
endif()

if(HEADRACE_INSTALL AND NOT HEADRACE_SANITIZE)
  set(prefix ${CMAKE_CURRENT_BINARY_DIR}/installed)
  add_test(NAME install COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix})
  add_test(NAME find_package COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install/use.sh ${prefix} ${prefix}-user
    -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} -DCUDAToolkit_ROOT=${CUDAToolkit_BIN_DIR}/..)
  set_tests_properties(install PROPERTIES FIXTURES_SETUP installed)
  set_tests_properties(find_package PROPERTIES FIXTURES_REQUIRED installed)
endif()

if(HEADRACE_PYTHON)
  add_test(NAME python WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND ${Python_EXECUTABLE} -m pytest -q --ignore=tests/python/frameworks)
  set_tests_properties(python PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
  if(HEADRACE_TRAINER)
    set_property(TEST python APPEND PROPERTY ENVIRONMENT HEADRACE_PROGRAM=$<TARGET_FILE:headrace>)
  endif()
  if(TEST install)  # For the C++ tutorial.
    set_property(TEST python APPEND PROPERTY ENVIRONMENT headrace_ROOT=${prefix} CXX=${CMAKE_CXX_COMPILER})
    set_tests_properties(python PROPERTIES FIXTURES_REQUIRED installed)
  endif()
endif()

if(HEADRACE_CUDA)
  add_subdirectory(cuda)
endif()
