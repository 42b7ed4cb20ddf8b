#include "io/formats/raw/file_name.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>

#include "dsp/core/search.hpp"
#include "dsp/core/settings/text.hpp"

namespace chirpd::io {
namespace {

/// A name's parts between separators, in lower case.
using Words = std::span<const std::string>;

struct Suffix {
  std::string_view text;
  int exponent;
};
constexpr auto kPlain = std::to_array<Suffix>({{"", 0}});
constexpr auto kBareKilohertz = std::to_array<Suffix>({{"", 3}});
constexpr auto kWholeHertz = std::to_array<Suffix>({{"hz", 0}});
constexpr auto kHertz = std::to_array<Suffix>({{"hz", 0}, {"khz", 3}, {"mhz", 6}, {"ghz", 9}});
constexpr auto kPerSecond =
    std::to_array<Suffix>({{"sps", 0}, {"ksps", 3}, {"msps", 6}, {"gsps", 9}});
constexpr auto kRtlFrequency =
    std::to_array<Suffix>({{"m", 6}, {"hz", 0}, {"khz", 3}, {"mhz", 6}, {"ghz", 9}});
constexpr auto kRtlRate =
    std::to_array<Suffix>({{"k", 3}, {"sps", 0}, {"ksps", 3}, {"msps", 6}, {"gsps", 9}});

/// Extensions that are not the name of a format. URH counts the bits of I and Q together.
using Alias = std::pair<std::string_view, std::string_view>;
constexpr auto kExtensions = std::to_array<Alias>({{".cfile", "cf32"},
                                                   {".complex", "cf32"},
                                                   {".complex16s", "ci8"},
                                                   {".complex16u", "cu8"},
                                                   {".complex32s", "ci16"},
                                                   {".complex32u", "cu16"},
                                                   {".cs32", "ci32"}});

/// Elsewhere these may hold real samples.
constexpr auto kSatDumpExtensions =
    std::to_array<Alias>({{".f32", "cf32"}, {".s16", "ci16"}, {".s8", "ci8"}, {".u8", "cu8"}});

struct Name {
  std::string stem;
  std::string extension;  ///< In lower case, with its dot.
  bool raw = false;
};

std::optional<dsp::SampleFormat> format_among(std::span<const Alias> aliases,
                                              std::string_view extension) {
  const auto alias = std::ranges::find(aliases, extension, &Alias::first);
  return alias == aliases.end() ? std::nullopt : dsp::parse_sample_format(alias->second);
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool ends_in_digit(std::string_view word) { return !word.empty() && is_digit(word.back()); }

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> words(1);
  for (const char c : dsp::lower(text)) {
    if (separators.find(c) != separators.npos) {
      words.emplace_back();
    } else {
      words.back() += c;
    }
  }
  return words;
}

/// A `#` in the shape stands for a digit.
bool fits(std::string_view word, std::string_view shape) {
  return std::ranges::equal(
      word, shape, [](char c, char wanted) { return wanted == '#' ? is_digit(c) : c == wanted; });
}

/// A decimal with one of the suffixes. It is scaled as text, so that 433.92M is exact.
std::optional<double> quantity(std::string_view word, std::span<const Suffix> suffixes) {
  const std::size_t digits = std::min(word.find_first_not_of("0123456789."), word.size());
  const auto suffix = std::ranges::find(suffixes, word.substr(digits), &Suffix::text);
  if (suffix == suffixes.end()) return std::nullopt;
  const std::string text = fmt::format("{}e{}", word.substr(0, digits), suffix->exponent);
  double value = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || stop != text.data() + text.size() || value > dsp::kMaxFrequencyHz) {
    return std::nullopt;
  }
  return value;
}

bool is_rate(std::optional<double> hz) {
  return hz && *hz >= dsp::kMinSampleRateHz && *hz <= dsp::kMaxSampleRateHz;
}

std::optional<Timestamp> utc(std::string_view day, std::string time) {
  std::ranges::replace(time, '-', ':');
  return parse_timestamp(fmt::format("{}T{}{}", day, time, time.ends_with('z') ? "" : "z"));
}

NameFacts facts_as(std::string_view recorders, const Capture& capture) {
  const std::string source = fmt::format("its name, as {} writes it", recorders);
  return {{.captures = {capture}, .from = {source, source, "", source, source}}, ""};
}

/// Such a file has the station's frequency in its name, and none of its band.
NameFacts demodulated() {
  return {{}, "its name marks it as demodulated audio, so the frequency there is not used."};
}

constexpr std::string_view kNoZone = "the time in its name has no time zone, and is not used.";

/// gqrx_20260301_123015_433920000_1000000_fc
std::optional<NameFacts> as_gqrx(Words words, const Name& name) {
  if (words.size() < 5 || !fits(words[0], "########") || !fits(words[1], "######") ||
      words[4] != "fc") {
    return std::nullopt;
  }
  const auto hz = quantity(words[2], kPlain);
  const auto rate_hz = quantity(words[3], kPlain);
  if (!hz || !is_rate(rate_hz)) return std::nullopt;
  NameFacts facts = facts_as("gqrx", {0, hz, utc(words[0], words[1])});
  // A file that was converted may keep the rest of its name.
  if (name.extension == ".raw") facts.info.format = dsp::parse_sample_format("cf32");
  facts.info.sample_rate_hz = rate_hz;
  return facts;
}

/// SDRSharp_20260301_123015Z_137500000Hz_IQ, HDSDR_20260301_123015Z_7255kHz_RF,
/// SDRuno_20260301_123015Z_7255kHz
std::optional<NameFacts> as_sdr_sharp(Words words, const Name& /*name*/) {
  if (words.size() < 3 || !fits(words[0], "########")) return std::nullopt;
  const bool zoned = fits(words[1], "######z");
  const auto hz = quantity(words[2], kHertz);
  if (!hz || !(zoned || fits(words[1], "######"))) return std::nullopt;
  if (words.size() > 3 && words[3] == "af") return demodulated();
  NameFacts facts =
      facts_as("SDR#, HDSDR or SDRuno", {0, hz, zoned ? utc(words[0], words[1]) : std::nullopt});
  if (!zoned) facts.caution = kNoZone;
  return facts;
}

/// baseband_868300000Hz_12-30-15_01-03-2026, in the recording computer's local time.
std::optional<NameFacts> as_sdr_plus_plus(Words words, const Name& /*name*/) {
  if (words.size() < 4 || !fits(words[2], "##-##-##") || !fits(words[3], "##-##-####")) {
    return std::nullopt;
  }
  const auto hz = quantity(words[1], kWholeHertz);
  if (!hz) return std::nullopt;
  if (words[0] == "audio") return demodulated();
  NameFacts facts = facts_as("SDR++", {0, hz});
  facts.caution = kNoZone;
  return facts;
}

/// 2026-03-01_12-30-15_6000000SPS_1701300000Hz, in UTC. Milliseconds may follow the seconds, and
/// are rounded, so they reach 1000.
std::optional<NameFacts> as_sat_dump(Words words, const Name& name) {
  if (words.size() < 4 || !fits(words[0], "####-##-##")) return std::nullopt;
  const std::string second = words[1].substr(0, 8);
  const std::string part = words[1].substr(second.size());
  const auto rate_hz = quantity(words[2], kPerSecond);
  const auto hz = quantity(words[3], kWholeHertz);
  if (!fits(second, "##-##-##") || !(part.empty() || fits(part, "-###") || part == "-1000") ||
      !hz || !is_rate(rate_hz)) {
    return std::nullopt;
  }
  std::optional<Timestamp> time = utc(words[0], second);
  if (time && !part.empty()) time = advance(*time, -std::stoi(part), 1000);
  NameFacts facts = facts_as("SatDump", {0, hz, time});
  facts.info.format = format_among(kSatDumpExtensions, name.extension);
  facts.info.sample_rate_hz = rate_hz;
  return facts;
}

/// A WAV file from kiwirecorder, 20260301T123015Z_77500_STATION_iq, in Hz, or from a KiwiSDR's
/// page, HOST_2026-03-01T12_30_15Z_77.50_iq, in kHz.
std::optional<NameFacts> as_kiwi(Words words, const Name& name) {
  constexpr auto kAudio = std::to_array<std::string_view>(
      {"am", "amn", "sam", "usb", "usn", "lsb", "lsn", "cw", "cwn", "nbfm", "nnfm"});
  if (name.raw || words.size() < 3) return std::nullopt;
  Capture capture;
  if (fits(words[0], "########t######z")) {
    capture = {0, quantity(words[1], kPlain), parse_timestamp(words[0])};
  } else if (words.size() > 4 && fits(words[0], "####-##-##t##") && fits(words[2], "##z") &&
             words[3].find('.') != std::string::npos) {
    capture = {0, quantity(words[3], kBareKilohertz),
               parse_timestamp(fmt::format("{}:{}:{}", words[0], words[1], words[2]))};
  }
  if (!capture.center_freq_hz) return std::nullopt;
  if (std::ranges::count(words, "iq") > 0) return facts_as("a KiwiSDR", capture);
  if (std::ranges::find_first_of(words, kAudio) != words.end()) return demodulated();
  return std::nullopt;
}

/// Up to three digits on each side of `_`, which is URH's decimal point.
std::optional<double> urh_quantity(std::string word, std::span<const Suffix> suffixes) {
  if (const std::size_t point = word.find('_'); point != std::string::npos) {
    if (point == 0 || point > 3 || word[0] == '0' ||
        word.find_first_not_of("0123456789", point + 1) > point + 4) {
      return std::nullopt;
    }
    word[point] = '.';
  }
  return quantity(word, suffixes);
}

/// RTL-SDR-20260301_123015-433_92MHz-2_048MSps, in local time. A bandwidth may follow. Since
/// `take-1_868MHz` may be a count and a frequency, it takes URH's time or extension to show whose
/// name it is.
std::optional<NameFacts> as_urh(const Name& name) {
  const std::vector<std::string> words = split(name.stem, "- ");
  for (std::size_t i = 1; i + 1 < words.size(); ++i) {
    const std::string& before = words[i - 1];
    // URH drops each `_000`, even from the first ten minutes of a day.
    const bool timed = fits(before, "########_######") || fits(before, "###########");
    if (!timed && (!name.extension.starts_with(".complex") || ends_in_digit(before))) continue;
    const std::size_t unit = words[i + 1].find("sps_");
    const auto rate_hz = urh_quantity(
        unit == std::string::npos ? words[i + 1] : words[i + 1].substr(0, unit + 3), kPerSecond);
    const auto hz = urh_quantity(words[i], kHertz);
    if (!hz || !is_rate(rate_hz)) continue;
    NameFacts facts = facts_as("URH", {0, hz});
    facts.info.sample_rate_hz = rate_hz;
    if (timed) facts.caution = kNoZone;
    return facts;
  }
  return std::nullopt;
}

/// The words that end in a digit and one of the suffixes, whether or not they can be read.
std::vector<std::size_t> places_of(Words words, std::span<const Suffix> suffixes) {
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::size_t end = words[i].find_last_of("0123456789") + 1;
    if (end > 0 && std::ranges::count(suffixes, words[i].substr(end), &Suffix::text) > 0) {
      places.push_back(i);
    }
  }
  return places;
}

