# Most of a build's time goes on the libraries' headers and templates. This file cuts it where the loop cannot lose.

# These folders wait for people, sockets and files, so they need no more than -O1.
set(unhurried_pattern
    "^aortc_(bench_.*|calibration|calibration_(all|geometry)|cli|daemon_(control|service|tuning)|tools_(commands|dashboard|demo|init))$")
# The loop's arithmetic has flags of its own, so it can share no precompiled header.
set(arithmetic_pattern "^aortc_(pipeline_.*|gpu_cuda.*|ranks_exchange)$")

# A precompiled header serves only targets with the same flags, so each kind of target has its own.
foreach(kind plain shared unhurried)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
  add_library(headers_${kind} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cpp)
  target_link_libraries(headers_${kind} PRIVATE spdlog::spdlog nlohmann_json::nlohmann_json)
  target_precompile_headers(headers_${kind} PRIVATE <spdlog/spdlog.h> <nlohmann/json.hpp> <algorithm>
                            <condition_variable> <deque> <fstream> <future> <random> <ranges> <set> <span> <variant>)
endforeach()
set_target_properties(headers_shared PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(headers_unhurried PRIVATE $<$<CONFIG:Release>:-O1>)

get_directory_property(targets BUILDSYSTEM_TARGETS)
list(FILTER targets EXCLUDE REGEX "${arithmetic_pattern}")
foreach(target ${targets})
  get_target_property(type ${target} TYPE)
  if(NOT type STREQUAL STATIC_LIBRARY)
    continue()
  endif()
  get_target_property(is_shared ${target} POSITION_INDEPENDENT_CODE)
  set(kind plain)
  if(is_shared)
    set(kind shared)
  elseif(target MATCHES "${unhurried_pattern}")
    set(kind unhurried)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    target_precompile_headers(${target} REUSE_FROM headers_${kind})
  endif()
endforeach()
