// The source and the sink over streams in ImageStreamIO's shared memory: see docs/connecting.md.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "base/clock.hpp"
#include "base/gpu_window.hpp"
#include "transport/common/source_and_sink.hpp"

namespace aortc {

struct ShmOptions {
  std::string key, origin;
  std::filesystem::path file;
  bool create = false;
  bool wait_for_driver = false;
  std::string driver_program;          // empty where only a driver on libaortc counts
  int64_t period_ns = kMillisecondNs;  // of the frames, until that has been measured
};

// Delivers the frames that are written after it has found the stream, which it first looks for before it
// returns. With `spin` it has no wake_fd(). With `open_window` it lends its frames where it can.
std::unique_ptr<Source> make_shm_source(const ShmOptions& options, bool spin, OpenWindow open_window = {});

// Takes whole arrays only. A stream that it creates appears just after its first write. Throws InputError
// if a file is there that does not fit, or if the stream is to be created and cannot be.
std::unique_ptr<Sink> make_shm_sink(const ShmOptions& options, const MessageHeader& shape);

}  // namespace aortc
