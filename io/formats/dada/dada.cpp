#include "io/formats/dada/dada.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "dsp/core/input.hpp"
#include "dsp/core/settings/text.hpp"
#include "io/formats/coarse_band.hpp"
#include "io/formats/decoded_recording.hpp"
#include "io/formats/keyed_header.hpp"
#include "io/formats/packing.hpp"

// HDR_SIZE bytes of text, with a key, a value and perhaps a comment on each line, and then samples.
// Where files have been joined, another header follows each FILE_SIZE bytes of them.
namespace chirpd::io {
namespace {

constexpr std::size_t kUsualDadaHeaderBytes = 4096;
constexpr double kMaxDadaHeaderBytes = 1 << 20;
constexpr double kMaxDadaChannels = 1 << 16;
constexpr double kMaxDadaOffset = 0x1p53;

KeyedHeader parse_dada_header(const std::string& file, std::string_view text) {
  KeyedHeader header(file, "DADA");
  for (std::string_view line : dsp::split(text.substr(0, text.find('\0')), '\n')) {
    line = line.substr(0, line.find('#'));
    const std::size_t blank = std::min(line.find_first_of(" \t"), line.size());
    const std::string_view value = dsp::trim(line.substr(blank));
    if (!value.empty() && value != "unset") header.add(line.substr(0, blank), value);
  }
  return header;
}

bool is_at_dada_header(InputFile& file) {
  return is_text(file.peek(16)) &&
         file.peek(kUsualDadaHeaderBytes).find("HDR_SIZE") != std::string_view::npos;
}

KeyedHeader read_dada_header(InputFile& file) {
  const KeyedHeader start = parse_dada_header(file.name(), file.peek(kUsualDadaHeaderBytes));
  const std::size_t bytes = start.count("HDR_SIZE", 1, kMaxDadaHeaderBytes);
  const std::string text = file.take(bytes);
  if (text.size() < bytes) start.refuse("the DADA header is truncated.");
  return parse_dada_header(file.name(), text);
}

/// In values: an instant has `parts` of them for each polarisation of each coarse channel.
struct DadaLayout {
  Packing packing;
  std::size_t parts = 1;
  std::size_t polarisations = 1;
  std::size_t coarse_channels = 1;
  bool polarisation_last = true;

  [[nodiscard]] std::size_t values() const { return parts * polarisations * coarse_channels; }
};

class Dada final : public DecodedRecording {
 public:
  Dada(InputFile file, RecordingInfo info, const KeyedHeader& header, const DadaLayout& layout,
       std::size_t coarse_channel)
      : DecodedRecording(std::move(file), std::move(info)),
        header_(header),
        layout_(layout),
        coarse_channel_(coarse_channel) {
    begin_part(header);
    if (bytes_left().value_or(0) > part_end_ - file_.position()) return;
    stride_ = {instant_bits(),  // Of 8 instants.
               8 * layout.polarisations * layout.parts * layout.packing.bytes()};
  }

 private:
  static constexpr std::uint64_t kNoEnd = std::numeric_limits<std::uint64_t>::max();

  [[nodiscard]] std::size_t instant_bits() const { return layout_.values() * layout_.packing.bits; }

  void begin_part(const KeyedHeader& header) {
    const std::size_t bytes = header.count("FILE_SIZE", 0, kMaxDadaOffset, 0);
    part_end_ = bytes > 0 && 8 * bytes % instant_bits() == 0 ? file_.position() + bytes : kNoEnd;
    next_offset_ =
        header.count("OBS_OFFSET", 0, kMaxDadaOffset, static_cast<double>(next_offset_)) + bytes;
  }

  /// FILE_SIZE is only what was asked of the writer, so more samples may follow instead.
  void end_part() {
    part_end_ = kNoEnd;
    if (!is_at_dada_header(file_)) return;
    const std::uint64_t position = file_.position();
    const KeyedHeader next = read_dada_header(file_);
    const auto refuse_change = [&](std::string_view key) {
      next.refuse(
          fmt::format("the header at byte {} does not follow on from the one before, by "
                      "its {}. Scan the files one by one.",
                      position, key));
    };
    for (const char* key :
         {"NBIT", "NDIM", "NPOL", "NCHAN", "ORDER", "FREQ", "BW", "TSAMP", "UTC_START"}) {
      if (next.text(key) != header_.text(key)) refuse_change(key);
    }
    const std::size_t offset =
        next.count("OBS_OFFSET", 0, kMaxDadaOffset, static_cast<double>(next_offset_));
    if (offset < next_offset_) refuse_change("OBS_OFFSET");
    missing_ += static_cast<std::int64_t>(8 * (offset - next_offset_) / instant_bits());
    begin_part(next);
  }

