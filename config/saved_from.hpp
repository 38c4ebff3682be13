// Lets a saved configuration move. Its paths are absolute, so that it reaches the running loop from any
// folder, and its key `saved_from` says which of them follow the file once that folder is gone.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "config/settings.hpp"

namespace aortc {

inline constexpr const char* kSavedFromKey = "saved_from";

// Sets the key to the folder of the settings' file, unless they came from a saved one.
void note_saved_from(Settings& settings);

// The folders of its sockets and its `state_dir` that would move with the file, relative to that.
std::vector<std::filesystem::path> folders_that_move(const Settings& settings);

// The text that a path or an endpoint has in a file that was saved from `saved_from`, and is now in `folder`.
std::string relocated(const KeySpec& spec, const std::string& text, const std::filesystem::path& saved_from,
                      const std::filesystem::path& folder);

}  // namespace aortc
