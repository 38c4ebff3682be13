// The file that stores a loop's unsaved live changes, and its checksums: see "The store" in
// docs/operating.md.
#pragma once

#include <nlohmann/json.hpp>

#include "config/settings.hpp"

namespace aortc {

inline constexpr int kChangeFileFormat = 1;

// These checksums detect an edit or damage. They are no defence against forgery.
std::string checksum_of_text(std::string_view text);
// Covers every value, and the files that the values name. Comments and layout do not count.
std::string checksum_of_settings(const Settings& settings);

// The name holds the array's checksum, so one name never stands for two arrays.
std::string stored_array_name(const std::string& key, const Array& array);

struct ChangeFile {
  // Throws InputError if it is damaged, or of a later format.
  static ChangeFile read(const std::filesystem::path& file);
  std::string text() const;

  // `folder` holds the arrays. Throws InputError if one is damaged, or if a change does not fit.
  Settings applied_to(Settings settings, const std::filesystem::path& folder) const;
  // Returns a line of KEY=VALUE for each change, as `aortc ctl set` takes them.
  std::string assignments(const std::filesystem::path& folder) const;
  std::vector<std::string> keys() const;

  std::string config_checksum;  // of the settings that were changed
  // By key: the value, null for one that was dropped, or {"file": NAME} for an array.
  nlohmann::json changes = nlohmann::json::object();
};

}  // namespace aortc
