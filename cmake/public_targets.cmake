# Defines the targets that users link, headrace::headrace and one for each part, and lists in
# headrace_public what they stand for.
#
# The parts call each other's private functions, so they are always static. BUILD_SHARED_LIBS makes
# one library of them all, which exports the API alone, and which every public name then means.
if(BUILD_SHARED_LIBS)
  add_library(headrace_shared SHARED)
  headrace_settings(headrace_shared)
  foreach(part all ${headrace_parts})
    target_sources(headrace_shared PRIVATE $<TARGET_OBJECTS:headrace_${part}>)
  endforeach()
  headrace_provides_api(headrace_shared)
  target_link_libraries(headrace_shared PRIVATE $<BUILD_INTERFACE:headrace_all>)
  # The pool's threads last as long as the process, so their code must too.
  target_link_options(headrace_shared PRIVATE
    LINKER:-z,nodelete LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)
  set_target_properties(headrace_shared PROPERTIES OUTPUT_NAME headrace LINKER_LANGUAGE CXX
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    INSTALL_RPATH_USE_LINK_PATH ON)
  set(headrace_public headrace_shared)
else()
  set(headrace_public headrace_all)
endif()
add_library(headrace::headrace ALIAS ${headrace_public})
set_target_properties(${headrace_public} PROPERTIES EXPORT_NAME headrace)

foreach(part ${headrace_parts})
  set(target headrace_${part})
  if(BUILD_SHARED_LIBS)
    set(target headrace_shared_${part})
    add_library(${target} INTERFACE)
    target_link_libraries(${target} INTERFACE headrace_shared)
  endif()
  add_library(headrace::${part} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${part})
  list(APPEND headrace_public ${target})
endforeach()