  std::span<const std::byte> decode_next() override {
    constexpr std::size_t kBlockBytes = std::size_t{1} << 20;
    const auto& [packing, parts, polarisations, coarse_channels, polarisation_last] = layout_;
    if (file_.position() == part_end_) end_part();
    const std::size_t bits = instant_bits();  // So as many bytes hold 8 instants.
    const std::span<const std::byte> bytes = fetch(std::min<std::uint64_t>(
        std::max<std::size_t>(kBlockBytes / bits, 1) * bits, part_end_ - file_.position()));
    if (8 * bytes.size() % bits != 0) note_truncation("a sample");
    const std::size_t count = 8 * bytes.size() / bits;
    const bool all = coarse_channels == 1 || !info_.tunings.empty();
    if (all && packing.bits >= 8) return bytes.first(count * bits / 8);
    if (all) {
      samples_.resize(count * layout_.values());
      packing.unpack(bytes, {0, samples_.size(), 0, 1}, samples_.data(), 0);
      return samples_;
    }
    samples_.resize(count * polarisations * parts * packing.bytes());
    for (std::size_t i = 0; i < polarisations && count > 0; ++i) {
      const std::size_t signal = polarisation_last ? coarse_channel_ * polarisations + i
                                                   : i * coarse_channels + coarse_channel_;
      packing.unpack(bytes, {signal * parts, parts, layout_.values(), count},
                     &samples_[i * parts * packing.bytes()], polarisations * parts);
    }
    return samples_;
  }

