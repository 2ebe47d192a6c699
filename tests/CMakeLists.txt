if(CMAKE_CROSSCOMPILING)
  # Debian's libraries are for the machine that builds, but it has their source too.
  set(INSTALL_GTEST OFF)
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
  foreach(library gtest gmock gtest_main)
    set_target_properties(${library} PROPERTIES UNITY_BUILD OFF COMPILE_OPTIONS "-O0;-w")
    if(NOT TARGET GTest::${library})
      add_library(GTest::${library} ALIAS ${library})
    endif()
  endforeach()
else()
  find_package(GTest REQUIRED)
endif()

# Tests spend their time in the library, so they themselves are built for a quick build.
add_compile_options(-O0)

# sprat_tests(FOLDER LIBRARY...): one test program from the sources in tests/FOLDER.
function(sprat_tests folder)
  get_filename_component(name "${folder}" NAME)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  list(FILTER sources EXCLUDE REGEX "/tests/${folder}/(vulkan|qnn|fake)/")
  add_executable(${name}_tests ${sources})
  sprat_unity_by_folder(${name}_tests)
  if(SPRAT_SANITIZE MATCHES address)
    target_sources(${name}_tests PRIVATE sanitizers/driver_leaks.cpp)
  endif()
  target_include_directories(${name}_tests PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(${name}_tests PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name}_tests --gtest_brief=1)
endfunction()

file(GLOB harness_sources CONFIGURE_DEPENDS harness/*.cpp)
list(FILTER harness_sources EXCLUDE REGEX "/allocations.cpp$")
add_library(sprat_harness STATIC ${harness_sources})
target_include_directories(sprat_harness PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(sprat_harness PUBLIC sprat_host GTest::gmock)
# Apart, because it replaces operator new in whichever program links it.
add_library(sprat_allocations OBJECT harness/allocations.cpp)
target_include_directories(sprat_allocations PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(sprat_allocations PUBLIC sprat_base GTest::gmock)

sprat_tests(base sprat_base)
sprat_tests(ir sprat_harness)
target_compile_definitions(ir_tests PRIVATE SPRAT_ROOT="${PROJECT_SOURCE_DIR}")
sprat_tests(host sprat_harness)
sprat_tests(onnx sprat_onnx sprat_harness)
sprat_tests(passes sprat_passes sprat_harness)
sprat_tests(partition sprat_partition sprat_harness)
sprat_tests(backend sprat_backend sprat_harness)
sprat_tests(backends sprat_compiler sprat_harness)
sprat_tests(runtime sprat_compiler sprat_harness sprat_allocations)
target_compile_definitions(runtime_tests PRIVATE SPRAT_ROOT="${PROJECT_SOURCE_DIR}")
sprat_tests(format sprat_compiler sprat_harness sprat_allocations)
target_compile_definitions(format_tests PRIVATE SPRAT_ROOT="${PROJECT_SOURCE_DIR}")
sprat_tests(compiler sprat_compiler sprat_harness)
sprat_tests(diagnose sprat_diagnose sprat_harness)
sprat_tests(c_api sprat_with_compiler sprat_harness sprat_allocations)

# vulkan_suite(NAME CONFIGURATION SUBGROUP_SIZE LABEL): the suite of every back end, on a Vulkan device. Only
# lavapipe can be given a subgroup size. Its optimiser is off, which would take most of the time.
function(vulkan_suite name configuration subgroup_size label)
  math(EXPR width "${subgroup_size} * 32")
  foreach(shard 0 1)
    add_test(NAME ${name}_${shard} COMMAND backends_tests --gtest_brief=1 --gtest_filter=EveryBackend*)
    set(environment SPRAT_TEST_VULKAN=${configuration} LP_NATIVE_VECTOR_WIDTH=${width} GALLIVM_PERF=nopt
      GTEST_TOTAL_SHARDS=2 GTEST_SHARD_INDEX=${shard})
    set_tests_properties(${name}_${shard} PROPERTIES ENVIRONMENT "${environment}" LABELS ${label} COST 100)
  endforeach()
endfunction()

if(sprat_has_vulkan)
  sprat_tests(backends/vulkan sprat_compiler sprat_glsl sprat_harness)
  set_tests_properties(vulkan PROPERTIES ENVIRONMENT GALLIVM_PERF=nopt)
  target_compile_definitions(c_api_tests PRIVATE SPRAT_HAS_VULKAN)
  target_compile_definitions(format_tests PRIVATE SPRAT_HAS_VULKAN)
  vulkan_suite(vulkan_suite vulkan 8 vulkan_suite)
  vulkan_suite(vulkan_suite_4 vulkan 4 vulkan_variants)
  vulkan_suite(vulkan_suite_16_staging vulkan:staging 16 vulkan_variants)
  vulkan_suite(vulkan_suite_minimum vulkan:minimum_limits 8 vulkan_variants)
endif()

# One library under the names of QNN's two and of the NPU's driver, so that it is loaded as they are.
set(fake_qnn_folder "${CMAKE_CURRENT_BINARY_DIR}/fake_qnn")
add_library(fake_qnn SHARED backends/qnn/fake/fake_qnn.cpp)
target_include_directories(fake_qnn PRIVATE "${PROJECT_SOURCE_DIR}/src")
file(MAKE_DIRECTORY "${fake_qnn_folder}")
foreach(name QnnHtp QnnSystem cdsprpc)
  file(CREATE_LINK ../libfake_qnn.so "${fake_qnn_folder}/lib${name}.so" SYMBOLIC)
endforeach()

sprat_find_qnn(qnn_folder)
sprat_tests(backends/qnn sprat_compiler sprat_harness fake_qnn)
target_compile_definitions(qnn_tests PRIVATE SPRAT_ROOT="${PROJECT_SOURCE_DIR}"
  SPRAT_QNN_FOLDER="${qnn_folder}" SPRAT_FAKE_QNN_FOLDER="${fake_qnn_folder}")

if(qnn_folder)
  add_test(NAME qnn_suite COMMAND backends_tests --gtest_brief=1 --gtest_filter=EveryBackend*:-*RandomGraphs*)
  set_tests_properties(qnn_suite PROPERTIES
    ENVIRONMENT "SPRAT_TEST_QNN=qnn;SPRAT_QNN_LIBRARY=${qnn_folder}" LABELS qnn_suite COST 50)
endif()

# The emulated kernels pass wide vectors by value, though never out of their own file.
set_source_files_properties(backends/cpu/kernel_sets.cpp PROPERTIES COMPILE_OPTIONS -Wno-psabi)
add_test(NAME kernels_share_no_code
  COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" "-DOBJECTS=$<TARGET_OBJECTS:sprat_cpu>"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/backends/cpu/no_shared_code.cmake")

# These are built elsewhere. Here they only get a compile command, for clang-tidy.
file(GLOB built_elsewhere CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/examples/*.cpp" "${PROJECT_SOURCE_DIR}/fuzz/*.cpp")
add_library(only_linted OBJECT EXCLUDE_FROM_ALL ${built_elsewhere})
set_target_properties(only_linted PROPERTIES UNITY_BUILD OFF)
target_include_directories(only_linted PRIVATE
  "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/src" "${PROJECT_SOURCE_DIR}/apps/sprat-run")
