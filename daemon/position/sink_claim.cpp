#include "daemon/position/sink_claim.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>
#include <fstream>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/position_files.hpp"
#include "base/state_folder.hpp"
#include "base/text.hpp"

namespace aortc {
namespace {

// Every daemon on the node sees this folder, whatever its user and its state folders are.
constexpr const char* kMarkerFolder = "/dev/shm";

// Says that a run had the sink and has not parked it, or that daemons with different folders share it.
struct RunMarker {
  int64_t run_began_ns = 0;
  int64_t shared = 0;
};

BootId this_boot() {
  BootId boot{};
  std::ifstream("/proc/sys/kernel/random/boot_id").read(boot.data(), boot.size());
  return boot;
}

RunMarker newest_marker(const std::string& stem) {
  RunMarker newest;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(kMarkerFolder, ignored)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(stem) || !name.ends_with(".run")) continue;
    const std::string bytes = read_position_file(entry.path(), Owner::anybody).value_or("");
    if (bytes.size() != sizeof(RunMarker)) continue;
    RunMarker marker;
    std::memcpy(&marker, bytes.data(), sizeof marker);
    if (marker.run_began_ns > newest.run_began_ns) newest = marker;
  }
  return newest;
}

PositionRecord in_doubt(PositionRecord record) {
  record.head.ending = Ending::unclean;
  record.head.knowledge = Knowledge::unknown;
  return record;
}

std::optional<PositionRecord> read_record(const std::filesystem::path& file) {
  const auto bytes = read_position_file(file, Owner::this_user);
  if (!bytes) return std::nullopt;
  if (auto record = PositionRecord::parse(*bytes)) return record;
  spdlog::warn("{} is damaged, and is replaced", printable(file.string()));
  return in_doubt({});
}

}  // namespace

std::string hashed_file_stem(std::string_view text) {
  return fmt::format("aortc-{:016x}", StableHash().add_bytes(std::as_bytes(std::span(text))).value());
}

SinkClaim::SinkClaim(const Link& sink, const WireFormat& wire, const std::filesystem::path& journal_folder,
                     std::optional<PositionRecord> migrated)
    : stem_(hashed_file_stem(sink.canonical_address())),
      journal_file_(journal_folder / (stem_ + ".command")),
      mark_file_(state_folder() / (stem_ + ".mark")),
      marker_file_(std::filesystem::path(kMarkerFolder) / fmt::format("{}.{}.run", stem_, geteuid())) {
  lock(sink);
  PositionRecord record = latest_record();
  // Later than the last run's even if the clock has been set back.
  const int64_t run_began_ns = std::max(utc_ns(), std::min(record.head.run_began_ns, INT64_MAX - 1) + 1);
  if (migrated) record = std::move(*migrated);
  if (!record.command.empty() && !record.has_format(wire)) {
    record.command.clear();
    record.head.knowledge = Knowledge::unknown;
  }
  record.set_format(wire);
  record.head.run_began_ns = run_began_ns;
  record.head.boot = this_boot();

  journal_.emplace(journal_file_, record);
  write_position_file(mark_file_, in_doubt({.head = record.head}).bytes(), Owner::this_user);
  try {
    const RunMarker marker{run_began_ns, shared_ ? 1 : 0};
    write_position_file(marker_file_, std::as_bytes(std::span(&marker, 1)), Owner::anybody);
  } catch (const InputError& error) {
    // Any user can fill that folder, which must not keep the loop from running.
    spdlog::warn("{}", error.what());
  }
}

SinkClaim::~SinkClaim() {
  try {
    const PositionRecord record = journal_->read();
    const bool clean = record.head.ending == Ending::clean && record.head.knowledge != Knowledge::unknown;
    if (clean && !shared_ && record.head.knowledge == Knowledge::assumed) {
      // The sink has never been sent anything.
      for (const auto& file : {marker_file_, mark_file_, journal_file_}) std::filesystem::remove(file);
      return;
    }
    write_position_file(mark_file_, record.bytes(), Owner::this_user);
    if (clean && !shared_) std::filesystem::remove(marker_file_);
  } catch (const std::exception& error) {
    spdlog::warn("{}", error.what());
  }
}

// The lock is an abstract socket, which needs no folder, is the same for all users, and ends with its
// process.
void SinkClaim::lock(const Link& sink) {
  lock_ = Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_un name{.sun_family = AF_UNIX};
  stem_.copy(name.sun_path + 1, stem_.size());
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + stem_.size());
  if (bind(lock_.get(), reinterpret_cast<const sockaddr*>(&name), length) == 0) return;
  throw InputError("", sink.key(),
                   errno == EADDRINUSE ? "found a running daemon that drives the same mirror"
                                       : std::string("cannot lock it: ") + std::strerror(errno));
}

// Only the files of the last run that had this sink say where it is.
PositionRecord SinkClaim::latest_record() {
  auto record = read_record(journal_file_);
  const auto mark = read_record(mark_file_);
  // A record on disk may not have been written back before the node went down.
  if (record && record->head.boot != this_boot() && record->head.ending != Ending::clean)
    record = in_doubt(*record);
  const auto began_ns = [](const auto& one) { return one ? one->head.run_began_ns : -1; };
  const bool mark_is_whole = mark && (!mark->command.empty() || mark->head.knowledge == Knowledge::assumed);
  const bool takes_mark =
      began_ns(mark) > began_ns(record) || (began_ns(mark) == began_ns(record) && mark_is_whole);
  PositionRecord latest = (takes_mark ? mark : record).value_or(PositionRecord());

  const RunMarker marker = newest_marker(stem_);
  const bool overtaken = marker.run_began_ns > latest.head.run_began_ns;
  shared_ = overtaken || marker.shared != 0;
  if (!overtaken) return latest;
  return in_doubt({.head = {.run_began_ns = marker.run_began_ns}});
}

}  // namespace aortc
