// The commented YAML that `aortc init` writes.
#pragma once

#include "tools/init/answers.hpp"

namespace aortc::init {

// The answers must be complete, and their files relative to the configuration. `name` is a valid loop's name.
std::string config_text(const Answers& answers, const std::string& name, bool for_service);

}  // namespace aortc::init
