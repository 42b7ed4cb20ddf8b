#include <gtest/gtest.h>

#include <future>

#include "daemon/reload/reload_rules.hpp"
#include "dsp/core/settings/codecs.hpp"
#include "io/sinks/registry.hpp"
#include "io/zmq/binding.hpp"
#include "tests/config/loading.hpp"
#include "tests/conformance/places.hpp"

namespace chirpd::conformance {
namespace {

void send_ends(const io::Sink& sink, std::uint64_t count) {
  for (std::uint64_t seq = 1; seq <= count; ++seq) {
    const io::Event event{"main", 1, seq, io::EndEvent{}};
    sink({event, {"run", {}}, io::to_json(event)});
  }
}

/// The promises that every registered sink keeps.
class EverySink : public testing::TestWithParam<std::size_t> {
 protected:
  /// In the last form that its setting's help names, or else as a path.
  [[nodiscard]] std::string address() const {
    const std::string& allowed = kind.settings.front().value.allowed;
    const std::size_t mark = allowed.rfind("://");
    if (mark == std::string::npos) return places.fill("PATH");
    const std::size_t first = allowed.rfind(' ', mark) + 1;
    return places.fill(allowed.substr(first, allowed.find_first_of(" ,", mark) - first));
  }

  const io::SinkKind& kind = io::sink_kinds()[GetParam()];
  Places places;
  const config::Settings settings =
      test::load({"--backend=cpu", "--" + std::string(kind.setting()), address()});
  const io::SinkOptions options{settings.values, {}, [](std::string_view /*warning*/) {}, 10};
};

TEST_P(EverySink, IsOffUntilItIsGivenAnAddressUnlessItIsTheFirst) {
  EXPECT_EQ(kind.address({}).empty(), GetParam() > 0);
  EXPECT_EQ(kind.address(settings.values), address());
}

TEST_P(EverySink, TakesFarMoreThanItsBacklogWithNobodyThereAndCloses) {
  EXPECT_NO_THROW(send_ends(io::open_sink(kind, options), 1000));
  EXPECT_NO_THROW(send_ends(io::open_sink(kind, options), 1)) << "its address is free again";
}

TEST_P(EverySink, ThatBindsLeavesATakenAddressAlone) {
  const auto first = io::open_sink(kind, options);
  if (kind.binds) {
    EXPECT_THROW(std::ignore = io::open_sink(kind, options), io::EndpointError);
  }
}

TEST_P(EverySink, IsNotMovedByAReload) {
  const daemon::RunPlan running = daemon::plan_run(test::load({"--backend=cpu"}));
  EXPECT_TRUE(test::refused([&] { return daemon::plan_run(settings, running); },
                            {std::string(kind.setting()), "only a restart"}));
}

INSTANTIATE_TEST_SUITE_P(, EverySink, testing::Range<std::size_t>(0, io::sink_kinds().size()),
                         [](const auto& each) {
                           return std::string(io::sink_kinds()[each.param].label);
                         });

TEST(SinkKind, HasNoAddressWhileItsPathIsOff) {
  struct Own {
    std::string path{};
  };
  const io::SinkKind kind{
      "lines", {{"to", "FILE", "", stored_in(&Own::path, dsp::codecs::path_or_off())}}, nullptr};
  dsp::Values values;
  EXPECT_EQ(kind.address(values), "");
  values.edit<Own>().path = "a.jsonl";
  EXPECT_EQ(kind.address(values), "a.jsonl");
}

TEST(QueuedSink, NeverWaitsForAStuckSinkAndNamesEachEventThatItLoses) {
  std::promise<void> free;
  std::vector<std::uint64_t> seqs;
  std::size_t lost = 0;
  const auto meter = std::make_shared<io::SinkMeter>();
  {
    const auto stuck = [&, freed = free.get_future().share()](const io::Published& published) {
      freed.wait();
      seqs.push_back(published.event.seq);
    };
    const io::Sink sink = io::queued(stuck, {.values = {},
                                             .warn = [&](std::string_view /*warning*/) { ++lost; },
                                             .backlog = 10,
                                             .meter = meter});
    send_ends(sink, 100);
    free.set_value();
  }
  EXPECT_GE(lost, 89);
  EXPECT_EQ(meter->read().lost, lost);
  EXPECT_EQ(meter->read().delivered, seqs.size());
  EXPECT_EQ(seqs.size() + lost, 100);
  EXPECT_TRUE(std::ranges::is_sorted(seqs));
}

}  // namespace

}  // namespace chirpd::conformance
