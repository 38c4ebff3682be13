cmake_minimum_required(VERSION 3.25)
project(aortc VERSION 0.2.0 DESCRIPTION "Adaptive-optics real-time controller" LANGUAGES CXX)

option(AORTC_CUDA "Build the GPU engine when nvcc is found" ON)
option(AORTC_TESTS "Build the tests and benchmarks" ON)
option(AORTC_UNITY "Compile each folder's sources as one" ON)
set(AORTC_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)

# Each folder is one library made of every source in it. What it links is what it may include.
function(aortc_library folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(aortc_${folder} STATIC ${sources})
  target_include_directories(aortc_${folder} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(aortc_${folder} PUBLIC ${ARGN})
  aortc_compile_by_folder(aortc_${folder})
endfunction()

aortc_library(config PkgConfig::yaml PkgConfig::cfitsio ${CSV_LIBRARY} spdlog::spdlog
              nlohmann_json::nlohmann_json)
set_property(SOURCE config/version.cpp PROPERTY COMPILE_DEFINITIONS AORTC_VERSION="${PROJECT_VERSION}")

aortc_library(pipeline aortc_config PkgConfig::highway Eigen3::Eigen Threads::Threads)
set_property(SOURCE pipeline/cpu_kernels.cpp pipeline/mirror/vector_passes.cpp pipeline/product/panel_kernels.cpp
             PROPERTY SKIP_UNITY_BUILD_INCLUSION ON) # they include themselves
set_property(SOURCE pipeline/control/algebra.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON) # slow, and seldom changes
set_property(SOURCE pipeline/control/algebra.cpp PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
# Without traps the compiler may turn the arithmetic's conditions into vector selects.
target_compile_options(aortc_pipeline PRIVATE -fopenmp-simd -fno-trapping-math)
if(AORTC_SANITIZE)
  target_compile_options(aortc_pipeline PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
else()
  target_compile_options(aortc_pipeline PRIVATE $<$<CONFIG:Release>:-O3>)
endif()
add_subdirectory(gpu)
aortc_library(telemetry aortc_config Threads::Threads)
target_compile_options(aortc_telemetry PRIVATE -fopenmp-simd)
aortc_library(daemon aortc_gpu aortc_telemetry PkgConfig::zmq PkgConfig::systemd)
aortc_library(tools aortc_daemon CLI11::CLI11 Eigen3::Eigen PkgConfig::png PkgConfig::microhttpd
              PkgConfig::prometheus)
file(GLOB page CONFIGURE_DEPENDS tools/dashboard/page/*)
list(APPEND page ${CHART_JS})
add_custom_command(OUTPUT assets.cpp DEPENDS ${page} cmake/assets.cmake VERBATIM
                   COMMAND ${CMAKE_COMMAND} "-DFILES=${page}" -DOUT=assets.cpp -P ${PROJECT_SOURCE_DIR}/cmake/assets.cmake)
target_sources(aortc_tools PRIVATE ${PROJECT_BINARY_DIR}/assets.cpp)

add_executable(aortc tools/main.cpp)
target_link_libraries(aortc PRIVATE aortc_tools)
target_link_options(aortc PRIVATE $<HOST_LINK:LINKER:-z,now>) # or the first frame would wait for the dynamic linker
include(cmake/packaging.cmake)

if(AORTC_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