  KeyedHeader header_;
  DadaLayout layout_;
  std::size_t coarse_channel_;
  std::uint64_t part_end_ = kNoEnd;  ///< Where the next header may be,
  std::size_t next_offset_ = 0;      ///< and its OBS_OFFSET if nothing is lost.
  std::vector<std::byte> samples_;
};

void check_plain_voltages(const KeyedHeader& header) {
  constexpr auto kOwnOrder =
      std::to_array<std::string_view>({"caspsr", "cpsr2", "medusa", "mkbf", "mkbfro"});
  if (std::ranges::find(kOwnOrder, dsp::lower(header.text("INSTRUMENT"))) != kOwnOrder.end()) {
    header.refuse(
        fmt::format("INSTRUMENT {} packs its samples in a way of its own, which is not "
                    "supported.",
                    header.text("INSTRUMENT")));
  }
  if (const std::string state = dsp::lower(header.text("STATE"));
      !state.empty() && state != "nyquist" && state != "analytic") {
    header.refuse(
        fmt::format("its STATE is {}, and only voltages are read from DADA. Convert it to "
                    "a filterbank file.",
                    dsp::quote(header.text("STATE"))));
  }
  if (header.text("NDIM") == "2" && header.text("DSB") == "0") {
    header.refuse("complex samples with DSB 0, whose band starts at 0 Hz, are not supported.");
  }
}

DadaLayout dada_layout(const KeyedHeader& header) {
  // A negative NBIT marks floats.
  const auto bits = static_cast<unsigned>(std::abs(header.number("NBIT", -32, 32)));
  if (!std::has_single_bit(bits)) header.refuse("its NBIT must be 1, 2, 4, 8, 16 or 32.");
  DadaLayout layout{
      .packing = bits == 4 ? Packing::twos_complement_nibbles(false) : Packing::offset_binary(bits),
      .parts = header.count("NDIM", 1, 2, 1),
      .polarisations = header.count("NPOL", 1, 2, 1),
      .coarse_channels = header.count("NCHAN", 1, kMaxDadaChannels, 1)};
  // Time, frequency and polarisation, from the slowest axis. One of length 1 may stand anywhere.
  std::string order(header.has("ORDER") ? header.text("ORDER") : "TPF");
  if (layout.coarse_channels == 1) std::erase(order, 'F');
  if (layout.polarisations == 1) std::erase(order, 'P');
  constexpr auto kOrders = std::to_array<std::string_view>({"T", "TF", "TP", "TFP", "TPF"});
  if (std::ranges::find(kOrders, order) == kOrders.end()) {
    header.refuse(fmt::format("ORDER {} is not supported, only TFP and TPF.",
                              dsp::quote(header.text("ORDER"))));
  }
  layout.polarisation_last = order != "TPF";
  return layout;
}

/// Of the observation, which OBS_OFFSET counts from.
std::optional<Timestamp> dada_start(const KeyedHeader& header) {
  std::string text(header.text("UTC_START"));
  if (text.size() > 10) text[10] = 'T';
  if (const auto start = parse_timestamp(text + 'Z')) {
    return advance(*start, std::llround(header.number("PICOSECONDS", 0, 1e12, 0)), 1e12);
  }
  return header.has("MJD_START") ? from_mjd(header.number("MJD_START", 0, 1e6)) : std::nullopt;
}

}  // namespace

bool is_dada(Candidate& candidate) {
  InputFile& file = candidate.file();
  return is_at_dada_header(file) ||
         (is_text(file.peek(16)) && extension_of(candidate.name()) == ".dada");
}

std::unique_ptr<Recording> open_dada(Candidate& candidate) {
  using Kind = dsp::SampleFormat::Kind;
  const KeyedHeader header = read_dada_header(candidate.file());
  check_plain_voltages(header);
  const DadaLayout layout = dada_layout(header);
  const std::size_t channel = candidate.coarse_channel(layout.coarse_channels);
  const unsigned bits = layout.packing.bits;
  const double rate_hz = header.rate_hz("TSAMP", 1e6);
  const double width_hz = header.has("BW") ? header.megahertz("BW") : 0;

  Capture capture{.time = dada_start(header)};
  const std::size_t before =
      header.count("OBS_OFFSET", 0, kMaxDadaOffset, 0) * 8 / (layout.values() * bits);
  if (capture.time)
    capture.time = advance(*capture.time, static_cast<std::int64_t>(before), rate_hz);
  std::vector<Tuning> tunings;
  if (header.has("FREQ") && header.has("BW")) {
    const CoarseBand band{header.megahertz("FREQ"), width_hz, layout.coarse_channels,
                          layout.parts == 2};
    capture.center_freq_hz = band.center_hz_of(channel);
    if (candidate.wants_all(layout.coarse_channels))
      tunings.resize(layout.coarse_channels * layout.polarisations);
    for (std::size_t i = 0; i < tunings.size(); ++i) {
      tunings[i] = {band.center_hz_of(layout.polarisation_last ? i / layout.polarisations
                                                               : i % layout.coarse_channels),
                    width_hz < 0};
    }
  }
  const std::string source = "the DADA header";
  auto recording = std::make_unique<Dada>(
      std::move(candidate.file()),
      RecordingInfo{.kind = "DADA",
                    .format = layout.packing.format(
                        bits == 32 ? Kind::floating : Kind::signed_integer, layout.parts == 2),
                    .sample_rate_hz = rate_hz,
                    .channels = static_cast<int>(layout.polarisations),
                    .lower_sideband = width_hz != 0 ? std::optional(width_hz < 0) : std::nullopt,
                    .captures = {capture},
                    .from = {source, source, source, source, source},
                    .coarse_channels = layout.coarse_channels,
                    .target = header.target("SOURCE", "RA", "DEC"),
                    .tunings = tunings},
      header, layout, channel);
  if (!layout.polarisation_last && !header.has("ORDER")) {
    recording->warn(
        "it has no ORDER, and is read as TPF. If a channel's two polarisations lie "
        "side by side, add ORDER TFP to its header.");
  }
  if (bits < 8) {
    recording->warn(
        fmt::format("DADA leaves the codes of {} bits to each instrument. They are "
                    "read as {}, from a byte's lowest bits up.",
                    bits, bits == 4 ? "two's complement" : "offset binary"));
  }
  return recording;
}

}  // namespace chirpd::io
