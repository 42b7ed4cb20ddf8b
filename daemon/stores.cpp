#include "daemon/stores.hpp"

#include <utility>

#include "config/text.hpp"

namespace chirpd::daemon {

Stores::Stores(const RunPlan& plan, Log& log, std::function<void()> on_journal_change) {
  const config::ServiceSettings& service = plan.service;
  std::string setting = "journal";
  try {
    if (!service.journal.empty()) {
      std::vector<std::string> streams;
      streams.reserve(plan.streams.size());
      for (const StreamPlan& stream : plan.streams) streams.push_back(stream.settings.name);
      journal = std::make_unique<io::JournalWriter>(service.journal, service.journal_bytes, streams,
                                                    std::move(on_journal_change),
                                                    log.warnings("journal"));
    }
    setting = "snippets";
    if (!service.snippets.empty()) {
      snippets = std::make_unique<io::SnippetStore>(service.snippets, service.snippet_bytes,
                                                    log.warnings("snippets"));
    }
  } catch (const std::runtime_error& error) {
    throw plan.origins.locate(setting, setting + ' ' + config::printable(error.what()));
  }
}

void Stores::set_limits(const config::ServiceSettings& service) {
  if (journal) journal->set_limit(service.journal_bytes);
  if (snippets) snippets->set_limit(service.snippet_bytes);
}

bool Stores::finish(std::chrono::steady_clock::time_point deadline) {
  const bool journal_done = !journal || journal->finish(deadline);
  return (!snippets || snippets->finish(deadline)) && journal_done;
}

}  // namespace chirpd::daemon
