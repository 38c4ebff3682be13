// Finds the driver among the readers of a sink's stream. It runs on the StreamWatch's thread: see "The
// driver" in docs/connecting.md.
#pragma once

#include <optional>
#include <string>

#include "transport/shm/semaphores.hpp"
#include "transport/shm/shm_transport.hpp"

namespace aortc::shm {

inline constexpr std::string_view kPollerRemedy =
    "If the real driver uses no semaphore, set wait_for_driver: false";

// It never guesses: a viewer that was taken for the driver would let the command move while the mirror stands
// still.
class DriverChoice {
 public:
  struct Reader {
    uint16_t semaphore;
    int32_t pid;
  };

  explicit DriverChoice(ShmOptions options) : options_(std::move(options)) {}

  // For a stream without a driver. Returns the reader that now is the driver, or else logs why there is none.
  std::optional<Reader> choose(const Stream& stream);

 private:
  void warn_in_time(const std::string& problem);

  const ShmOptions options_;
  std::string problem_;
  int looks_with_problem_ = 0;
};

}  // namespace aortc::shm
