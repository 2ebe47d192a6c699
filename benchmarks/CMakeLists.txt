find_package(benchmark REQUIRED)

add_executable(kernel_benchmarks kernels.cpp)
target_link_libraries(kernel_benchmarks PRIVATE sprat_compiler benchmark::benchmark)

add_executable(cancel_benchmarks cancel.cpp)
target_link_libraries(cancel_benchmarks PRIVATE sprat_compiler)
