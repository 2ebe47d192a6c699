# Apart, so that it can be fuzzed.
add_library(sprat_npy OBJECT npy.cpp)
target_include_directories(sprat_npy PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(sprat_npy PUBLIC sprat_base)

if(NOT SPRAT_BUILD_LIBRARIES)
  return()
endif()

# Linked statically, so that there is one file to copy to a device. It reaches models only through the C API,
# and borrows files and text from `base`.
add_executable(sprat-run command_line.cpp inputs.cpp main.cpp report.cpp)
target_link_libraries(sprat-run PRIVATE sprat::runtime_static sprat_npy)
target_link_options(sprat-run PRIVATE LINKER:--gc-sections)
set_target_properties(sprat-run PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
install(TARGETS sprat-run)
