#include "gpu/cuda/gpu_engine.hpp"

namespace aortc {

GpuEngine::GpuEngine(const Parameters& parameters)
    : law_offsets_{.reference = table_layout_.reserve(parameters.slopes()),
                   .gain = table_layout_.reserve(parameters.control.outputs()),
                   .limit = table_layout_.reserve(parameters.control.outputs())},
      uploader_(frame_on_bus_),
      carry_(parameters.control.outputs()),
      feedback_(feedback_count(parameters)),
      absent_(parameters.sensors.size()),
      correction_(parameters.control.modal() ? mapped_count(parameters) : parameters.control.outputs()),
      lit_boxes_(parameters.sensors.size()),
      slopes_(parameters.slopes()),
      flux_(parameters.fluxes()),
      products_(parameters.control.rows()) {
  size_t first_flux = 0;
  for (const SensorParameters& sensor : parameters.sensors) {
    frames_.push_back(sensors_.emplace_back(sensor, first_flux, table_layout_).frame());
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
  rearm();
  return true;
}

void GpuEngine::start() noexcept {
  uint32_t absent = 0;
  for (size_t at = 0; at < absent_.size(); ++at) absent |= absent_[at] != 0 ? 1U << at : 0;
  asked_ = ask_for_frame(absent);
  frame_on_bus_.store(true, std::memory_order_relaxed);
}

bool GpuEngine::finish(int64_t deadline_ns) noexcept {
  if (!asked_) start();
  return std::exchange(asked_, std::nullopt) == true && correction_.await(deadline_ns) &&
         lit_boxes_.await(deadline_ns);
}

bool GpuEngine::collect(int64_t deadline_ns) noexcept {
  const bool arrived = slopes_.await(deadline_ns) && flux_.await(deadline_ns) && products_.await(deadline_ns);
  frame_on_bus_.store(false, std::memory_order_relaxed);
  return arrived;
}

void GpuEngine::rearm() noexcept {
  correction_.expect();
  lit_boxes_.expect();
  slopes_.expect();
  flux_.expect();
  products_.expect();
}

ReplyWords GpuEngine::reply_words() const noexcept {
  return {correction_.words(), lit_boxes_.words(), slopes_.words(), flux_.words(), products_.words()};
}

void GpuEngine::allocate_tables(const float* (&banks)[2]) {
  for (auto& bank : banks) bank = tables_.emplace_back(table_layout_.floats()).data();
}

float* GpuEngine::upload_tables(const Parameters& parameters, int bank) {
  float* tables = tables_[bank].data();
  uploader_.copy(tables + law_offsets_.reference, parameters.reference);
  uploader_.copy(tables + law_offsets_.gain, parameters.control.gain);
  uploader_.copy(tables + law_offsets_.limit, parameters.control.limit);
  for (size_t at = 0; at < sensors_.size(); ++at)
    sensors_[at].upload(uploader_, parameters.sensors[at], tables);
  return tables;
}

void GpuEngine::warm_up() {
  const int64_t deadline_ns = steady_ns() + 30 * kSecondNs;
  for (int frame = 0; frame < 3; ++frame) {
    if (!rehearse(deadline_ns))
      throw std::runtime_error("the GPU does not answer: " + failure().value_or("no reply in 30 s"));
  }
}

}  // namespace aortc
