#include "config/readers.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "config/text.hpp"

namespace chirpd::config::readers {

Reader number(const Range& range, void (*store)(Draft&, double)) {
  return {range.describe(),
          [=](std::string_view value, Draft& draft) { store(draft, range.parse(value)); }};
}

Reader number_or(std::string_view word, const Range& range,
                 void (*store)(Draft&, std::optional<double>)) {
  return {
      fmt::format("{}, or {}", range.describe(), word), [=](std::string_view value, Draft& draft) {
        store(draft, lower(trim(value)) == word ? std::nullopt : std::optional(range.parse(value)));
      }};
}

Reader keyword(const std::vector<Keyword>& keywords) {
  std::vector<std::string_view> words;
  words.reserve(keywords.size());
  for (const Keyword& choice : keywords) words.push_back(choice.word);
  return {alternatives(words), [=](std::string_view value, Draft& draft) {
            std::string word = lower(trim(value));
            std::ranges::replace(word, '_', '-');
            const auto found = std::ranges::find(keywords, word, &Keyword::word);
            if (found == keywords.end()) throw BadValue("is not one of its choices");
            found->store(draft);
          }};
}

Reader on_off(void (*store)(Draft&, bool)) {
  return {"on or off (also yes, no, true, false, 1, 0)", [=](std::string_view value, Draft& draft) {
            const auto on = parse_switch(value);
            if (!on) throw BadValue("is neither on nor off");
            store(draft, *on);
          }};
}

Reader text(std::size_t max_bytes, void (*store)(Draft&, std::string_view)) {
  return {fmt::format("text of up to {} bytes", max_bytes),
          [=](std::string_view value, Draft& draft) {
            if (value.size() > max_bytes) throw BadValue("is too long");
            store(draft, value);
          }};
}

Reader endpoint(bool bind, void (*store)(Draft&, const std::string&)) {
  return {std::string(kEndpointHelp),
          [=](std::string_view value, Draft& draft) { store(draft, parse_endpoint(value, bind)); }};
}

Reader sample_format(void (*store)(Draft&, dsp::SampleFormat)) {
  return {std::string(dsp::kSampleFormatHelp), [=](std::string_view value, Draft& draft) {
            const auto format = dsp::parse_sample_format(trim(value));
            if (!format) throw BadValue("is not a sample format");
            store(draft, *format);
          }};
}

Reader bank(const Range& range, void (*store)(Draft&, const dsp::Bank&)) {
  return {
      fmt::format("one value, a comma list or MIN:MAX[:STEP], of up to {} trials within {} of 0",
                  dsp::kMaxTrials, format_quantity(range.max, range.unit)),
      [=](std::string_view value, Draft& draft) { store(draft, parse_bank(value, range)); }};
}

Reader bands(void (*store)(Draft&, const std::vector<dsp::Band>&)) {
  return {fmt::format("a comma list of up to {} bands LOW:HIGH, or none", dsp::kMaxIgnoredBands),
          [=](std::string_view value, Draft& draft) {
            store(draft,
                  lower(trim(value)) == "none" ? std::vector<dsp::Band>{} : parse_bands(value));
          }};
}

}  // namespace chirpd::config::readers
