// Finds and fits the square or hexagonal lattice on which the spots of a Shack-Hartmann sensor lie.
#pragma once

#include <map>
#include <optional>

#include "calibration/geometry/peaks.hpp"

namespace aortc::calibration {

struct Node {
  int row, column;
  auto operator<=>(const Node&) const = default;
};

struct Lattice {
  Point position(Node node) const {
    return origin + static_cast<double>(node.column) * across + static_cast<double>(node.row) * down;
  }
  Node nearest(Point where) const;
  double pitch_px() const { return (std::abs(across) + std::abs(down)) / 2; }

  // `across` is the axis nearest to +x, and `down` lies 90 or 60 degrees from it towards +y.
  Point origin, across, down;
  bool hexagonal = false;
};

// At most one peak for each node, row by row.
using Spots = std::map<Node, Peak>;

// The lattice that most of the peaks lie on, if there is one.
std::optional<Lattice> find_lattice(const std::vector<Peak>& peaks);
// The highest peak close to each node. The peaks must be in order of height.
Spots spots_on(const Lattice& lattice, const std::vector<Peak>& peaks);
// Fits by least squares. Returns nothing if the spots lie on one line.
std::optional<Lattice> fit_lattice(const Spots& spots, bool hexagonal);
// The RMS distance of the spots from their nodes.
double scatter_px(const Lattice& lattice, const Spots& spots);

inline constexpr size_t kFewestSpots = 9;

}  // namespace aortc::calibration
