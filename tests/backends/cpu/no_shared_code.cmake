# Of an inline function the linker keeps one copy. If it kept the one from a file compiled for AVX-512, a
# processor without that would crash in unrelated code. So such files may define no function for others.
list(FILTER OBJECTS INCLUDE REGEX "/isa/")
if(NOT OBJECTS)
  message(FATAL_ERROR "found no object files of the kernels")
endif()
foreach(object IN LISTS OBJECTS)
  execute_process(COMMAND "${NM}" --demangle --defined-only "${object}" OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[0-9a-f]+ [TW] [^\n]*" shared "${symbols}")
  if(shared)
    message(FATAL_ERROR "${object} shares functions with other files: ${shared}")
  endif()
endforeach()
