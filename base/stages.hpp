// The stages of a frame's latency: see "Stages" in docs/timing.md.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <string_view>

namespace aortc {

enum class Stage : uint8_t { wait, transfer, slopes, product, command, send };
inline constexpr std::array<std::string_view, 6> kStageNames{"wait",    "transfer", "slopes",
                                                             "product", "command",  "send"};

struct StageTimes {
  std::array<int64_t, kStageNames.size()> durations_ns{};

  int64_t& operator[](Stage stage) noexcept { return durations_ns[static_cast<size_t>(stage)]; }
  std::string_view longest() const noexcept {
    return kStageNames[static_cast<size_t>(std::ranges::max_element(durations_ns) - durations_ns.begin())];
  }
  int64_t total_ns() const noexcept {
    return std::accumulate(durations_ns.begin(), durations_ns.end(), int64_t{0});
  }
};

}  // namespace aortc
