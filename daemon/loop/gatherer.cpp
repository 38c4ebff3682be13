#include "daemon/loop/gatherer.hpp"

#include <algorithm>
#include <limits>

#include "base/hash.hpp"

namespace aortc {

Gatherer::Gatherer(std::vector<std::unique_ptr<Source>> sources, LoopReport& report, bool sets_wait)
    : sources_(std::move(sources)), report_(report), sets_wait_(sets_wait) {
  // Staging has room for the largest frame that may be set later. Pages that are never written take no
  // memory.
  const size_t staging_bytes = sources_.size() > 1 || sets_wait ? kMaxFrameBytes : 0;
  for (size_t at = 0; at < sources_.size(); ++at)
    cameras_.push_back({Intake(*sources_[at], at, report, staging_bytes)});
}

bool Gatherer::drained() const noexcept {
  return std::ranges::all_of(cameras_, [](const Camera& camera) { return camera.intake.idle(); });
}

bool Gatherer::idle() const noexcept {
  return !busy_ && drained() &&
         std::ranges::none_of(cameras_, [](const Camera& camera) { return camera.intake.expects_bytes(); });
}

bool Gatherer::mid_frame() const noexcept {
  return std::ranges::any_of(cameras_, [](const Camera& camera) { return camera.intake.mid_frame(); });
}

std::optional<Arrival> Gatherer::poll(const Parameters& parameters, FrameInput engine) noexcept {
  bool arrived = false;
  for (size_t at = 0; at < cameras_.size(); ++at) arrived |= take_frame(at, parameters, engine);
  if (sets_wait_) read_until_ns_ = steady_ns();
  const auto set = complete_set(parameters, engine);
  // The engine works on an incomplete set only while the loop would otherwise wait. Starting sooner would
  // leave the other sensors' frames unread, and so untimed, until newer ones replaced them. It would also
  // keep the loop from catching up with a backlog.
  busy_ = !set && !arrived && drained() && announce_one(parameters, engine);
  while (set && announce_one(parameters, engine)) {
  }
  return set;
}

bool Gatherer::announce_one(const Parameters& parameters, FrameInput engine) noexcept {
  for (size_t at = 0; at < cameras_.size() && engine; ++at) {
    Camera& camera = cameras_[at];
    const bool whole = camera.waiting && !std::exchange(camera.announced, true);
    const uint32_t rows = whole ? parameters.sensors[at].frame.height : camera.intake.take_unannounced_rows();
    if (rows == 0) continue;
    engine.announce_rows(at, rows);
    return true;
  }
  return false;
}

std::optional<Arrival> Gatherer::complete_set(const Parameters& parameters, FrameInput engine) noexcept {
  auto set = cameras_[0].waiting;
  if (!set) return std::nullopt;
  for (size_t at = 1; at < cameras_.size(); ++at) {
    if (parameters.syncs[at].kind == SyncParameters::Kind::async || sources_[at]->is_on_another_rank())
      continue;
    if (!pairs(at, parameters)) return std::nullopt;
    set->seen_ns = std::max(set->seen_ns, *cameras_[at].pace.last_seen_ns);
  }
  fresh_ = true;
  for (size_t at = 1; at < cameras_.size(); ++at) {
    const SyncParameters& sync = parameters.syncs[at];
    const bool present = sync.kind != SyncParameters::Kind::async || enters(at, sync, set->seen_ns);
    if (engine) engine.set_absent(at, !present);
  }
  return set;
}

bool Gatherer::take_frame(size_t sensor, const Parameters& parameters, FrameInput engine) noexcept {
  Camera& camera = cameras_[sensor];
  if (!engine) {
    sources_[sensor]->prepare({});
  } else if (!camera.intake.gathering()) {
    const bool needed = camera.waiting || camera.intake.holding() || parameters.syncs[sensor].reuse;
    // The source may now write over the last frame, so a `reuse` that is set later must not find it.
    if (!needed) camera.in_buffer = false;
    sources_[sensor]->prepare(needed ? std::span<std::byte>() : engine.buffer(sensor));
  }
  // A set may complete while an async sensor is mid-frame, so that sensor's slices are always staged.
  camera.intake.spare_buffer(camera.waiting || parameters.syncs[sensor].kind == SyncParameters::Kind::async);
  // The sensor asks for the partner of the first sensor's frame. If each took its newest frame, a loop that
  // falls behind might never hold a whole set.
  std::optional<uint64_t> partner;
  if (const auto& first = cameras_[0].waiting; first && sensor > 0 && pairs_by_counter(sensor, parameters)) {
    partner = camera.pairing.partner_of(*first);
  }
  const auto arrival =
      camera.intake.poll(parameters.sensors[sensor].frame, parameters.period_ns, engine, partner);
  if (!arrival) return false;
  drop_waiting(sensor);
  camera.waiting = arrival;
  camera.waiting->read_late = sets_wait_ && arrival->seen_ns - read_until_ns_ > parameters.period_ns / 2;
  camera.announced = false;
  camera.pace.note(*arrival);
  camera.in_buffer = static_cast<bool>(engine);
  if ((arrival->stale && arrival->frame != partner) || !engine) drop_waiting(sensor);
  return true;
}

void Gatherer::drop_waiting(size_t sensor) noexcept {
  if (std::exchange(cameras_[sensor].waiting, std::nullopt)) report_.sensors[sensor].skipped.add();
}

bool Gatherer::pairs_by_counter(size_t sensor, const Parameters& parameters) const noexcept {
  return parameters.syncs[sensor].kind == SyncParameters::Kind::frame && !sources_[0]->counts_alone() &&
         !sources_[sensor]->counts_alone();
}

bool Gatherer::pairs(size_t sensor, const Parameters& parameters) noexcept {
  Camera& camera = cameras_[sensor];
  Camera& pacer = cameras_[0];
  if (!camera.waiting || !pacer.waiting) return false;
  if (!pairs_by_counter(sensor, parameters))
    return are_simultaneous(*camera.waiting, *pacer.waiting, parameters.period_ns);
  return camera.pairing.pairs(sensor, {*camera.waiting, camera.pace}, {*pacer.waiting, pacer.pace},
                              parameters.period_ns, report_);
}

uint64_t Gatherer::signature() const noexcept {
  StableHash hash;
  for (const Camera& camera : cameras_) {
    if (camera.waiting) hash.add_bytes(std::as_bytes(std::span(&camera.waiting->frame, 1)));
  }
  return hash.value();
}

bool Gatherer::enters(size_t sensor, const SyncParameters& sync, int64_t now_ns) noexcept {
  Camera& camera = cameras_[sensor];
  if (!camera.pace.last_seen_ns)
    camera.pace.last_seen_ns = now_ns;  // if it never starts, it ages from the first set
  if (now_ns - *camera.pace.last_seen_ns <= sync.max_age_ns)
    return camera.waiting || (sync.reuse && camera.in_buffer && !camera.intake.buffer_torn());
  drop_waiting(sensor);
  fresh_ = false;
  return false;
}

// A sensor that is absent from this set keeps the result of its last frame.
bool Gatherer::lit(const Parameters& parameters, const EngineBuffers& buffers) noexcept {
  for (size_t at = 0; at < cameras_.size(); ++at) {
    const size_t fluxes = parameters.sensors[at].fluxes();
    if (buffers.absent[at] == 0)
      cameras_[at].lit =
          fluxes == 0 || buffers.lit_boxes[at] / static_cast<double>(fluxes) > parameters.safety.min_lit;
  }
  return std::ranges::all_of(cameras_, &Camera::lit);
}

bool Gatherer::confirm(const Parameters& parameters) noexcept {
  Camera& pacer = cameras_[0];
  if (pacer.intake.confirm(*pacer.waiting, parameters.sensors[0].frame)) return true;
  pacer.waiting.reset();
  return false;
}

void Gatherer::settle(bool processed) noexcept {
  for (size_t at = 0; at < cameras_.size(); ++at) {
    SensorReport& counts = report_.sensors[at];
    if (std::exchange(cameras_[at].waiting, std::nullopt) ||
        (processed && sources_[at]->is_on_another_rank()))
      (processed ? counts.processed : counts.skipped).add();
    cameras_[at].pace.unpaired = 0;
  }
}

void Gatherer::abandon_before(int64_t time_ns) noexcept {
  for (Camera& camera : cameras_) camera.intake.abandon_before(time_ns);
}

void Gatherer::forget() noexcept {
  abandon_before(std::numeric_limits<int64_t>::max());
  settle(false);
  for (const auto& source : sources_) source->prepare({});
  for (Camera& camera : cameras_) {
    camera.intake.skip_held();
    camera.in_buffer = false;
    camera.lit = true;
  }
}

}  // namespace aortc
