#include "gpu/cuda/runtime/call_site.hpp"

#include "tests/support/catch.hpp"

namespace aortc::test {

TEST_CASE("a call site names the call, and its file from the top of the project") {
  for (const char* file :
       {"/home/gpu/cuda/aortc/gpu/cuda/load.cu", "../gpu/cuda/load.cu", "gpu/cuda/load.cu"}) {
    CHECK(CallSite{"cudaMalloc(&memory, bytes(3))", file, 12}.text() ==
          " (cudaMalloc at gpu/cuda/load.cu:12)");
  }
  CHECK(AORTC_CALL_SITE(cudaFree).text().starts_with(" (cudaFree at "));
}

}  // namespace aortc::test
