# Naming the few sources that are fuzzed spares building the rest of the daemon once more.
function(aortc_fuzzer name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  add_executable(${name} ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cpp ${ARGN})
  target_link_libraries(${name} PRIVATE aortc_pipeline_cpu PkgConfig::zmq)
  aortc_compile_by_folder(${name})
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endfunction()

aortc_fuzzer(control_fuzzer client/protocol.cpp daemon/control/request.cpp
             telemetry/recording/manifest.cpp)
aortc_fuzzer(frame_fuzzer daemon/loop/intake.cpp transport/socket/allow_list.cpp
             transport/socket/curve.cpp transport/socket/endpoint.cpp
             transport/zmq/zmq_source.cpp telemetry/causes.cpp telemetry/event.cpp)
aortc_fuzzer(report_fuzzer daemon/loop/driver_report.cpp daemon/loop/exit_probe.cpp daemon/loop/mirror_link.cpp
             daemon/position/journal.cpp daemon/position/position_record.cpp
             telemetry/causes.cpp telemetry/event.cpp)
aortc_fuzzer(zmtp_fuzzer daemon/loop/intake.cpp transport/direct/assembler.cpp
             transport/direct/zmtp_session.cpp transport/direct/zmtp.cpp)
aortc_fuzzer(gvsp_fuzzer daemon/loop/intake.cpp transport/genicam/gvsp/frame_assembler.cpp
             transport/genicam/gvsp/packet.cpp transport/genicam/gvsp/pixel_format.cpp)
aortc_fuzzer(npy_fuzzer)
aortc_fuzzer(text_fuzzer)