/// Whether a number may have begun in the word before, as in 433_92M.
bool may_be_decimals(Words words, std::size_t at) {
  if (at == 0 || words[at].find('.') != std::string::npos) return false;
  const std::string& before = words[at - 1];
  const bool dated = fits(before, "########") ||
                     (at > 1 && fits(before, "######") && fits(words[at - 2], "########"));
  return ends_in_digit(before) && !dated;
}

/// g001_433.92M_250k. It takes one frequency and one rate, since `tone_100k` may mean anything.
NameFacts as_rtl_433(const Name& name) {
  const std::vector<std::string> words = split(name.stem, "_ -");
  const std::vector<std::size_t> frequencies = places_of(words, kRtlFrequency);
  const std::vector<std::size_t> rates = places_of(words, kRtlRate);
  if (frequencies.size() != 1 || rates.size() != 1) return {};
  const std::size_t at = frequencies[0];
  const auto hz = quantity(words[at], kRtlFrequency);
  const auto rate_hz = quantity(words[rates[0]], kRtlRate);
  const bool counted = at > 0 && (fits(words[at - 1], "g###") || fits(words[at - 1], "g####"));
  const bool metres = words[at].ends_with('m') && name.stem.find(words[at]) != std::string::npos;
  if (!hz || !is_rate(rate_hz) || may_be_decimals(words, rates[0]) ||
      (!counted && (metres || may_be_decimals(words, at)))) {
    return {{},
            "the frequency and rate in its name can be read in more than one way, and are not "
            "used. Set center-freq and sample-rate."};
  }
  NameFacts facts = facts_as("rtl_433", {0, hz});
  facts.info.sample_rate_hz = rate_hz;
  return facts;
}

