#include "daemon/loop/array_offer.hpp"

namespace aortc {

void offer_arrays(const MessageHeader& header, const Parameters& parameters, const EngineBuffers& buffers,
                  const Corrector& corrector, bool lent, LoopReport& report) noexcept {
  using enum ArrayTaps::Kind;
  ArrayTaps& taps = report.arrays;
  // A sample that wants pixels waits for a frame that was copied into the engine's buffer.
  bool sampling = taps.sample_asked && !(lent && taps.wants_pixels(0));
  for (size_t at = 0; sampling && at < buffers.without_pixels.size(); ++at)
    sampling = buffers.has_pixels(at) || !taps.wants_pixels(at);
  if (!sampling && !taps.any_periodic && taps.sensors_owed.none()) return;
  if (sampling) taps.sample_asked = false;
  bool as_sample = false;

  const auto offer = [&](ArrayTaps::Kind kind, size_t entry, const FrameFormat& format,
                         ByteRing::Bytes values) {
    MessageHeader own = header;
    own.dtype = format.dtype;
    own.width = format.width;
    own.height = own.rows = format.height;
    if (!taps.offer(ArrayTaps::number_of(kind, entry), own, values, as_sample)) report.records_lost.add();
  };
  const auto offer_vector = [&](ArrayTaps::Kind kind, size_t entry, std::span<const float> values) {
    offer(kind, entry, {static_cast<uint32_t>(values.size()), 1, DataType::float32}, std::as_bytes(values));
  };

  size_t first_flux = 0;
  for (size_t at = 0; at < parameters.sensors.size(); ++at) {
    const SensorParameters& sensor = parameters.sensors[at];
    as_sample = sampling || taps.sensors_owed[at];
    taps.sensors_owed[at] = as_sample && buffers.absent[at] != 0;
    if (buffers.absent[at] == 0) {
      if (!lent && buffers.has_pixels(at)) offer(pixels, at, sensor.frame, buffers.frames[at]);
      offer_vector(sensor_slopes, at, buffers.slopes.subspan(sensor.layout.first_x, sensor.slopes()));
      offer_vector(flux, at, buffers.flux.subspan(first_flux, sensor.fluxes()));
    }
    first_flux += sensor.fluxes();
  }
  as_sample = sampling;
  offer_vector(slopes, 0, buffers.slopes);
  if (parameters.control.has_basis()) {
    offer_vector(modes, 0, buffers.products.first(parameters.control.outputs()));
    offer_vector(applied_modes, 0, corrector.modes());
  }
  for (size_t at = 0; at < parameters.mirrors.size(); ++at) offer_vector(commands, at, corrector.command(at));
}

}  // namespace aortc
