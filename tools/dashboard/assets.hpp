// The dashboard's static files, which cmake/assets.cmake builds into the program.
#pragma once

#include "tools/dashboard/web_server.hpp"

namespace aortc::dashboard {

// Returns a file of tools/dashboard/page or of the plotting library, or nothing for an unknown name.
std::optional<Document> asset_named(std::string_view name);

}  // namespace aortc::dashboard
