#include "gpu/plan/tiles.hpp"

#include <cstring>
#include <numeric>

#include "pipeline/product/matrix_scales.hpp"
#include "pipeline/sensor/arrival_order.hpp"

namespace aortc::resident {
namespace {

std::vector<uint32_t> run_of_columns(size_t first, size_t count) {
  std::vector<uint32_t> columns(count);
  std::iota(columns.begin(), columns.end(), first);
  return columns;
}

// Cuts some columns of one matrix, a piece at a time, so that the host never holds a second copy.
struct TileCutter {
  const Array& matrix;
  const Spread& spread;
  const TileSink& sink;

  // stored(value, row, column) gives an element's form on the device.
  template <class Stored>
  void cut(const Part& part, std::span<const uint32_t> columns, Stored stored) const {
    using Element = decltype(stored(0.0F, 0, 0));
    constexpr size_t kWordRows = kWordBytes / sizeof(Element);
    using Tile = Element[kTileRows / kWordRows][kWarp][kWordRows];
    const size_t panel_tiles = size_t{part.steps} * spread.warps_per_panel;
    const size_t tiles = spread.panels() * panel_tiles;
    auto* piece = reinterpret_cast<Tile*>(sink.piece.data());
    const size_t piece_tiles = sink.piece.size() / sizeof(Tile);

    for (size_t first = 0; first < tiles; first += piece_tiles) {
      const size_t count = std::min(piece_tiles, tiles - first);
      std::memset(piece, 0, count * sizeof(Tile));
      for (size_t at = 0; at < count; ++at) {
        const size_t top = (first + at) / panel_tiles * kTileRows;
        const size_t left = (first + at) % panel_tiles * kWarp;
        const size_t width = std::min<size_t>(kWarp, std::max(columns.size(), left) - left);
        for (size_t row = 0; row < std::min<size_t>(kTileRows, spread.rows - top); ++row) {
          const float* values = matrix.values.data() + (top + row) * matrix.shape[1];
          for (size_t lane = 0; lane < width; ++lane)
            piece[at][row / kWordRows][lane][row % kWordRows] =
                stored(values[columns[left + lane]], top + row, left + lane);
        }
      }
      sink.send(part.first_word + first * sizeof(Tile) / kWordBytes, count * sizeof(Tile));
    }
  }

  void cut(const Part& part, std::span<const uint32_t> columns) const {
    cut(part, columns, [](float value, size_t, size_t) { return value; });
  }
};

// Returns the scales of the sensors' parts.
std::vector<float> cut_control_matrix(const Plan& plan, const Parameters& parameters, const TileSink& sink) {
  const ControlParameters& control = parameters.control;
  const View& view = plan.view;
  const TileCutter cutter{control.matrix, view.products, sink};
  cutter.cut(view.feedback, run_of_columns(parameters.slopes(), view.feedback.columns));

  std::vector<float> all_scales(plan.scale_count, 1);
  for (size_t at = 0; at < view.sensor_count && parameters.can_close(); ++at) {
    const Part& part = view.sensors[at].part;
    const auto columns = slopes_in_arrival_order(parameters.sensors[at]);
    if (!part.half) {
      cutter.cut(part, columns);
      continue;
    }
    const MatrixScales scales(control.matrix, columns, control.precision);
    cutter.cut(part, columns,
               [&](float value, size_t row, size_t column) { return scales.half_bits(value, row, column); });
    std::ranges::copy(scales.column_scales, all_scales.begin() + (part.column_scales - plan.scales_offset));
    std::ranges::copy(scales.row_scales, all_scales.begin() + (part.row_scales - plan.scales_offset));
  }
  return all_scales;
}

}  // namespace

void TileBank::update(const Plan& plan, const Parameters& parameters, const TileSink& sink) {
  const ControlParameters& control = parameters.control;
  const auto update_whole = [&](HeldMatrix& held, const Array& matrix, const Spread& spread,
                                const Part& part) {
    held.update(matrix, [&] { TileCutter{matrix, spread, sink}.cut(part, run_of_columns(0, part.columns)); });
  };
  update_whole(modes_to_commands_, control.modes_to_commands, plan.view.mapped, plan.view.modes);
  for (const Side side : kSides) {
    const SidePlace& place = plan.view.sides[index_of(side)];
    update_whole(sides_[index_of(side)], control.side_matrix(side), place.spread, place.part);
  }
  matrix_.update(control.matrix, [&] { scales_ = cut_control_matrix(plan, parameters, sink); });
}

}  // namespace aortc::resident
