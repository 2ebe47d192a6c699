# Gives sprat::sprat and sprat::runtime, which are shared, and sprat::sprat_static and sprat::runtime_static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/sprat-targets.cmake")
