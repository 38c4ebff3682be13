// Opens a recording: see docs/recording-format.md. Everything here throws InputError.
#pragma once

#include <span>

#include "config/yaml.hpp"
#include "formats/fits.hpp"
#include "telemetry/recording/manifest.hpp"
#include "telemetry/recording/step.hpp"

namespace aortc {

class Recording {
 public:
  explicit Recording(std::filesystem::path folder);

  const std::filesystem::path& folder() const { return folder_; }
  const Manifest& manifest() const { return manifest_; }

  // With each "KEY=VALUE" applied. An array that the last call read too is shared, as it was in the daemon.
  Settings settings(uint64_t generation, std::span<const std::string> overrides = {});

  // The valid rows of its two tables.
  std::vector<Step> frames(const Segment& segment) const;
  std::vector<Step> events(const Segment& segment) const;

  // "slopes" or "pixels.wfs", or null if the segment lacks it or has no frames. The file has at least the
  // segment's frames, and each of those has `frame_values` values.
  std::unique_ptr<FitsReader> open(const Segment& segment, const std::string& stream,
                                   size_t frame_values) const;

 private:
  std::filesystem::path folder_;
  Manifest manifest_;
  ArrayCache arrays_;
};

}  // namespace aortc
