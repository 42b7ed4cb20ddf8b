// What JetStream answers, with the event in it, a file of credentials for a broker, or the
// file that says how far each stream was stored.
#include <sstream>
#include <stdexcept>
#include <string>

#include "io/sinks/broker/outbox.hpp"
#include "io/sinks/nats/answer.hpp"
#include "io/sinks/nats/marks.hpp"
#include "tests/fuzz/fresh_file.hpp"
#include "tests/fuzz/target.hpp"

namespace chirpd::fuzz {
namespace {

using io::nats::Answer;

constexpr int kNoMessageFound = 10037;
constexpr std::size_t kMaxPayload = 1 << 20;

void check_event(const std::string& text) {
  const io::Letter letter(text);
  require(letter.json == text, "an event's text is kept");
  require((letter.type + letter.run).find('"') == std::string::npos, "a value ends at its quote");
}

bool reads(std::string_view input, void (*check)(const Answer&)) {
  try {
    check(Answer(input, "asking", kNoMessageFound));
    return true;
  } catch (const io::nats::Failure& refusal) {
    require_readable(refusal.what());
    return false;
  }
}

bool try_answer(std::string_view input) {
  bool accepted = reads(input, [](const Answer& answer) {
    const auto state = answer.state(kMaxPayload);
    require(!state || (state->max_message > 0 && state->max_message <= kMaxPayload),
            "a stream takes no more than its server");
  });
  accepted |= reads(input, [](const Answer& answer) {
    if (const auto stored = answer.message()) check_event(stored->data);
  });
  accepted |= reads(input, [](const Answer& answer) { static_cast<void>(answer.index()); });
  accepted |= reads(input, [](const Answer& answer) { static_cast<void>(answer.consumer()); });
  return accepted;
}

bool try_login(std::string_view input) {
  static const test::ScratchFolder folder;
  const std::string path = fresh_file(folder, "login", input);
  try {
    const io::Login login = io::read_login(path);
    require_readable(login.name + ':' + login.password);
    return true;
  } catch (const std::runtime_error& refusal) {
    require(std::string_view(refusal.what()).starts_with(path), "a refusal names the file");
    require_readable(refusal.what());
    return false;
  }
}

bool try_marks(std::string_view input) {
  const auto clean = [](const std::string& text) {
    std::istringstream file(text);
    return io::nats::marks_text(io::nats::read_marks(file));
  };
  const std::string text = clean(std::string(input));
  if (text.empty()) return false;
  require_readable(text);
  require(text.find_first_of(".*>") == std::string::npos, "a stream is one level of a subject");
  require(clean(text) == text, "marks read back as themselves");
  return true;
}

}  // namespace

bool try_input(std::string_view input) {
  check_event(std::string(input));
  static_cast<void>(io::nats::parse_batch(input));
  const bool marks = try_marks(input);
  return (input.starts_with('{') ? try_answer(input) : try_login(input)) || marks;
}

}  // namespace chirpd::fuzz
