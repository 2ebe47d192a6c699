# Finds what the Vulkan back end is built with. Without it the back end is there, but only says what is missing.
if(SPRAT_VULKAN)
  find_path(SPRAT_VULKAN_HEADERS vulkan/vulkan.h HINTS "$ENV{VULKAN_SDK}/include")
  find_program(SPRAT_GLSLANG NAMES glslangValidator glslang HINTS "$ENV{VULKAN_SDK}/bin")
endif()
if(SPRAT_VULKAN AND SPRAT_VULKAN_HEADERS AND SPRAT_GLSLANG)
  set(sprat_has_vulkan ON)
else()
  set(sprat_has_vulkan OFF)
  message(STATUS "Building without Vulkan, which needs its headers and glslangValidator")
endif()
set(sprat_sources_without_vulkan options.cpp vulkan_backend.cpp)
list(TRANSFORM sprat_sources_without_vulkan PREPEND "${PROJECT_SOURCE_DIR}/src/backends/vulkan/")

# For users' GLSL, in linking order. Later releases of glslang have merged some of these into the others.
set(sprat_glslang_libraries "")
if(sprat_has_vulkan)
  find_path(SPRAT_GLSLANG_HEADERS glslang/Public/ResourceLimits.h HINTS "$ENV{VULKAN_SDK}/include")
  foreach(name glslang-default-resource-limits SPIRV glslang MachineIndependent GenericCodeGen OSDependent
               OGLCompiler SPIRV-Tools-opt SPIRV-Tools)
    find_library(SPRAT_LIBRARY_${name} ${name} HINTS "$ENV{VULKAN_SDK}/lib")
    if(SPRAT_LIBRARY_${name})
      list(APPEND sprat_glslang_libraries "${SPRAT_LIBRARY_${name}}")
    endif()
  endforeach()
  if(NOT (SPRAT_GLSLANG_HEADERS AND SPRAT_LIBRARY_glslang AND SPRAT_LIBRARY_SPIRV-Tools))
    set(sprat_glslang_libraries "")
    message(STATUS "Building without a compiler for users' GLSL, which needs glslang and SPIRV-Tools")
  endif()
endif()

# sprat_shaders(TARGET FOLDER): compiles the shaders to SPIR-V, for TARGET to include as <shaders.inc>. Each is
# a file, and perhaps a macro that makes a variant of it.
function(sprat_shaders target folder)
  set(shaders chain chain-WIDE copy indexed check rows rows-SUBGROUPS scan product product-INTEGER
    finish finish-INTEGER depthwise depthwise-INTEGER pool lstm)
  set(out "${CMAKE_CURRENT_BINARY_DIR}/shaders")
  set(packer "${PROJECT_SOURCE_DIR}/cmake/pack_spirv.cmake")
  file(GLOB includes CONFIGURE_DEPENDS "${folder}/*.glsl")
  set(list "")
  foreach(shader IN LISTS shaders)
    string(REGEX REPLACE "-.*" "" name "${shader}")
    string(REGEX MATCH "[A-Z]+" variant "${shader}")
    add_custom_command(OUTPUT "${out}/${shader}.inc"
      COMMAND "${SPRAT_GLSLANG}" --quiet -V --target-env vulkan1.1 -g0 -x "$<$<BOOL:${variant}>:-D${variant}>"
        -o "${out}/${shader}.words" "${folder}/${name}.comp"
      COMMAND "${CMAKE_COMMAND}" "-DWORDS=${out}/${shader}.words" "-DPACKED=${out}/${shader}.inc" -P "${packer}"
      DEPENDS "${folder}/${name}.comp" ${includes} "${packer}"
      COMMENT "Compiling the shader ${shader}" COMMAND_EXPAND_LISTS VERBATIM)
    list(APPEND packed "${out}/${shader}.inc")
    string(APPEND list "#include \"${shader}.inc\"\n")
  endforeach()
  file(CONFIGURE OUTPUT "${out}/shaders.inc" CONTENT "${list}")
  add_custom_target(sprat_shaders DEPENDS ${packed})
  add_dependencies(${target} sprat_shaders)
  target_include_directories(${target} SYSTEM PRIVATE "${out}")
endfunction()
