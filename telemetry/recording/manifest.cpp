#include "telemetry/recording/manifest.hpp"

#include <fcntl.h>
#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <nlohmann/json.hpp>
#include <system_error>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "config/schema.hpp"
#include "config/validate.hpp"

namespace aortc {
namespace {

constexpr size_t kMaxManifestBytes = size_t{256} << 20;
constexpr int kMaxManifestDepth = 16;
constexpr uint64_t kMaxSegmentRows = uint64_t{1} << 40;  // so that no sum of them overflows
constexpr std::pair<std::string_view, bool Streams::*> kStreamFlags[] = {{"pixels", &Streams::pixels},
                                                                         {"slopes", &Streams::slopes},
                                                                         {"modes", &Streams::modes},
                                                                         {"commands", &Streams::commands}};

// A value of the manifest that knows its own key, for messages.
struct ManifestField {
  const nlohmann::json& value;
  const std::string& file;
  std::string key;

  [[noreturn]] void refuse(std::string_view expected) const {
    throw InputError(file, key, fmt::format("found {}, expected {}", excerpt(value.dump()), expected));
  }

  ManifestField operator[](const char* name) const {
    if (!value.is_object()) refuse("a mapping");
    std::string below = key.empty() ? name : key + "." + name;
    if (!value.contains(name)) throw InputError(file, below, "missing");
    return {value[name], file, std::move(below)};
  }

  std::vector<ManifestField> items() const {
    if (!value.is_array()) refuse("a list");
    std::vector<ManifestField> fields;
    for (size_t i = 0; i < value.size(); ++i)
      fields.push_back({value[i], file, fmt::format("{}[{}]", key, i)});
    return fields;
  }

  uint64_t count(uint64_t max = std::numeric_limits<uint64_t>::max()) const {
    if (!value.is_number_unsigned()) refuse("a whole number, 0 or more");
    if (value.get<uint64_t>() > max) refuse(fmt::format("at most {}", max));
    return value.get<uint64_t>();
  }

  bool flag() const {
    if (!value.is_boolean()) refuse("true or false");
    return value.get<bool>();
  }

  std::string text() const {
    if (!value.is_string()) refuse("text");
    return value.get<std::string>();
  }

  // Names become parts of paths, which must stay inside the recording.
  std::string name() const {
    std::string found = text();
    if (found.empty() || found.size() > kMaxNameLength ||
        found.find_first_not_of(kNameCharacters) != found.npos)
      refuse(fmt::format("a name of up to {} letters, digits, '_' and '-'", kMaxNameLength));
    return found;
  }

  std::vector<std::string> names() const {
    if (value.size() > kMaxListEntries) refuse(fmt::format("at most {} names", kMaxListEntries));
    std::vector<std::string> found;
    for (const ManifestField& item : items()) {
      if (std::ranges::count(found, item.name()) > 0) item.refuse("each name once");
      found.push_back(item.name());
    }
    return found;
  }
};

nlohmann::json parse_manifest(const std::string& file) {
  // The depth is limited because printing a value recurses, and could overflow the stack.
  const auto limit_depth = [&](int depth, nlohmann::json::parse_event_t, nlohmann::json&) {
    if (depth > kMaxManifestDepth) throw InputError(file, {}, "is nested too deeply to be a manifest");
    return true;
  };
  // read_text_file() allocates its whole limit, so the limit follows the file's size. The margin allows for a
  // manifest that is replaced meanwhile.
  std::error_code ignored;
  require_regular_file(file);
  const size_t limit_bytes =
      std::min<size_t>(std::filesystem::file_size(file, ignored), kMaxManifestBytes) + (1 << 20);
  try {
    return nlohmann::json::parse(read_text_file(file, limit_bytes), limit_depth);
  } catch (const nlohmann::json::exception&) {
    throw InputError(file, {}, "is truncated or damaged, expected JSON");
  }
}

void check_manifest_format(const ManifestField& format) {
  if (format.count() == 0) format.refuse("1 or more");
  if (format.count() <= kRecordingFormat) return;
  throw InputError(format.file, {},
                   fmt::format("found format {}, but this release reads up to format {}; use a newer aortc",
                               format.count(), kRecordingFormat));
}

Segment segment_in_manifest(const ManifestField& field) {
  return {.folder = field["folder"].name(),
          .generation = field["generation"].count(),
          .sequence = field["sequence"].count(),
          .frames = field["frames"].count(kMaxSegmentRows),
          .events = field["events"].count(kMaxSegmentRows),
          .follows_gap = field["follows_gap"].flag(),
          .engine = field["engine"].text(),
          .arithmetic = field["arithmetic"].text()};
}

Gap gap_in_manifest(const ManifestField& field) {
  Gap gap{.after_sequence = field["after_sequence"].count(), .cause = field["cause"].text()};
  if (!field["missing"].value.is_null()) gap.missing = field["missing"].count();
  return gap;
}

template <class T>
nlohmann::ordered_json json_or_null(const std::optional<T>& value) {
  return value ? nlohmann::ordered_json(*value) : nlohmann::ordered_json();
}

// Returns the error number, or 0 on success.
int write_manifest_draft(const std::filesystem::path& file, std::string_view text) {
  const int descriptor = open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0666);
  if (descriptor < 0) return errno;
  int error = 0;
  while (error == 0 && !text.empty()) {
    const ssize_t written = ::write(descriptor, text.data(), text.size());
    if (written >= 0) text.remove_prefix(static_cast<size_t>(written));
    if (written < 0 && errno != EINTR) error = errno;
  }
  return close(descriptor) != 0 && error == 0 ? errno : error;
}

}  // namespace

