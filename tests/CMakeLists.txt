if(AORTC_SANITIZE MATCHES "fuzzer")
  add_subdirectory(fuzz)
  return()
endif()

find_package(Catch2 REQUIRED)
if(Catch2_VERSION VERSION_LESS 3)
  add_library(aortc_test_main STATIC support/catch_main.cpp)
  target_link_libraries(aortc_test_main PUBLIC Catch2::Catch2)
  target_compile_options(aortc_test_main PRIVATE -O0)
else()
  add_library(aortc_test_main INTERFACE)
  target_link_libraries(aortc_test_main INTERFACE Catch2::Catch2WithMain)
endif()

# One test program for each source folder, from the folder of the same name here.
foreach(folder config pipeline telemetry daemon tools)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  if(NOT sources)
    continue()
  endif()
  add_executable(${folder}_test ${sources})
  aortc_compile_by_folder(${folder}_test)
  target_link_libraries(${folder}_test PRIVATE aortc_${folder} aortc_test_main)
  target_compile_options(${folder}_test PRIVATE -O0) # halves the build, and the code under test is optimised
  add_test(NAME ${folder} COMMAND ${folder}_test)
endforeach()

add_subdirectory(contract)

if(NOT AORTC_SANITIZE)
  add_library(allocation_counter MODULE allocation/allocation_counter.cpp)
  target_link_libraries(allocation_counter PRIVATE ${CMAKE_DL_LIBS})
endif()

pkg_check_modules(openblas IMPORTED_TARGET openblas)
if(openblas_FOUND)
  add_executable(cpu_against_openblas benchmarks/cpu_against_openblas.cpp)
  target_link_libraries(cpu_against_openblas PRIVATE aortc_pipeline PkgConfig::openblas)
endif()

add_executable(neighbour_limit benchmarks/neighbour_limit.cpp)
target_link_libraries(neighbour_limit PRIVATE aortc_pipeline)

add_executable(graph_stop benchmarks/graph_stop.cpp)
target_link_libraries(graph_stop PRIVATE aortc_tools)
