// Streams in ImageStreamIO's shared memory: see docs/shared-memory.md.
#pragma once

#include <filesystem>
#include <memory>
#include <stdexcept>

#include "config/settings.hpp"
#include "daemon/transport/transport.hpp"

namespace aortc {

struct ShmLink {
  ShmLink(const Settings&, const std::string&) { throw std::runtime_error("not built"); }

  std::string key, origin;
  std::filesystem::path file;
  bool create = false;
};

inline std::unique_ptr<Source> make_shm_source(const ShmLink&, bool) { return nullptr; }
inline std::unique_ptr<Sink> make_shm_sink(const ShmLink&, const MessageHeader&) { return nullptr; }

}  // namespace aortc
