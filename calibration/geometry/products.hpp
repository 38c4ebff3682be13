// Turns what `calibrate geometry` found into output files and into settings for the daemon.
#pragma once

#include <filesystem>

#include "calibration/geometry/boxes.hpp"
#include "calibration/geometry/pupils.hpp"
#include "client/live_loop.hpp"
#include "formats/fits.hpp"

namespace aortc::calibration {

struct GeometryFiles {
  // Throws InputError if `out` ends in .png or .fits, which are the extensions of the overlay and the mask.
  explicit GeometryFiles(const std::filesystem::path& out);

  std::filesystem::path table, overlay, mask;
};

// Each writes all of its files or none, and returns the lines to print.
std::string write_geometry(const FoundBoxes& found, const Image& frame, const GeometryFiles& files,
                           const FitsCards& cards);
std::string write_geometry(const FoundPupils& found, const Image& frame, const GeometryFiles& files,
                           const FitsCards& cards);

// The geometry as configuration keys and values to set in the daemon.
Values geometry_values(const FoundBoxes& found, const std::string& sensor);
Values geometry_values(const FoundPupils& found, const std::string& sensor);

}  // namespace aortc::calibration
