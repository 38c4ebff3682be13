#include "gpu/cuda/common/gpu_engine.hpp"

namespace aortc {

GpuEngine::GpuEngine(const Parameters& parameters, const GpuPlace& place)
    : place_(place),
      context_(place),
      has_sides_(parameters.control.has_basis() || parameters.control.states > 0),
      table_layout_(parameters),
      uploader_(frame_on_bus_),
      carry_(parameters.control.outputs()),
      feedback_(feedback_count(parameters)),
      absent_(parameters.sensors.size()),
      correction_(parameters.control.modal() ? mapped_count(parameters) : parameters.control.outputs()),
      lit_boxes_(parameters.sensors.size()),
      slopes_(parameters.slopes()),
      flux_(parameters.fluxes()),
      products_(parameters.control.rows()),
      sides_{{{parameters.control, Side::modes}, {parameters.control, Side::states}}} {
  size_t first_flux = 0;
  for (const SensorParameters& sensor : parameters.sensors) {
    const SensorOffsets& offsets = table_layout_.sensor(sensors_.size());
    frames_.push_back(sensors_.emplace_back(sensor, first_flux, offsets).frame());
    first_flux += sensor.fluxes();
  }
  buffers_ = {.frames = frames_,
              .absent = absent_,
              .feedback = feedback_.span(),
              .carry = carry_.span(),
              .correction = correction_.values(),
              .lit_boxes = lit_boxes_.values(),
              .slopes = slopes_.values(),
              .flux = flux_.values(),
              .products = products_.values()};
}

bool GpuEngine::rehearse(int64_t deadline_ns) noexcept {
  if (!finish(deadline_ns) || !collect(deadline_ns)) return false;
  for (const Side side : kSides) {
    if (side_words(side).rows > 0 && side_product(side, {}, deadline_ns).empty()) return false;
  }
  rearm();
  return true;
}

void GpuEngine::start() noexcept {
  uint32_t absent = 0;
  for (size_t at = 0; at < absent_.size(); ++at) absent |= absent_[at] != 0 ? 1U << at : 0;
  asked_ = ask_for_frame(absent);
  asked_ns_ = steady_ns();
  frame_on_bus_.store(true, std::memory_order_relaxed);
}

bool GpuEngine::finish(int64_t deadline_ns) noexcept {
  if (!asked_) start();
  return std::exchange(asked_, std::nullopt) == true && correction_.await(deadline_ns) &&
         lit_boxes_.await(deadline_ns);
}

bool GpuEngine::collect(int64_t deadline_ns) noexcept {
  const bool arrived = slopes_.await(deadline_ns) && flux_.await(deadline_ns) &&
                       products_.await(deadline_ns) && stamps_->await(deadline_ns);
  if (!has_sides_) frame_on_bus_.store(false, std::memory_order_relaxed);
  if (arrived) read_stamps();
  return arrived;
}

std::span<const float> GpuEngine::side_product(Side side, std::span<const float> vector,
                                               int64_t deadline_ns) noexcept {
  SideBuffers& own = sides_[index_of(side)];
  copy_values(vector, own.vector.data());
  own.result.expect();
  if (!ask_for_side(side) || !own.result.await(deadline_ns)) return {};
  return own.result.values();
}

// Stages overlap, so each gets the time from the end of the one before to its own.
void GpuEngine::read_stamps() noexcept {
  const auto stamps = stamps_->values();
  const std::pair<Stage, uint32_t> ends[] = {{Stage::transfer, stamp_layout_.measured()},
                                             {Stage::slopes, stamp_layout_.multiplied()},
                                             {Stage::product, stamp_layout_.commanded()},
                                             {Stage::command, stamp_layout_.count()}};
  uint32_t at = stamp_layout_.fetched();
  // A block that was done long before the frame came has a stamp that may have wrapped around.
  const int64_t latest_ns = steady_ns() - asked_ns_ + kMillisecondNs;
  int64_t reached_ns = 0;
  for (const auto& [stage, end] : ends) {
    const int64_t began_ns = reached_ns;
    for (; at < end; ++at) {
      const int64_t end_ns = nanoseconds_between(stamps[StampLayout::kOrderSeen], stamps[at]);
      if (end_ns <= latest_ns) reached_ns = std::max(reached_ns, end_ns);
    }
    stages_[stage] = reached_ns - began_ns;
  }
}

void GpuEngine::rearm() noexcept {
  if (has_sides_) frame_on_bus_.store(false, std::memory_order_relaxed);
  correction_.expect();
  lit_boxes_.expect();
  slopes_.expect();
  flux_.expect();
  products_.expect();
  stamps_->expect();
}

ReplyWords GpuEngine::make_replies(const StampLayout& stamps) {
  stamp_layout_ = stamps;
  return {correction_.words(), lit_boxes_.words(), slopes_.words(),
          flux_.words(),       products_.words(),  stamps_.emplace(stamps.count()).words()};
}

SideWords GpuEngine::side_words(Side side) const {
  const SideBuffers& own = sides_[index_of(side)];
  return {own.vector.data(), own.result.words(), static_cast<uint32_t>(own.result.values().size()),
          static_cast<uint32_t>(own.vector.span().size())};
}

std::string GpuEngine::place_text() const {
  const std::string name = gpu_info(place_.device).value_or(GpuInfo{}).name;
  return place_.sms == 0 ? name : name + ", " + std::to_string(place_.sms) + " multiprocessors";
}

void GpuEngine::allocate_tables(const float* (&banks)[2]) {
  for (auto& bank : banks) bank = tables_.emplace_back(table_layout_.floats()).data();
}

void GpuEngine::upload_tables(const Parameters& parameters, int bank) {
  table_banks_[bank].update(table_layout_, parameters, table_writer(bank));
}

WriteTable GpuEngine::table_writer(int bank) {
  return [this, bank](uint32_t offset, std::span<const float> values) {
    uploader_.copy(tables_[bank].data() + offset, values);
  };
}

void GpuEngine::warm_up() {
  const int64_t deadline_ns = steady_ns() + 30 * kSecondNs;
  for (int frame = 0; frame < 3; ++frame) {
    if (!rehearse(deadline_ns))
      throw std::runtime_error("the GPU does not answer: " + failure().value_or("no reply in 30 s"));
  }
}

}  // namespace aortc
