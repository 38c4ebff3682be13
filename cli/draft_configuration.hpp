// Loads the text of a configuration before it is written to its file.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "config/settings.hpp"

namespace aortc {

// The text is loaded from a draft beside `file`, so that its relative paths lead to the same places. `check`
// may throw too. The draft is always removed, so an InputError names its key but neither a file nor a line.
Settings load_draft(const std::filesystem::path& file, const std::string& text,
                    const std::function<void(const Settings&)>& check = {});

}  // namespace aortc
