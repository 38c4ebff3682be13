# Naming the few sources that are fuzzed spares building the rest of the daemon once more.
function(aortc_fuzzer name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  add_executable(${name} ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cpp ${ARGN})
  target_link_libraries(${name} PRIVATE aortc_pipeline PkgConfig::zmq)
  aortc_compile_by_folder(${name})
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endfunction()

aortc_fuzzer(control_fuzzer daemon/control/protocol.cpp daemon/control/request.cpp
             telemetry/recording/manifest.cpp)
aortc_fuzzer(frame_fuzzer daemon/locked_file.cpp daemon/loop/intake.cpp daemon/transport/allow_list.cpp
             daemon/transport/curve.cpp daemon/transport/endpoint.cpp
             daemon/transport/zmq_source.cpp telemetry/event.cpp)
aortc_fuzzer(report_fuzzer daemon/locked_file.cpp daemon/loop/driver_report.cpp daemon/loop/mirror_link.cpp
             daemon/position/journal.cpp daemon/position/position_record.cpp telemetry/event.cpp)
aortc_fuzzer(zmtp_fuzzer daemon/loop/intake.cpp daemon/transport/direct/assembler.cpp
             daemon/transport/direct/dialogue.cpp daemon/transport/direct/zmtp.cpp)
