#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "daemon/log.hpp"
#include "daemon/run_plan.hpp"
#include "io/journal/journal_writer.hpp"
#include "io/snippets/snippet_store.hpp"

namespace chirpd::daemon {

/// What the daemon keeps on disk. Each is null if it is off.
struct Stores {
  /// `on_journal_change` is JournalWriter's. Throws config::Error.
  Stores(const RunPlan& plan, Log& log, std::function<void()> on_journal_change);

  void set_limits(const RunPlan& plan);

  [[nodiscard]] io::SeqByStream earlier_seqs() const {
    return journal ? journal->earlier_seqs() : io::SeqByStream{};
  }

  /// False if a disk is still busy at `deadline`.
  [[nodiscard]] bool finish(std::chrono::steady_clock::time_point deadline);

  std::unique_ptr<io::JournalWriter> journal;
  std::unique_ptr<io::SnippetStore> snippets;
};

}  // namespace chirpd::daemon
