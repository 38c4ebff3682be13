#pragma once

#include "tools/dashboard/web_server.hpp"

namespace aortc::dashboard {

// A file of tools/dashboard/page or the plotting library, as cmake/assets.cmake built them in.
std::optional<Document> asset_named(std::string_view name);

}  // namespace aortc::dashboard