/// People add words of their own before and after a recorder's.
NameFacts read_stem(const Name& name) {
  if (const auto facts = as_urh(name)) return *facts;
  const std::vector<std::string> words = split(name.stem, "_ ");
  for (std::size_t first = 0; first < words.size(); ++first) {
    for (const auto pattern : {as_gqrx, as_sdr_sharp, as_sdr_plus_plus, as_sat_dump, as_kiwi}) {
      if (const auto facts = pattern(Words(words).subspan(first), name)) return *facts;
    }
  }
  return name.raw ? as_rtl_433(name) : NameFacts{};
}

}  // namespace

NameFacts read_file_name(const std::string& path, bool raw) {
  const std::string extension = extension_of(path);
  NameFacts facts = read_stem({std::filesystem::path(path).stem(), extension, raw});
  auto format = format_among(kExtensions, extension);
  if (!format && !extension.empty()) format = dsp::parse_sample_format(extension.substr(1));
  if (!raw) {
    facts.info.format.reset();
    facts.info.sample_rate_hz.reset();
  } else if (format) {
    facts.info.format = format;
    facts.info.from.format = "its extension";
  }
  return facts;
}

void complete_from_name(Recording& recording, const std::string& path, bool raw) {
  const NameFacts named = read_file_name(path, raw);
  recording.complete_from(named.info);
  if (!named.caution.empty()) recording.warn(named.caution);
}

}  // namespace chirpd::io
