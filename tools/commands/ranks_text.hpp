// The lines of `aortc check --ranks`, which say who holds what.
#pragma once

#include "config/settings.hpp"
#include "pipeline/parameters/parameters.hpp"

namespace aortc {

// Each line is a label and a text. Throws InputError if so many ranks cannot run this loop.
std::vector<std::pair<std::string, std::string>> ranks_text(const Settings& settings,
                                                            const Parameters& parameters, size_t ranks);

}  // namespace aortc
