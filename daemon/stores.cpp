#include "daemon/stores.hpp"

#include <utility>

#include "dsp/core/settings/text.hpp"
#include "io/journal/journal_writer.hpp"
#include "io/snippets/snippet_store.hpp"

namespace chirpd::daemon {

Stores::Stores(const RunPlan& plan, Log& log, std::function<void()> on_journal_change) {
  const auto& events = plan.get<io::JournalSettings>();
  const auto& samples = plan.get<io::SnippetSettings>();
  std::string setting = "journal";
  try {
    if (!events.path.empty()) {
      std::vector<std::string> streams;
      streams.reserve(plan.streams.size());
      for (const StreamPlan& stream : plan.streams) streams.push_back(stream.settings.name);
      journal = std::make_unique<io::JournalWriter>(events.path, events.limit_bytes, streams,
                                                    std::move(on_journal_change),
                                                    log.warnings("journal"));
    }
    setting = "snippets";
    if (!samples.path.empty()) {
      snippets = std::make_unique<io::SnippetStore>(samples.path, samples.limit_bytes,
                                                    log.warnings("snippets"));
    }
  } catch (const std::runtime_error& error) {
    throw plan.origins.locate(setting, setting + ' ' + dsp::printable(error.what()));
  }
}

void Stores::set_limits(const RunPlan& plan) {
  if (journal) journal->set_limit(plan.get<io::JournalSettings>().limit_bytes);
  if (snippets) snippets->set_limit(plan.get<io::SnippetSettings>().limit_bytes);
}

bool Stores::finish(std::chrono::steady_clock::time_point deadline) {
  const bool journal_done = !journal || journal->finish(deadline);
  return (!snippets || snippets->finish(deadline)) && journal_done;
}

}  // namespace chirpd::daemon
