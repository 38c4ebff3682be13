#include "tools/export/stretch.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <set>

#include "base/error.hpp"
#include "pipeline/mirror/basis.hpp"

namespace aortc::aot {
namespace {

constexpr size_t kPieceBytes = 1 << 20;
constexpr size_t kMostListed = 8;

// Counts what happened, and keeps the first few.
struct Tally {
  void add(std::string item) {
    if (count++ < kMostListed) items.push_back(std::move(item));
  }
  std::string text() const {
    return fmt::format("{}{}", fmt::join(items, ", "),
                       count > items.size() ? fmt::format(" and {} more", count - items.size()) : "");
  }

  size_t count = 0;
  std::vector<std::string> items;
};

uint64_t frames_from(const Recording& recording, uint64_t first) {
  const uint64_t all = recording.manifest().frames();
  if (all == 0) throw InputError(recording.folder().string(), {}, "found no frames, expected some to export");
  if (first >= all)
    throw InputError("--first", {},
                     fmt::format("found {}, expected less than the recording's {} frames", first, all));
  return all - first;
}

}  // namespace

Layout::Layout(const Settings& settings) {
  for (const std::string& name : settings.names("sensors"))
    slopes += sensors.emplace_back(compile_sensor(settings, name, slopes)).slopes();
  mirrors = compile_mirrors(settings);
  for (const MirrorParameters& mirror : mirrors) actuators += mirror.actuators;
  if (sensors.empty()) settings.fail("sensors", "found none, but AOT needs at least one");
  if (mirrors.empty()) settings.fail("mirrors", "found none, but AOT needs at least one");
  if (settings.has("reconstructor.modes_to_commands")) modes = configured_basis(settings).shape[1];
}

bool Layout::same_shape(const Layout& other) const {
  return actuators == other.actuators && modes == other.modes &&
         std::ranges::equal(sensors, other.sensors, &SensorParameters::same_shape);
}

Places consecutive(size_t first, size_t count) {
  Places places(count);
  std::iota(places.begin(), places.end(), static_cast<uint32_t>(first));
  return places;
}

FrameRange::FrameRange(const std::filesystem::path& folder, uint64_t first, uint64_t count)
    : recording_(folder),
      first_(first),
      frames_(std::min(count, frames_from(recording_, first))),
      pieces_(find_pieces()),
      first_frame_(frames_of(pieces_.front()).front()),
      last_frame_(first_frame_),
      settings_(recording_.settings(first_frame_.generation)),
      layout_(settings_),
      closed_frames_(layout_.mirrors.size()) {
  survey_frames();
  note_events();
  note_streams();
}

std::vector<FrameRange::Piece> FrameRange::find_pieces() const {
  std::vector<Piece> pieces;
  uint64_t start = 0;
  for (const Segment& segment : manifest().segments) {
    const uint64_t from = std::max(first_, start);
    const uint64_t to = std::min(first_ + frames_, start + segment.frames);
    if (from < to) pieces.push_back({segment, from - start, to - from});
    start += segment.frames;
  }
  return pieces;
}

std::vector<Step> FrameRange::frames_of(const Piece& piece) const {
  std::vector<Step> steps = recording_.frames(piece.segment);
  steps.resize(piece.first_row + piece.rows);
  steps.erase(steps.begin(), steps.begin() + static_cast<ptrdiff_t>(piece.first_row));
  return steps;
}

void FrameRange::survey_frames() {
  Tally gaps, changes, keys;
  std::set<std::string> changed;
  Settings latest = settings_;
  auto gap = std::ranges::find_if(
      manifest().gaps, [&](const Gap& each) { return each.after_sequence >= first_frame_.sequence; });
  uint64_t number = first_;
  uint64_t incomplete = 0;
  for (const Piece& piece : pieces_) {
    for (const Step& frame : frames_of(piece)) {
      for (; gap != manifest().gaps.end() && gap->after_sequence < frame.sequence; ++gap)
        gaps.add(fmt::format("{} ({} lost, {})", number, gap->missing.value_or(0), printable(gap->cause)));
      if (frame.generation != last_frame_.generation) {
        Settings next = recording_.settings(frame.generation);
        if (!layout_.same_shape(Layout(next))) {
          throw InputError(recording_.folder().string(), {},
                           fmt::format("the loop changes shape at frame {0}, which one AOT file cannot hold; "
                                       "export --first {1} --frames {2} and --first {0} separately",
                                       number, first_, number - first_));
        }
        const std::vector<std::string> differing = changed_keys(latest, next);
        if (!differing.empty()) changes.add(std::to_string(number));
        changed.insert(differing.begin(), differing.end());
        latest = std::move(next);
      }
      for (size_t mirror = 0; mirror < closed_frames_.size(); ++mirror) {
        if (frame.state == LoopState::closed && (frame.closed >> mirror & 1) != 0) ++closed_frames_[mirror];
      }
      if (frame.absent != 0) ++incomplete;
      last_frame_ = frame;
      ++number;
    }
  }
  for (const std::string& key : changed) keys.add(key);
  if (gaps.count > 0)
    notes_.push_back(fmt::format("Frames are joined across gaps, which show in their times: before frame {}.",
                                 gaps.text()));
  if (changes.count > 0) {
    notes_.push_back(fmt::format("The parameters are those of frame {}. They changed at frame {}: {}.",
                                 first_, changes.text(), keys.text()));
  }
  if (incomplete > 0)
    notes_.push_back(fmt::format("Frames in which a sensor was absent, with pixels of 0: {}.", incomplete));
}

void FrameRange::note_events() {
  size_t commands = 0;
  for (const Segment& segment : manifest().segments) {
    if (segment.sequence > last_frame_.sequence) break;
    commands += std::ranges::count_if(recording_.events(segment), [&](const Step& event) {
      return event.sends() && event.sequence > first_frame_.sequence && event.sequence < last_frame_.sequence;
    });
  }
  if (commands > 0)
    notes_.push_back(
        fmt::format("Commands between frames, on the daemon's own clock, are left out: {}.", commands));
}

void FrameRange::note_streams() {
  const Streams& streams = manifest().streams;
  const Streams lacking{!streams.pixels, !streams.slopes, !streams.modes && layout_.modes > 0,
                        !streams.commands};
  if (!lacking.names().empty())
    notes_.push_back(fmt::format("Not recorded, and so left empty: {}.", fmt::join(lacking.names(), ", ")));
}

List FrameRange::list(double (*number_of)(const Step&)) const {
  return {frames_, [this, number_of](const Put& put) {
            for (const Piece& piece : pieces_) {
              std::vector<double> numbers(piece.rows);
              std::ranges::transform(frames_of(piece), numbers.begin(), number_of);
              put(std::as_writable_bytes(std::span(numbers)));
            }
          }};
}

Producer FrameRange::columns(std::string stream, DataType dtype, size_t frame_values, Places places) const {
  return [this, stream = std::move(stream), dtype, frame_values, places = std::move(places)](const Put& put) {
    const size_t row_bytes = frame_values * value_bytes(dtype);
    const size_t most_rows = std::max<size_t>(1, kPieceBytes / row_bytes);
    std::vector<std::byte> found, picked;
    for (const Piece& piece : pieces_) {
      const auto reader = recording_.open(piece.segment, stream, frame_values);
      if (!reader || reader->dtype() != dtype) {
        throw InputError((recording_.folder() / piece.segment.folder / (stream + ".fits")).string(), {},
                         fmt::format("found {}, expected frames of {}",
                                     reader ? name_of(reader->dtype()) : "no file", name_of(dtype)));
      }
      for (size_t done = 0; done < piece.rows; done += most_rows) {
        const size_t rows = std::min(most_rows, piece.rows - done);
        found.resize(rows * row_bytes);
        picked.resize(rows * places.size() * value_bytes(dtype));
        reader->read((piece.first_row + done) * frame_values, found);
        with_value_type(dtype, [&](auto value) {
          std::byte* to = picked.data();
          for (const std::byte* row = found.data(); row < found.data() + found.size(); row += row_bytes) {
            for (const uint32_t place : places) {
              std::memcpy(to, row + place * sizeof value, sizeof value);
              to += sizeof value;
            }
          }
        });
        put(picked);
      }
    }
  };
}

}  // namespace aortc::aot
