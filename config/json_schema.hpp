#pragma once

#include <nlohmann/json_fwd.hpp>

namespace aortc {

// The table of keys for editors. It knows each key by itself, and not how they must fit together.
nlohmann::ordered_json json_schema();

}  // namespace aortc
