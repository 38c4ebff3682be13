// Tells whether a section of the settings has changed, so that `compile` can keep what it made of it.
#pragma once

#include <string_view>

namespace aortc {

class Settings;

// Whether both give the same keys below `section` ("sensors.wfs"), with the same bits. A key that is given
// its default differs from one that is left out, because some keys act by being given.
bool same_section(const Settings& one, const Settings& another, std::string_view section);

}  // namespace aortc
