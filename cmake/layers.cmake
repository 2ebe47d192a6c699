# sprat_layer(FOLDER [LAYER...]): the library `sprat_<last part of FOLDER>`, made of the sources in
# src/FOLDER. It may use only the layers named, and those that they use: including a header of any
# other fails when the build is configured.
function(sprat_layer folder)
  get_filename_component(name "${folder}" NAME)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS "${folder}/*.cpp" "${folder}/*.h")
  add_library(sprat_${name} STATIC ${files})
  set_target_properties(sprat_${name} PROPERTIES LINKER_LANGUAGE CXX)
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
