// Decides which reader of a sink's stream is its driver, and which are onlookers. It runs on the
// StreamWatch's thread: see "The driver" in docs/shared-memory.md.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "transport/shm/semaphores.hpp"
#include "transport/shm/shm_transport.hpp"

namespace aortc::shm {

inline constexpr std::string_view kPollerRemedy =
    "If the real driver uses no semaphore, set wait_for_driver: false";

// An onlooker that was taken for the driver would let the command move while the mirror stands still.
class ReaderRoles {
 public:
  struct Reader {
    uint16_t semaphore;
    SemaphoreState state;
  };

  explicit ReaderRoles(ShmOptions options) : options_(std::move(options)) {}

  // For a stream without a driver. Returns the reader that now is the driver, or else logs why there is none.
  std::optional<Reader> choose_driver(const Stream& stream);
  // For a stream with one.
  void mark_newcomers_as_onlookers(const Stream& stream, size_t driver_semaphore);

 private:
  struct Readers {
    std::vector<Reader> candidates;
    std::vector<int32_t> onlookers;
  };

  Readers sort_readers(const Stream& stream);
  bool is_onlooker(const SemaphoreState& reader) const;
  void mark_onlooker(const Stream& stream, const Reader& reader);
  void warn_in_time(const std::string& problem);

  const ShmOptions options_;
  // These two outlast a stream, since a driver may make its stream anew.
  std::set<int32_t> onlookers_;
  std::string driver_program_;
  std::string problem_;
  int looks_with_problem_ = 0;
};

}  // namespace aortc::shm
