#include "calibration/feedback/closed_stream.hpp"

#include <spdlog/fmt/fmt.h>

namespace aortc::calibration::feedback {

void require_closed(const LiveLoop& loop) {
  loop.require_state("closed", "to measure how it performs");
  const nlohmann::json status = loop.status();
  if (status.at("adapted") == true)
    throw std::runtime_error(
        "found aortc adapt changing the law, expected the configured one: stop it first");
  const nlohmann::json& mirrors = status.at("mirrors");
  for (const std::string& name : loop.settings().names("mirrors")) {
    if (const auto state = mirrors.at(name).at("state").get<std::string>(); state != "closed")
      throw std::runtime_error(fmt::format("found mirror {} in state {}, expected closed", name, state));
  }
}

Sample next_closed(SampleStream& stream, uint64_t first_generation) {
  Sample sample = stream.next(first_generation);
  sample.require_state(LoopState::closed);
  return sample;
}

void check_yield(size_t used, size_t received, size_t wanted) {
  constexpr size_t kMostReceivedPerUsed = 4;
  if (received >= wanted && received > kMostReceivedPerUsed * used)
    throw std::runtime_error(
        fmt::format("only {} of {} frames followed the one before: does the camera count in ones, and does "
                    "the loop keep up?",
                    used, received));
}

}  // namespace aortc::calibration::feedback
