find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind 3 CONFIG REQUIRED)

headrace_sources(sources bindings)
# Each of the first two applies only where the interpreter and the wheel allow it.
nanobind_add_module(headrace_python STABLE_ABI FREE_THREADED NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS
  NB_DOMAIN headrace ${sources})
headrace_settings(headrace_python)
target_link_libraries(headrace_python PRIVATE headrace_all Python::NumPy absl::strings)
target_compile_definitions(headrace_python PRIVATE HEADRACE_VERSION="${PROJECT_VERSION}")
# Frameworks bring their own copies of the CUDA runtime and more, which must not meet ours.
file(CONFIGURE OUTPUT exports.map CONTENT "{ global: PyInit__core; local: *; };")
target_link_options(headrace_python PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map)
if(SKBUILD)
  install(TARGETS headrace_python LIBRARY DESTINATION headrace)
endif()

# Makes `folder` importable: it gets the native module `target`, beside links to the sources.
function(headrace_python_package target folder)
  set(package ${folder}/headrace)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH_USE_LINK_PATH ON)
  file(MAKE_DIRECTORY ${package})
  set(from ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/headrace)
  file(GLOB sources CONFIGURE_DEPENDS ${from}/*.py ${from}/*.pyi ${from}/py.typed
    ${from}/_storage ${from}/_workers ${from}/ray ${from}/torch)
  foreach(source ${sources})
    cmake_path(GET source FILENAME name)
    file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
  endforeach()
endfunction()

headrace_python_package(headrace_python ${PROJECT_BINARY_DIR}/python)
