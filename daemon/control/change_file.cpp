#include "daemon/control/change_file.hpp"

#include <spdlog/fmt/fmt.h>

#include <cstring>
#include <fstream>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "client/protocol.hpp"
#include "config/yaml.hpp"

namespace aortc {
namespace {

class Checksum {
 public:
  void add(std::span<const std::byte> bytes) { hash_.add_words(bytes); }
  void add(std::string_view text) { add(std::as_bytes(std::span(text))); }
  void add(const Array& array) {
    add(shape_text(array.shape));
    hash_.add_values(array);
  }
  std::string text() const { return fmt::format("{:016x}", hash_.value()); }

 private:
  StableHash hash_;
};

std::string compact_text(const nlohmann::json& json) {
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

// Empty for a folder, and for a file that is missing.
std::string content_of_named_file(const std::filesystem::path& file) {
  constexpr size_t kMostBytes = 1 << 20;
  std::error_code ignored;
  if (!is_regular_file(file, ignored)) return {};
  std::ifstream stream(file, std::ios::binary);
  std::string content(kMostBytes, '\0');
  stream.read(content.data(), kMostBytes);
  content.resize(static_cast<size_t>(stream.gcount()));
  return content;
}

Value read_stored_array(const std::string& key, const std::filesystem::path& file) {
  require_regular_file(file);
  Value value = parse_assignment(key + "=" + file.string(), file.string()).at(0).second;
  const auto* array = std::get_if<Array>(&value);
  if (array == nullptr || stored_array_name(key, *array) != file.filename())
    throw InputError(file.string(), {}, "found other values than were stored");
  return value;
}

}  // namespace

std::string checksum_of_text(std::string_view text) {
  Checksum checksum;
  checksum.add(text);
  return checksum.text();
}

std::string checksum_of_settings(const Settings& settings) {
  Checksum checksum;
  for (const char* list : kLists) checksum.add(compact_text(settings.names(list)));
  for (const auto& [key, setting] : settings.given()) {
    checksum.add(key);
    if (const auto* array = std::get_if<Array>(&setting.value)) {
      checksum.add(*array);
    } else {
      checksum.add(compact_text(Outgoing().refer_to(setting.value)));
    }
    if (find_key(key)->kind == Kind::path) checksum.add(content_of_named_file(settings.text(key)));
  }
  return checksum.text();
}

std::string stored_array_name(const std::string& key, const Array& array) {
  Checksum checksum;
  checksum.add(array);
  return array_file_name(key, checksum.text());
}

ChangeFile ChangeFile::read(const std::filesystem::path& file) {
  constexpr size_t kMostBytes = 256 << 20;
  constexpr int kMostDepth = 8;  // printing a value recurses
  const auto is_shallow = [](int depth, auto /*event*/, auto& /*value*/) { return depth <= kMostDepth; };
  std::error_code ignored;
  require_regular_file(file);
  const std::string text = read_text_file(file, std::min<size_t>(file_size(file, ignored), kMostBytes));
  try {
    const auto document = nlohmann::json::parse(text, is_shallow);
    if (const auto& format = document.at("format"); format != kChangeFileFormat) {
      throw InputError(file.string(), {},
                       fmt::format("found format {}, but this release reads format {}",
                                   excerpt(format.dump()), kChangeFileFormat));
    }
    ChangeFile stored{document.at("config_checksum"), document.at("changes")};
    if (stored.changes.is_object() && nlohmann::json::parse(stored.text()) == document) return stored;
  } catch (const nlohmann::json::exception&) {
    throw InputError(file.string(), {}, "is truncated or damaged, expected JSON");
  }
  throw InputError(file.string(), {}, "found other values than were stored");
}

std::string ChangeFile::text() const {
  const nlohmann::json document{{"format", kChangeFileFormat},
                                {"config_checksum", config_checksum},
                                {"changes", changes},
                                {"checksum", checksum_of_text(config_checksum + compact_text(changes))}};
  return compact_text(document) + "\n";
}

Settings ChangeFile::applied_to(Settings settings, const std::filesystem::path& folder) const {
  const std::string origin = "a live change";
  // In the order of the keys, a table that was dropped goes before the grid that took its place.
  for (const auto& [key, value] : changes.items()) {
    if (value.is_null()) {
      settings.erase(key, origin);
    } else if (value.is_object()) {
      settings.set(key, read_stored_array(key, folder / value.value("file", "")), origin);
    } else {
      settings.set(key, value_from_json(key, value, {}), origin);
    }
  }
  return settings;
}

std::string ChangeFile::assignments(const std::filesystem::path& folder) const {
  std::string lines;
  for (const auto& [key, value] : changes.items()) {
    lines +=
        fmt::format("{}={}\n", key,
                    value.is_object() ? (folder / value.value("file", "")).string() : compact_text(value));
  }
  return lines;
}

std::vector<std::string> ChangeFile::keys() const {
  std::vector<std::string> all;
  for (const auto& [key, value] : changes.items()) all.push_back(key);
  return all;
}

}  // namespace aortc
