# The libraries that users link, and their installation. They differ only in what sprat_compile does.
add_library(sprat_with_compiler OBJECT compiler.cpp)
target_link_libraries(sprat_with_compiler PUBLIC sprat_c_api sprat_compiler sprat_glsl)
add_library(sprat_without_compiler OBJECT no_compiler.cpp)
target_link_libraries(sprat_without_compiler PUBLIC sprat_c_api)

if(NOT SPRAT_BUILD_LIBRARIES)
  return()
endif()

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# What a C program must add to link an archive of C++ code.
set(cxx_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER cxx_runtime INCLUDE REGEX "^((std)?c\\+\\+.*|m)$")
list(REMOVE_DUPLICATES cxx_runtime)
list(TRANSFORM cxx_runtime PREPEND -l OUTPUT_VARIABLE cxx_runtime_flags)
list(JOIN cxx_runtime_flags " " cxx_runtime_flags)

# The pkg-config files find the prefix from their own place, so an installation can be moved.
file(RELATIVE_PATH prefix_from_pkgconfig "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
set(pkgconfig_prefix "\${prefix}")
cmake_path(APPEND pkgconfig_prefix "${CMAKE_INSTALL_LIBDIR}" OUTPUT_VARIABLE pkgconfig_libdir)
cmake_path(APPEND pkgconfig_prefix "${CMAKE_INSTALL_INCLUDEDIR}" OUTPUT_VARIABLE pkgconfig_includedir)

# sprat_library(NAME FILE_NAME DESCRIPTION ENTRY LAYER...): sprat::NAME and sprat::NAME_static. Both are made
# of the objects of ENTRY, of the layers, and of all that those use, so no source is compiled again.
function(sprat_library name file_name description entry)
  set(objects "$<TARGET_OBJECTS:${entry}>")
  foreach(layer IN LISTS ARGN)
    get_target_property(folders sprat_${layer} SPRAT_FOLDERS)
    list(TRANSFORM folders REPLACE "^(.*/)?([^/]+)$" "$<TARGET_OBJECTS:sprat_\\2>")
    list(APPEND objects ${folders})
  endforeach()
  list(REMOVE_DUPLICATES objects)

  set(needed ${CMAKE_DL_LIBS})
  if(glsl IN_LIST ARGN)
    list(PREPEND needed ${sprat_glslang_libraries})
  endif()

  set(shared ${file_name}_shared)
  set(static ${file_name}_static)
  add_library(${shared} SHARED ${objects})
  add_library(${static} STATIC ${objects})
  add_library(sprat::${name} ALIAS ${shared})
  add_library(sprat::${name}_static ALIAS ${static})
  foreach(target ${shared} ${static})
    set_target_properties(${target} PROPERTIES
      OUTPUT_NAME ${file_name}
      LINKER_LANGUAGE CXX
      ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib"
      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
    target_include_directories(${target} INTERFACE
      "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
    target_link_libraries(${target} PRIVATE ${needed} Threads::Threads)
  endforeach()

  set_target_properties(${static} PROPERTIES EXPORT_NAME ${name}_static)
  foreach(library IN LISTS cxx_runtime)
    target_link_libraries(${static} INTERFACE "$<$<NOT:$<LINK_LANGUAGE:CXX>>:${library}>")
  endforeach()

  set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
  # The interface only ever grows, so the soname stays.
  set_target_properties(${shared} PROPERTIES
    EXPORT_NAME ${name} VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS "${exports}")
  # -Bsymbolic keeps the two libraries apart in one process. With nodelete, dlclose cannot take the code from
  # under a thread that has just called its completion callback.
  target_link_options(${shared} PRIVATE
    "LINKER:--version-script=${exports},--gc-sections,--no-undefined,-Bsymbolic,-z,nodelete")

  list(TRANSFORM needed REPLACE "^([^/]+)$" "-l\\1" OUTPUT_VARIABLE needed_flags)
  list(JOIN needed_flags " " needed_flags)
  configure_file(sprat.pc.in ${file_name}.pc @ONLY)
  install(TARGETS ${shared} ${static} EXPORT sprat)
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/${file_name}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()

sprat_library(sprat sprat "An on-device neural-network compiler and runtime"
  sprat_with_compiler c_api compiler glsl)
sprat_library(runtime sprat_runtime "Loads and runs sprat's context binaries"
  sprat_without_compiler c_api)

# The runtime as SPRAT_VULKAN=OFF makes it, for the test of its size.
if(SPRAT_BUILD_TESTS)
  get_target_property(objects sprat_runtime_shared SOURCES)
  get_target_property(options sprat_runtime_shared LINK_OPTIONS)
  list(FILTER objects EXCLUDE REGEX sprat_vulkan)
  add_library(runtime_without_vulkan MODULE ${objects} ${sprat_sources_without_vulkan})
  target_include_directories(runtime_without_vulkan PRIVATE "${PROJECT_SOURCE_DIR}/src")
  target_link_options(runtime_without_vulkan PRIVATE ${options})
  target_link_libraries(runtime_without_vulkan PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
endif()

set(package "${CMAKE_INSTALL_LIBDIR}/cmake/sprat")
write_basic_package_version_file(sprat-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT sprat NAMESPACE sprat:: FILE sprat-targets.cmake DESTINATION "${package}")
install(FILES sprat-config.cmake "${CMAKE_CURRENT_BINARY_DIR}/sprat-config-version.cmake" DESTINATION "${package}")
install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/" TYPE INCLUDE)
install(FILES "${PROJECT_SOURCE_DIR}/LICENSE" TYPE DOC)
