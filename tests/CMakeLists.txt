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

# TSan could find nothing in these, which start no thread and would take it minutes.
if(AORTC_SANITIZE STREQUAL thread)
  set(folders_left_out formats gpu adapt sky simulator)
  set(pipeline_cases "~[no_threads]")
endif()

# aortc_tests(FOLDER LIBRARY...): one test program of the *_test.cpp files in that folder here.
function(aortc_tests folder)
  if(folder IN_LIST folders_left_out)
    return()
  endif()
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  add_executable(${folder}_test ${sources})
  aortc_compile_by_folder(${folder}_test)
  target_link_libraries(${folder}_test PRIVATE ${ARGN} aortc_test_main)
  target_compile_options(${folder}_test PRIVATE -O0) # halves the build, and the code under test is optimised
  add_test(NAME ${folder} COMMAND ${folder}_test ${${folder}_cases})
  add_dependencies(unit_tests ${folder}_test)
endfunction()

add_custom_target(unit_tests)
aortc_tests(formats aortc_config)
aortc_tests(config aortc_config)
aortc_tests(pipeline aortc_pipeline_checks aortc_pipeline_cpu)
aortc_tests(gpu aortc_gpu_plan)
aortc_tests(telemetry aortc_telemetry_recording)
aortc_tests(transport aortc_transport aortc_daemon_driver)
aortc_tests(daemon aortc_daemon_control)
aortc_tests(adapt aortc_adapt_fit)
aortc_tests(simulator aortc_simulator)
aortc_tests(bench aortc_bench_tune aortc_bench_qualify aortc_bench_doctor)
aortc_tests(sky aortc_adapt_sky)

add_subdirectory(contract)

if(NOT AORTC_SANITIZE)
  add_library(allocation_counter MODULE allocation/allocation_counter.cpp)
  target_link_libraries(allocation_counter PRIVATE ${CMAKE_DL_LIBS})
endif()

# These are built here, since a GPU machine that runs the tests may have no compiler.
enable_language(C)
add_library(integrator_plugin MODULE ${PROJECT_SOURCE_DIR}/examples/plugin/integrator.c)
add_library(probing_plugin MODULE support/probing_plugin.c)
foreach(plugin integrator_plugin probing_plugin)
  target_include_directories(${plugin} PRIVATE ${PROJECT_SOURCE_DIR}/pipeline/control)
  target_link_libraries(${plugin} PRIVATE m)
  set_property(TARGET ${plugin} PROPERTY LINK_OPTIONS "") # the program brings the sanitizers
endforeach()

pkg_check_modules(openblas IMPORTED_TARGET openblas)
if(openblas_FOUND)
  add_executable(cpu_against_openblas benchmarks/cpu_against_openblas.cpp)
  target_link_libraries(cpu_against_openblas PRIVATE aortc_pipeline_cpu aortc_pipeline_command PkgConfig::openblas)
endif()

add_executable(neighbour_limit benchmarks/neighbour_limit.cpp)
target_link_libraries(neighbour_limit PRIVATE aortc_pipeline_command)

add_executable(graph_stop benchmarks/graph_stop.cpp)
target_link_libraries(graph_stop PRIVATE aortc_bench)

add_executable(plugin_latency benchmarks/plugin_latency.cpp)
target_link_libraries(plugin_latency PRIVATE aortc_bench)
