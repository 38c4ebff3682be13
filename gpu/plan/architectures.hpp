// Tells whether the code that was compiled into this program suits a card.
#pragma once

#include <string_view>

namespace aortc {

// `architectures` is a list as in CMAKE_CUDA_ARCHITECTURES, with commas, and `capability` is 86 for 8.6. A
// word such as "native" suits any card, since it does not say what was compiled.
bool has_code_for(std::string_view architectures, int capability);

}  // namespace aortc
