// What `calibrate geometry` makes of its findings.
#pragma once

#include <filesystem>

#include "calibration/geometry/boxes.hpp"
#include "calibration/geometry/pupils.hpp"
#include "client/live_loop.hpp"

namespace aortc::calibration {

struct GeometryFiles {
  // Throws InputError for a name that the overlay would take.
  explicit GeometryFiles(const std::filesystem::path& out);

  std::filesystem::path table, overlay, mask;
};

// Each writes all of its files or none, and returns the lines to print.
std::string write_geometry(const FoundBoxes& found, const Image& frame, const GeometryFiles& files,
                           const FitsCards& cards);
std::string write_geometry(const FoundPupils& found, const Image& frame, const GeometryFiles& files,
                           const FitsCards& cards);

// The daemon's keys.
Values geometry_values(const FoundBoxes& found, const std::string& sensor);
Values geometry_values(const FoundPupils& found, const std::string& sensor);

}  // namespace aortc::calibration
