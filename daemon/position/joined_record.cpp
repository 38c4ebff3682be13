#include "daemon/position/joined_record.hpp"

#include <cstring>
#include <system_error>

#include "base/error.hpp"
#include "base/locked_file.hpp"
#include "base/position_files.hpp"
#include "daemon/position/sink_claim.hpp"

namespace aortc {

JoinedRecord::JoinedRecord(const Wiring& wiring, const Parameters& parameters) {
  std::string name;
  for (const LinkPtr& sink : wiring.sinks) name += sink->address() + ' ';
  for (const MirrorParameters& mirror : parameters.mirrors) name += std::to_string(mirror.actuators) + ' ';
  file_ = wiring.journal_folder / (hashed_file_stem(name) + ".command");
  const auto bytes = read_position_file(file_, Owner::this_user);
  if (!bytes) return;
  try {
    lock_ = lock_file(file_);
  } catch (const std::system_error& error) {
    throw InputError("", "state_dir", std::string("cannot read the last command: ") + error.what());
  }
  if (!lock_) throw InputError(file_.string(), "", "found a running daemon that drives the same mirror");

  struct {
    uint32_t in_force;
    Ending ending;
  } head{};
  const size_t command_bytes = parameters.actuators() * sizeof(float);
  ending_ = Ending::unclean;
  if (bytes->size() != sizeof head + 2 * command_bytes) return;
  std::memcpy(&head, bytes->data(), sizeof head);
  if (head.in_force == 0) ending_.reset();
  if (head.in_force == 0 || head.in_force > 2 || head.ending > Ending::clean) return;
  ending_ = head.ending;
  command_.resize(parameters.actuators());
  std::memcpy(command_.data(), bytes->data() + sizeof head + (head.in_force - 1) * command_bytes,
              command_bytes);
}

std::optional<PositionRecord> JoinedRecord::of(const MirrorParameters& mirror) const {
  if (!ending_) return std::nullopt;
  PositionRecord record{{.ending = *ending_, .knowledge = Knowledge::unknown}};
  record.set_format(mirror.wire);
  if (command_.empty() || !mirror.can_start_from(mirror.part_of(command_))) return record;
  std::vector<std::byte> scratch(mirror.wire.bytes());
  const auto sent = mirror.wire.encode(mirror.part_of(command_), scratch);
  record.command.assign(sent.begin(), sent.end());
  record.head.knowledge = Knowledge::known;
  return record;
}

std::optional<PositionRecord> JoinedRecord::of_offload() const {
  if (!ending_) return std::nullopt;
  return PositionRecord{{.knowledge = Knowledge::unknown}};
}

void JoinedRecord::remove() {
  if (lock_) std::filesystem::remove(file_);
}

}  // namespace aortc
