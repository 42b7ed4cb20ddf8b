#include <gtest/gtest.h>

#include <algorithm>

#include "daemon/reload/reload_rules.hpp"
#include "io/sources/registry.hpp"
#include "io/zmq/binding.hpp"
#include "tests/config/loading.hpp"
#include "tests/conformance/places.hpp"

namespace chirpd::conformance {
namespace {

std::vector<std::string_view> source_forms() {
  std::vector<std::string_view> forms;
  for (const io::SourceKind& kind : io::source_kinds())
    forms.insert(forms.end(), kind.forms.begin(), kind.forms.end());
  return forms;
}

/// The promises that every registered source keeps, under each of its schemes.
class EverySource : public testing::TestWithParam<std::string_view> {
 protected:
  void SetUp() override {
    try {
      options = with({});
    } catch (const config::Error& error) {
      if (std::string_view(error.what()).find("built without") != std::string_view::npos)
        GTEST_SKIP() << error.what();
      throw;
    }
  }

  [[nodiscard]] io::SourceOptions with(test::Words flags) const {
    flags.insert(flags.end(), {"--input", endpoint, "--sample-rate=1M", "--center-freq=100M"});
    return {.values = test::load(flags).streams[0].values, .buffer_bytes = 1 << 16};
  }

  Places places;
  std::string endpoint = places.fill(GetParam());
  io::SourceOptions options;
};

TEST_P(EverySource, IsPickedByItsSchemeAndKeepsItsEndpoint) {
  const io::SourceKind& kind = io::source_kind(options.values);
  EXPECT_EQ(std::ranges::count(kind.forms, GetParam()), 1);
  EXPECT_EQ(options.address().endpoint, endpoint);
  EXPECT_NE(kind.describe(options.values).find(endpoint), std::string::npos);
  EXPECT_EQ(options.when_full() == io::WhenFull::drop, kind.is_lossy(options.values));
}

TEST_P(EverySource, RefusesAnEndpointThatIsCutShortOrTooLong) {
  const std::string scheme = endpoint.substr(0, endpoint.find(':'));
  for (const std::string& wrong : {scheme, scheme + "://", endpoint + std::string(5000, '9')}) {
    EXPECT_TRUE(test::refused(
        [&] {
          return test::load({"--input", wrong});
        },
        {"input", std::string(GetParam())}));
  }
}

TEST_P(EverySource, StaysOpenOverAReloadOfItsSearch) {
  EXPECT_TRUE(daemon::can_become(options, with({"--threshold-db=20", "--stall-timeout=1"})));
}

TEST_P(EverySource, WithNobodyThereNamesItsEndpointOrWaitsAndThenEnds) {
  std::unique_ptr<io::Source> source;
  try {
    source = io::source_kind(options.values).open(options, [](std::string_view /*warning*/) {});
  } catch (const io::EndpointError& error) {
    EXPECT_TRUE(std::string_view(error.what()).starts_with(endpoint));
    return;
  }
  io::Ring::Reader reader(source->ring());
  source->start([](std::string_view failure) { ADD_FAILURE() << failure; });
  source->reconfigure(with({"--stall-timeout=1"}), nullptr);
  source->stop();
  std::vector<io::Mark> marks;
  for (auto item = reader.next(1); !std::holds_alternative<io::Ring::Reader::Closed>(item);
       item = reader.next(1)) {
    if (const auto* mark = std::get_if<io::Mark>(&item)) marks.push_back(*mark);
    if (std::holds_alternative<io::Ring::Reader::Dry>(item)) reader.wait();
  }
  EXPECT_TRUE(marks == std::vector<io::Mark>{io::End{}});
  EXPECT_EQ(source->counters().samples_received, 0);
}

INSTANTIATE_TEST_SUITE_P(, EverySource, testing::ValuesIn(source_forms()), [](const auto& each) {
  return std::string(each.param.substr(0, each.param.find(':')));
});

}  // namespace

}  // namespace chirpd::conformance
