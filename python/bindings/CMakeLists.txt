find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
             OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR "${Python_EXECUTABLE} has no nanobind; install it, or set Python_EXECUTABLE")
endif()
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
nanobind_add_module(_core STABLE_ABI NB_STATIC NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
sprat_unity_by_folder(_core)
target_link_libraries(_core PRIVATE sprat_diagnose sprat_glsl)

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION sprat)
  return()
endif()

# BUILD/python holds the whole package, so that it can go on PYTHONPATH. Links keep edits live.
set(package "${PROJECT_BINARY_DIR}/python/sprat")
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY "$<1:${package}>")
file(MAKE_DIRECTORY "${package}")
file(GLOB entries CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/python/sprat/*")
list(FILTER entries EXCLUDE REGEX "/__pycache__$")
foreach(entry IN LISTS entries)
  get_filename_component(name "${entry}" NAME)
  file(CREATE_LINK "${entry}" "${package}/${name}" SYMBOLIC)
endforeach()
