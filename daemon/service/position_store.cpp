#include "daemon/service/position_store.hpp"

#include "daemon/position/joined_record.hpp"

namespace aortc {

PositionStore::PositionStore(const Settings& settings, const Wiring& wiring, const Parameters& parameters) {
  if (wiring.sinks.empty()) return;
  JoinedRecord joined(wiring, parameters);
  for (size_t at = 0; at < wiring.sinks.size(); ++at) {
    const MirrorParameters& mirror = parameters.mirrors[at];
    mirrors_.push_back(std::make_unique<SinkClaim>(*wiring.sinks[at], mirror.wire, wiring.journal_folder,
                                                   joined.of(mirror)));
    const std::string key = "mirrors." + mirror.name + ".sink";
    report_rules_.push_back(
        {.required = settings.text(key + ".reports") == "required",
         .commands_ahead = static_cast<uint64_t>(settings.integer(key + ".commands_ahead"))});
  }
  for (size_t at = 0; at < wiring.offload_sinks.size(); ++at) {
    const auto& sink = wiring.offload_sinks[at];
    const OffloadParameters& offload = parameters.offloads[at];
    offloads_.push_back(
        sink && !offload.increments
            ? std::make_unique<SinkClaim>(*sink, offload.wire(), wiring.journal_folder, joined.of_offload())
            : nullptr);
  }
  joined.remove();
}

void PositionStore::lend_to(LoopPorts& ports) {
  for (const auto& claim : mirrors_) ports.journals.push_back(&claim->journal());
  for (const auto& claim : offloads_) ports.offload_journals.push_back(claim ? &claim->journal() : nullptr);
  ports.report_rules = report_rules_;
}

}  // namespace aortc
