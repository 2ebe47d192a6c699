# sprat_unity_by_folder(TARGET): under CMAKE_UNITY_BUILD, each folder's sources are compiled as one, which
# takes a third of the time. So two files of a folder cannot give one name to different things.
function(sprat_unity_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    get_filename_component(folder "${source}" DIRECTORY)
    get_filename_component(group "${folder}" NAME)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${group}")
  endforeach()
endfunction()

# sprat_layer(FOLDER [LAYER...]): the library `sprat_<last part of FOLDER>`, made of the sources in
# src/FOLDER. It may use only the layers named, and those that they use: including a header of any
# other fails when the build is configured.
function(sprat_layer folder)
  get_filename_component(name "${folder}" NAME)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS "${folder}/*.cpp" "${folder}/*.h")
  add_library(sprat_${name} STATIC ${files})
  set_target_properties(sprat_${name} PROPERTIES LINKER_LANGUAGE CXX)
  sprat_unity_by_folder(sprat_${name})
  target_include_directories(sprat_${name} PUBLIC "${PROJECT_SOURCE_DIR}/src")

  set(allowed "${folder}")
  foreach(layer IN LISTS ARGN)
    target_link_libraries(sprat_${name} PUBLIC sprat_${layer})
    get_target_property(below sprat_${layer} SPRAT_FOLDERS)
    list(APPEND allowed ${below})
  endforeach()
  list(REMOVE_DUPLICATES allowed)
  set_target_properties(sprat_${name} PROPERTIES SPRAT_FOLDERS "${allowed}")

  list(JOIN allowed "|" allowed)
  foreach(file IN LISTS files)
    file(STRINGS "${file}" includes REGEX "^#include \"")
    list(FILTER includes EXCLUDE REGEX "^#include \"(${allowed})/")
    if(includes)
      message(FATAL_ERROR "${file} reaches outside the layers that ${name} may use: ${includes}")
    endif()
  endforeach()
endfunction()
