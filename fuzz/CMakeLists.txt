# One libFuzzer program for each parser: NAME.cpp gives fuzz_NAME, and seeds/NAME is its first corpus.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(fuzz_${name} "${source}")
  target_link_libraries(fuzz_${name} PRIVATE sprat_onnx sprat_reference)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()