Streams Streams::named(const std::vector<std::string>& names) {
  Streams streams{false, false, false, false};
  for (const std::string& name : names) {
    const auto* found =
        std::ranges::find_if(kStreamFlags, [&](const auto& row) { return row.first == name; });
    if (found == std::end(kStreamFlags)) {
      throw InputError({}, "streams",
                       fmt::format("found {}, expected pixels, slopes, modes or commands", excerpt(name)));
    }
    streams.*found->second = true;
  }
  return streams;
}

std::vector<std::string> Streams::names() const {
  std::vector<std::string> chosen;
  for (const auto& [name, flag] : kStreamFlags) {
    if (this->*flag) chosen.emplace_back(name);
  }
  return chosen;
}

Manifest Manifest::read(const std::filesystem::path& folder) {
  const std::string file = (folder / "manifest.json").string();
  std::error_code error;
  if (!std::filesystem::exists(file, error) && !error)
    throw InputError(folder.string(), {}, "found no manifest.json, expected the folder of a recording");
  const nlohmann::json document = parse_manifest(file);
  const ManifestField top{document, file};
  check_manifest_format(top["format"]);

  Manifest manifest{.format = top["format"].count(),
                    .program = top["program"].text(),
                    .name = top["name"].text(),
                    .reason = top["reason"].text(),
                    .run = static_cast<uint32_t>(top["run"].count(std::numeric_limits<uint32_t>::max())),
                    .sensors = top["sensors"].names(),
                    .mirrors = top["mirrors"].names()};
  const std::vector<std::string> stream_names = top["streams"].names();
  try {
    manifest.streams = Streams::named(stream_names);
  } catch (const InputError& problem) {
    throw InputError(file, {}, problem.what());
  }
  for (const ManifestField& item : top["segments"].items())
    manifest.segments.push_back(segment_in_manifest(item));
  for (const ManifestField& item : top["gaps"].items()) manifest.gaps.push_back(gap_in_manifest(item));
  if (!top["ending"].value.is_null()) manifest.ending = top["ending"].text();
  return manifest;
}

void Manifest::write(const std::filesystem::path& folder) const {
  using Ordered = nlohmann::ordered_json;
  Ordered document{{"format", kRecordingFormat},
                   {"program", program},
                   {"name", name},
                   {"run", run},
                   {"reason", reason},
                   {"sensors", sensors},
                   {"mirrors", mirrors},
                   {"streams", streams.names()},
                   {"segments", Ordered::array()},
                   {"gaps", Ordered::array()},
                   {"ending", json_or_null(ending)}};
  for (const Segment& segment : segments) {
    document["segments"].push_back({{"folder", segment.folder},
                                    {"generation", segment.generation},
                                    {"sequence", segment.sequence},
                                    {"frames", segment.frames},
                                    {"events", segment.events},
                                    {"follows_gap", segment.follows_gap},
                                    {"engine", segment.engine},
                                    {"arithmetic", segment.arithmetic}});
  }
  for (const Gap& gap : gaps) {
    document["gaps"].push_back({{"after_sequence", gap.after_sequence},
                                {"missing", json_or_null(gap.missing)},
                                {"cause", gap.cause}});
  }

  const std::filesystem::path file = folder / "manifest.json";
  const std::filesystem::path draft = folder / ".manifest.json.new";
  int error =
      write_manifest_draft(draft, document.dump(1, ' ', false, Ordered::error_handler_t::replace) + "\n");
  if (error == 0 && ::rename(draft.c_str(), file.c_str()) != 0) error = errno;
  if (error == 0) return;
  unlink(draft.c_str());
  throw std::system_error(error, std::generic_category(), printable(file.string()));
}

uint64_t Manifest::frames() const {
  uint64_t total = 0;
  for (const Segment& segment : segments) total += segment.frames;
  return total;
}

void Manifest::append(const Manifest& later) {
  const bool gap_is_open = ends_in_gap();
  const bool later_begins_in_gap =
      later.segments.empty() ? !later.gaps.empty() : later.segments[0].follows_gap;
  if (gap_is_open && !later.segments.empty())
    gaps.back().missing = later.segments[0].sequence - gaps.back().after_sequence;
  // Adjacent gaps are merged into one.
  gaps.insert(gaps.end(), later.gaps.begin() + (gap_is_open && later_begins_in_gap ? 1 : 0),
              later.gaps.end());
  const auto first = segments.insert(segments.end(), later.segments.begin(), later.segments.end());
  if (gap_is_open && first != segments.end()) first->follows_gap = true;
}

}  // namespace aortc
