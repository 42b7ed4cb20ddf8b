#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>
#include <string_view>

#include "dsp/core/backend.hpp"

namespace chirpd::dsp::test {

[[nodiscard]] inline Backend cpu_backend(int threads = 2) {
  return choose_backend({.kind = BackendKind::cpu, .threads = threads});
}

/// A fixture that needs a GPU. Without one it skips, or fails if CHIRPD_REQUIRE_GPU is 1.
class OnGpu : public testing::Test {
 protected:
  void SetUp() override {
    backend = choose_backend({});
    if (backend.kind == BackendKind::cuda) return;
    const char* required = std::getenv("CHIRPD_REQUIRE_GPU");
    if (required != nullptr && std::string_view(required) == "1") FAIL() << backend.reason;
    GTEST_SKIP() << "needs a GPU: " << backend.reason;
  }

  Backend backend;
};

/// A fixture whose tests run on each back end.
class OnEachBackend : public OnGpu, public testing::WithParamInterface<BackendKind> {
 protected:
  void SetUp() override {
    if (GetParam() == BackendKind::cuda) return OnGpu::SetUp();
    backend = cpu_backend();
  }
};

}  // namespace chirpd::dsp::test

#define CHIRPD_ON_EACH_BACKEND(Suite)                                                     \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(BackendKind::cpu, BackendKind::cuda), \
                           [](const auto& each) { return std::string(to_string(each.param)); })
