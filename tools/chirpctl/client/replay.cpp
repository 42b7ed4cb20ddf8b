#include "tools/chirpctl/client/replay.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>
#include <utility>

#include "config/error.hpp"
#include "dsp/core/settings/text.hpp"
#include "tools/chirpctl/output/console.hpp"

namespace chirpd::chirpctl {

Since Since::parse(std::string_view text) {
  const auto refusal = [&](std::string_view problem) {
    return config::Error(
        fmt::format("since {} {}.\n  It takes SEQ or STREAM:SEQ, or several with commas; 0 is all "
                    "that is kept.",
                    dsp::quote(text), problem));
  };
  Since since;
  for (const std::string_view item : dsp::split(text, ',')) {
    const auto parts = dsp::split(item, ':');
    const std::string_view digits = parts.back();
    std::uint64_t seq = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), seq);
    if (error != std::errc{} || end != digits.data() + digits.size() || seq > kMaxSeq ||
        parts.size() > 2 || parts.front().empty()) {
      throw refusal(fmt::format("holds {}, which is no seq", dsp::quote(item)));
    }
    const bool fresh = parts.size() == 1 ? !std::exchange(since.any, seq)
                                         : since.named.emplace(parts.front(), seq).second;
    if (!fresh) throw refusal("gives a stream two places");
  }
  return since;
}

std::optional<std::uint64_t> Since::of(const std::string& stream) const {
  const auto found = named.find(stream);
  return found == named.end() ? any : found->second;
}

void Place::lose_through(std::uint64_t last, std::string_view reason) {
  if (last <= seq) return;
  warn(fmt::format("{} events of stream {} were lost (seq {} to {}){}{}", last - seq, stream,
                   seq + 1, last, reason.empty() ? "" : ": ", reason));
  seq = last;
}

bool Place::replay_through(std::uint64_t last, const AskEvents& ask, const ShowEvent& show) {
  constexpr std::uint64_t kPageEvents = 1000;
  const auto skip_through = [&](std::uint64_t absent) {
    if (std::exchange(from_oldest, false)) seq = std::max(seq, absent);
    lose_through(absent, "the journal does not have them");
  };
  while (seq < last) {
    const std::uint64_t before = seq;
    const JsonObject page =
        ask(fmt::format(R"("stream":{},"after":{},"limit":{})", JsonObject::quote(stream), seq,
                        std::min(kPageEvents, last - seq)));
    const auto newest = static_cast<std::uint64_t>(page.integer("newest"));
    if (seq > newest)
      warn(fmt::format("stream {} is only at seq {}, so {} is of another count", stream, newest,
                       seq));
    last = std::min(last, newest);
    for (const JsonObject& stored : page.items("events")) {
      const EventView event{stored};
      if (event.type.empty() || event.seq <= seq) continue;
      skip_through(std::min(event.seq - 1, last));
      if (event.seq > last) return true;
      seq = event.seq;
      if (!show(event, stored.dump())) return false;
    }
    if (!page.flag("more")) {
      skip_through(last);
    } else if (seq == before && seq < last) {
      throw std::runtime_error("the journal promises more events, and gives none");
    }
  }
  return true;
}

}  // namespace chirpd::chirpctl
