// Opens a recording: see docs/recording.md. Everything here throws InputError.
#pragma once

#include <span>

#include "config/yaml.hpp"
#include "formats/arrays/array_reader.hpp"
#include "telemetry/recording/manifest.hpp"
#include "telemetry/recording/step.hpp"

namespace aortc {

class Recording {
 public:
  explicit Recording(std::filesystem::path folder);

  const std::filesystem::path& folder() const { return folder_; }
  const Manifest& manifest() const { return manifest_; }

  // Loads a generation's settings and applies each "KEY=VALUE". An array that the previous call also read is
  // shared with it, as it was in the daemon.
  Settings settings(uint64_t generation, std::span<const std::string> overrides = {});

  // These return the valid rows of the segment's frames.fits and events.fits.
  std::vector<Step> frames(const Segment& segment) const;
  std::vector<Step> events(const Segment& segment) const;

  // Opens a stream such as "slopes" or "pixels.wfs"; null if the segment lacks it or has no frames. The file
  // has at least the segment's frames, and each of those has `frame_values` values.
  std::unique_ptr<ArrayReader> open(const Segment& segment, const std::string& stream,
                                    size_t frame_values) const;

 private:
  std::filesystem::path folder_;
  Manifest manifest_;
  ArrayCache arrays_;
};

}  // namespace aortc
