#include "tools/chirpctl/output/event_printer.hpp"

#include "tools/chirpctl/output/console.hpp"

namespace chirpd::chirpctl {

void EventPrinter::send() {
  constexpr std::size_t kWorthAThread = 256;
  if (printing_.valid()) printing_.get();
  batch_.clear();
  batch_.swap(waiting_);
  // On a terminal, results take turns with the progress line.
  if (batch_.size() < kWorthAThread || prints_to_terminal()) return print_batch();
  printing_ = std::async(std::launch::async, [this] { print_batch(); });
}

void EventPrinter::finish() {
  send();
  if (printing_.valid()) printing_.get();
}

void EventPrinter::print_batch() {
  for (const io::Event& event : batch_) print_(event);
  batch_.clear();
  flush_results();
}

}  // namespace chirpd::chirpctl
