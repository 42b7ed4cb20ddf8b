#include "io/snippets/kept_snippets.hpp"

#include <gtest/gtest.h>

#include <set>

namespace chirpd::io {
namespace {

TEST(KeptSnippets, WithNoCrowdingKindTheOldestGoesWhateverItsSize) {
  KeptSnippets kept;
  for (int i = 0; i < 100; ++i) kept.add(std::to_string(i % 50), std::to_string(i), 10);
  kept.add("large", "large", 500);
  for (int i = 0; i < 60; ++i) ASSERT_EQ(kept.pop(), std::to_string(i));
  EXPECT_EQ(kept.bytes(), 900U);
}

TEST(KeptSnippets, ASpurReplacesItsOwnSnippetsHoweverLargeTheyAre) {
  for (const std::uint64_t spur_bytes : {1, 100, 700}) {
    KeptSnippets kept;
    for (int i = 0; i < 20; ++i) kept.add(std::to_string(i % 4), "signal", 10);
    std::set<std::string> gone;
    for (int i = 0; i < 2000; ++i) {
      kept.add("spur", "spur", spur_bytes);
      while (kept.bytes() > 1000) gone.insert(kept.pop());
    }
    EXPECT_EQ(gone, std::set<std::string>{"spur"}) << spur_bytes;
  }
}

}  // namespace
}  // namespace chirpd::io
