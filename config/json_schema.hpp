// Exports the configuration keys as a JSON Schema for editors. It checks each key alone, not how keys must
// fit together.
#pragma once

#include <nlohmann/json_fwd.hpp>

namespace aortc {

nlohmann::ordered_json json_schema();

}  // namespace aortc
