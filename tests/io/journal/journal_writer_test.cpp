#include "io/journal/journal_writer.hpp"

#include <gtest/gtest.h>

#include <fstream>
#include <future>

#include "tests/scratch_folder.hpp"

namespace chirpd::io {
namespace {

constexpr std::uint64_t kLimit = std::uint64_t{1} << 20;
constexpr std::chrono::seconds kPatience{120};

TEST(JournalWriter, DamageThatOnlyAReplayMeetsHasTheJournalSetAside) {
  const test::ScratchFolder folder;
  const std::string path = folder.path("events.db");
  Journal(path, kLimit).commit(std::vector<JournalEntry>{{"main", 1, "end", "{}"}});
  std::promise<std::string> said;
  JournalWriter writer(
      path, kLimit, {"main"}, [] {},
      [&](std::string_view text) { said.set_value(std::string(text)); });
  std::fstream(path).seekp(std::streamoff{2} * 4096) << std::string(std::size_t{2} * 4096, '?');

  EXPECT_THROW(std::ignore = writer.replay("main", 0, 1, 10), JournalDamaged);
  auto warning = said.get_future();
  ASSERT_EQ(warning.wait_for(kPatience), std::future_status::ready);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "events.db.damaged-", warning.get());
  writer.append({{"main", 2, "end", "[]"}});
  ASSERT_TRUE(writer.finish(std::chrono::steady_clock::now() + kPatience));
  const Replay replay = writer.replay("main", 0, 2, 10);
  EXPECT_EQ(replay.events, std::vector<std::string>{"[]"});
  EXPECT_EQ(replay.missing, (std::vector<Replay::Range>{{1, 1}}));
}

TEST(SeqFile, WhenItIsFullTheStreamsThatAreSilentLongestMakeRoom) {
  const test::ScratchFolder folder;
  {
    SeqFile file(folder.path("events.db"));
    SeqByStream old;
    for (int i = 0; i < 256; ++i) old["m" + std::to_string(i)] = 1;
    file.note(old);
    for (const char* name : {"m0", "a", "z"}) file.note({{name, 7}});
  }
  SeqByStream seqs = SeqFile(folder.path("events.db")).seqs();
  EXPECT_EQ(seqs.size(), 256U);
  for (const char* name : {"m0", "a", "z"}) EXPECT_EQ(seqs[name], 7U) << name;
}

}  // namespace
}  // namespace chirpd::io
