// The largest sizes that the program accepts. docs/configuration.md states them for users.
#pragma once

#include <cstddef>

namespace aortc {

inline constexpr size_t kMaxYamlBytes = 1 << 20;
inline constexpr size_t kMaxFrameSide = 4096;
inline constexpr size_t kMaxFrameBytes = kMaxFrameSide * kMaxFrameSide * sizeof(double);
inline constexpr size_t kMaxSlopes = 262'144;
inline constexpr size_t kMaxActuators = 65'536;
inline constexpr size_t kMaxModes = 65'536;
inline constexpr size_t kMaxFilterOrder = 8;
inline constexpr size_t kMaxAdaptedOrder = 48;  // a predictor's 32 taps behind the longest delay
inline constexpr size_t kMaxAdaptedModes = 8192;
inline constexpr size_t kMaxStates = 4096;
inline constexpr size_t kMaxDelayFrames = 16;
inline constexpr size_t kMaxCommandsAhead = 256;
inline constexpr size_t kMaxChannels = 32;
inline constexpr size_t kMaxListEntries = 16;
inline constexpr size_t kMaxRanks = 64;
inline constexpr size_t kMaxNameLength = 64;
inline constexpr size_t kMaxStreamNameLength = 79;

}  // namespace aortc
