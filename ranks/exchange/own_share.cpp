#include "ranks/exchange/own_share.hpp"

#include <numeric>

#include "base/disk_array.hpp"
#include "pipeline/common/denormals.hpp"
#include "ranks/exchange/share_keeper.hpp"
#include "ranks/plan/share_settings.hpp"

namespace aortc::ranks {
namespace {

const Array& later_matrix(const Parameters& whole, size_t later) {
  return later == 0 ? whole.control.modes_to_commands : whole.control.side_matrix(kSides[later - 1]);
}

}  // namespace

OwnShare::OwnShare(const RankPlan& plan, const World& world, const Parameters& whole, const MakeEngine& make)
    : plan_(plan), world_(world) {
  size_t sides_taken = plan.shares[0].rows.count > 0 ? 0 : kSideCount;
  for (size_t later = 0; later < kLaterCount; ++later) {
    const Array& matrix = later_matrix(whole, later);
    if (matrix.values.empty()) continue;
    if (sides_taken < kSideCount) {
      sides_[later] = kSides[sides_taken++];
      continue;
    }
    std::vector<uint32_t> columns(matrix.shape[1]);
    std::iota(columns.begin(), columns.end(), 0);
    on_host_[later].emplace(matrix, std::vector<PartedProduct::Part>{{std::move(columns)}}, 0, loop_thread_);
  }
  active_ = parameters_for(whole, block_of(whole));
  engine_ = make(*active_);
}

Array OwnShare::block_of(const Parameters& whole) const {
  const Share& share = plan_.shares[0];
  std::vector<float> values;
  values.reserve(share.block_values());
  read_block(whole.control.matrix, share, kPieceValues,
             [&](std::span<const float> piece) { values.insert(values.end(), piece.begin(), piece.end()); });
  return Array::from({share.rows.count, share.column_count()}, std::move(values));
}

std::unique_ptr<Parameters> OwnShare::parameters_for(const Parameters& whole, Array block) const {
  auto parameters = std::make_unique<Parameters>(
      share_parameters(settings_of_share(*whole.compiled_from, plan_, 0, world_), std::move(block),
                       whole.control.precision, active_.get()));
  // As under a plug-in, the engine then has two side matrices of any shape, and no basis within the frame.
  ControlParameters& control = parameters->control;
  control.plugin.is_used = true;
  for (size_t later = 0; later < kLaterCount; ++later) {
    if (!sides_[later]) continue;
    (sides_[later] == kPluginBasisSide ? control.plugin.basis : control.commands_to_modes.matrix) =
        later_matrix(whole, later);
  }
  return parameters;
}

void OwnShare::stage(const Parameters& active, const Parameters& next) {
  const bool has_new_matrix = active.control.matrix.values.data() != next.control.matrix.values.data();
  auto parameters = parameters_for(next, has_new_matrix ? block_of(next) : active_->control.matrix);
  engine_->stage(*parameters);
  spare_ = std::move(parameters);
  is_staged_ = true;
  for (size_t later = 0; later < kLaterCount; ++later) {
    if (on_host_[later]) on_host_[later]->stage(later_matrix(next, later));
  }
}

void OwnShare::adopt() noexcept {
  engine_->adopt();
  if (std::exchange(is_staged_, false)) active_.swap(spare_);
  for (auto& product : on_host_) {
    if (product) product->adopt();
  }
}

void OwnShare::retire() noexcept {
  engine_->retire();
  for (auto& product : on_host_) {
    if (product) product->retire();
  }
  is_staged_ = false;
  spare_.reset();
}

std::span<const float> OwnShare::product(Later later, std::span<const float> vector,
                                         int64_t deadline_ns) noexcept {
  const auto at = static_cast<size_t>(later);
  if (sides_[at]) return engine_->side_product(*sides_[at], vector, deadline_ns);
  if (!on_host_[at]) return {};
  const FlushDenormals flush;
  on_host_[at]->complete(0, vector);
  return on_host_[at]->take(0);
}

}  // namespace aortc::ranks
