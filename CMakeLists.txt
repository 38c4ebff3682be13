cmake_minimum_required(VERSION 3.25)
project(aortc VERSION 0.3.0 DESCRIPTION "Adaptive-optics real-time controller" LANGUAGES CXX)

option(AORTC_CUDA "Build the GPU engine when nvcc is found" ON)
option(AORTC_ONLY_THIS_GPU "Build the GPU engine only for the cards in this machine, if there are any" OFF)
option(AORTC_ARAVIS "Build GenICam cameras when Aravis is found" ON)
option(AORTC_MPI "Build for several ranks when Open MPI 4 is found" ON)
option(AORTC_DASHBOARD "Build `aortc dashboard`, which needs libmicrohttpd, prometheus-cpp and Chart.js" ON)
option(AORTC_TESTS "Build the tests and benchmarks" ON)
option(AORTC_UNITY "Compile each folder's sources as one" ON)
set(AORTC_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)

include(cmake/library.cmake)
include(cmake/folders.cmake)

set_property(SOURCE base/version.cpp PROPERTY COMPILE_DEFINITIONS AORTC_VERSION="${PROJECT_VERSION}")
target_compile_definitions(aortc_formats_arrays PRIVATE AORTC_MATIO_SONAME="libmatio.so.${MATIO_SOVERSION}")
set_property(SOURCE pipeline/cpu/cpu_kernels.cpp pipeline/mirror/vector_passes.cpp pipeline/product/row_kernels.cpp
             PROPERTY SKIP_UNITY_BUILD_INCLUSION ON) # they include themselves
set_property(SOURCE pipeline/control/algebra.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON) # slow, and seldom changes
set_property(SOURCE pipeline/control/algebra.cpp PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
foreach(folder common sensor mirror control parameters product command checks cpu)
  # Without traps the compiler may turn the arithmetic's conditions into vector selects.
  target_compile_options(aortc_pipeline_${folder} PRIVATE -fopenmp-simd -fno-trapping-math)
  if(AORTC_SANITIZE)
    target_compile_options(aortc_pipeline_${folder} PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
  else()
    target_compile_options(aortc_pipeline_${folder} PRIVATE $<$<CONFIG:Release>:-O3>)
  endif()
endforeach()
if(NOT AORTC_SANITIZE)
  target_compile_options(aortc_ranks_exchange PRIVATE $<$<CONFIG:Release>:-O3> -fno-trapping-math)
endif()
target_compile_options(aortc_telemetry PRIVATE -fopenmp-simd)
target_compile_options(aortc_telemetry_recording PRIVATE -fopenmp-simd)

add_executable(aortc tools/main.cpp)
target_link_libraries(aortc PRIVATE aortc_tools)
# scripts/demo builds this smaller program first, as demo/aortc.
add_executable(demo_program tools/main.cpp)
target_link_libraries(demo_program PRIVATE aortc_adapt aortc_tools_commands aortc_tools_demo)
target_compile_definitions(demo_program PRIVATE AORTC_DEMO_ONLY)
set_target_properties(demo_program PROPERTIES OUTPUT_NAME aortc RUNTIME_OUTPUT_DIRECTORY demo)
if(AORTC_DASHBOARD)
  file(GLOB page CONFIGURE_DEPENDS tools/dashboard/page/*)
  list(APPEND page ${CHART_JS})
  add_custom_command(OUTPUT assets.cpp DEPENDS ${page} cmake/assets.cmake VERBATIM
                     COMMAND ${CMAKE_COMMAND} "-DFILES=${page}" -DOUT=assets.cpp -P ${PROJECT_SOURCE_DIR}/cmake/assets.cmake)
  target_sources(aortc_tools_dashboard PRIVATE ${PROJECT_BINARY_DIR}/assets.cpp)
  target_compile_definitions(aortc_tools_demo PRIVATE AORTC_DASHBOARD)
endif()
foreach(program aortc demo_program)
  target_link_options(${program} PRIVATE $<HOST_LINK:LINKER:-z,now>) # or the first frame would wait for the dynamic linker
  if(AORTC_DASHBOARD)
    target_link_libraries(${program} PRIVATE aortc_tools_dashboard)
    target_compile_definitions(${program} PRIVATE AORTC_DASHBOARD)
  endif()
endforeach()
include(cmake/driver_library.cmake)
include(cmake/build_time.cmake)
include(cmake/install.cmake)
include(cmake/packaging.cmake)

if(AORTC_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
