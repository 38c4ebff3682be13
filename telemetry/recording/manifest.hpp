// The manifest, which lists a recording's streams, segments and gaps: see docs/recording.md.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace aortc {

inline constexpr int kRecordingFormat = 2;

struct Streams {
  bool pixels = true, slopes = true, modes = true, commands = true;

  // Throws InputError.
  static Streams named(const std::vector<std::string>& names);
  std::vector<std::string> names() const;
};

struct Segment {
  std::string folder;
  uint64_t generation = 0, sequence = 0;  // at its start
  uint64_t frames = 0, events = 0;
  bool follows_gap = false;
  std::string engine, arithmetic;
};

struct Gap {
  uint64_t after_sequence = 0;
  std::optional<uint64_t> missing;
  std::string cause;
};

struct Manifest {
  // Throws InputError.
  static Manifest read(const std::filesystem::path& folder);
  // Atomically replaces any earlier manifest. Throws std::system_error.
  void write(const std::filesystem::path& folder) const;

  uint64_t frames() const;
  bool ends_in_gap() const { return !gaps.empty() && !gaps.back().missing; }
  // Adds the segments and gaps of what followed on the tape.
  void append(const Manifest& later);

  uint64_t format = kRecordingFormat;
  std::string program, name, reason;
  uint32_t run = 0;
  std::vector<std::string> sensors, mirrors;
  Streams streams;
  std::vector<Segment> segments;
  std::vector<Gap> gaps;
  std::optional<std::string> ending;
};

}  // namespace aortc
