#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <list>

#include "daemon/check/plan_report.hpp"
#include "daemon/stream/scan.hpp"
#include "dsp/core/settings/quantity.hpp"
#include "io/events/event_json.hpp"
#include "tools/chirpctl/commands.hpp"
#include "tools/chirpctl/division.hpp"
#include "tools/chirpctl/output/annotator.hpp"
#include "tools/chirpctl/output/console.hpp"
#include "tools/chirpctl/output/event_csv.hpp"
#include "tools/chirpctl/output/event_printer.hpp"
#include "tools/chirpctl/output/event_table.hpp"
#include "tools/chirpctl/output/heimdall_file.hpp"
#include "tools/chirpctl/output/turboseti_file.hpp"
#include "tools/chirpctl/playback.hpp"
#include "tools/chirpctl/process/interrupt.hpp"

namespace chirpd::chirpctl {
namespace {

using dsp::format_quantity;
using dsp::Topic;
using dsp::Unit;

constexpr std::size_t kMinBlockBytes = std::size_t{64} << 10;
constexpr std::size_t kMaxBlockBytes = std::size_t{16} << 20;

config::Command scan_command() {
  return {
      "chirpctl scan",
      "FILE [settings]",
      "Searches a recording with the daemon's own pipeline. FILE is WAV, SigMF, NumPy, filterbank, "
      "GUPPI raw, VDIF, DADA, or raw "
      "samples, which need --format and --sample-rate unless their name gives them; - is standard "
      "input. Settings beat what the recording says of itself.\n\n"
      "  chirpctl scan meters.cu8 --sample-rate 2.4M --detector burst --snippets cuts\n"
      "  chirpctl scan lora.wav --chirp-rates -150M:150M\n"
      "  chirpctl scan sky.sigmf-meta --detector pulse --dm 50:60\n"
      "  rtl_sdr -s 2.4M -f 868M - | chirpctl scan - --format cu8 --sample-rate 2.4M",
      with_output_options(with_reading_options(
          {{"csv", "", "Print the detections and groups as CSV, for a spreadsheet."},
           {"annotate", "",
            "Add the detections to the recording's SigMF metadata. A file of another kind gets a "
            ".sigmf-meta beside it."},
           {"dat", "FILE",
            "Also write the tracks of a search with sum-frames as turboSETI's .dat."},
           {"start", "SAMPLE",
            "Begin at this index, or at a time with its unit, such as 90s. Events keep the whole "
            "recording's indices and times."},
           {"length", "SAMPLES", "Search only this many samples, or this long."},
           {"plan", "",
            "Search nothing, and print as JSON how the recording may be divided among several "
            "scans."},
           {"cand", "FILE",
            "Write the dispersed pulses to a .cand file, as heimdall does, and their MJDs to "
            "FILE.mjd."},
           {"stream", "NAME", "Run only this stream of --config, not all of them."}})),
      {Topic::file, Topic::samples, Topic::backend, Topic::search, Topic::detector, Topic::reports},
      {"snippets", "snippet-limit"},
      1};
}

/// Sends events where the options say.
class Results final : public io::EventSink {
 public:
  explicit Results(const config::CommandLine& line)
      : as_csv_(line.has("csv")), as_table_(wants_table(line)) {
    if (as_csv_ && (line.has("json") || line.has("table"))) {
      throw config::Error(fmt::format("--csv and --{} both set the output. Keep one of them.",
                                      line.has("json") ? "json" : "table"));
    }
  }

  void annotate(const Playback& playback, const std::vector<config::StreamSettings>& streams) {
    annotator_.emplace(playback, streams);
  }

  void begin() const {
    if (as_csv_) print_result(csv_header());
  }

  void publish(io::Event event) override {
    if (annotator_) annotator_->take(event);
    if (cand) cand->take(event);
    if (dat) dat->take(event);
    if (std::holds_alternative<io::Gap>(event.body)) ++gaps_;
    if (std::holds_alternative<dsp::Overflow>(event.body)) ++overflows_;
    printer_.add(std::move(event));
  }

  [[nodiscard]] EventPrinter& printer() { return printer_; }

  void finish(bool whole) const {
    if (as_csv_ && gaps_ + overflows_ > 0) {
      warn(
          fmt::format("CSV has only detections, and leaves out {} gap and {} overflow events. "
                      "--json shows them.",
                      gaps_, overflows_));
    }
    if (annotator_ && whole) annotator_->write();
    if (annotator_ && !whole) warn("no annotations are written, since the scan is not complete.");
  }

  std::optional<HeimdallFile> cand;
  std::optional<TurbosetiFile> dat;

 private:
  void print(const io::Event& event) {
    if (as_csv_) {
      print_result(csv_row(event));
    } else if (as_table_) {
      print_result(table_.lines(view_event(io::to_json(event)).value()));
    } else {
      print_result(io::to_json(event));
      print_result("\n");
    }
  }

  bool as_csv_;
  bool as_table_;
  EventTable table_;
  std::optional<Annotator> annotator_;
  std::uint64_t gaps_ = 0;
  std::uint64_t overflows_ = 0;
  EventPrinter printer_{[this](const io::Event& event) { print(event); }};
};

struct Lane {
  Lane(const config::StreamSettings& stream, const dsp::SampleFacts& facts,
       const dsp::Backend& backend, io::EventSink& events)
      : origins(stream.origins), scan(stream, facts, daemon::detectors_on(backend), events, warn) {}

  config::Origins origins;
  daemon::Scan scan;
};

void note_plan(const std::string& stream, const dsp::Search& search, const dsp::Plan& plan) {
  note(fmt::format("{}: {}, threshold {}", stream,
                   dsp::kind_of(search.detector).describe(search, plan).summary,
                   daemon::describe_threshold(plan)));
}

std::size_t block_bytes_for(const std::list<Lane>& lanes) {
  std::size_t block_bytes = kMinBlockBytes;
  for (const Lane& lane : lanes) {
    block_bytes = std::clamp(lane.scan.plan().batch_bytes, block_bytes, kMaxBlockBytes);
  }
  return block_bytes;
}

/// False if it was interrupted.
bool search(Playback& playback, std::list<Lane>& lanes, EventPrinter& printer) {
  const std::size_t block_bytes = block_bytes_for(lanes);
  while (const auto block = playback.next(block_bytes)) {
    for (Lane& lane : lanes) {
      located(lane.origins, [&] { lane.scan.push(block->header, block->bytes); });
      // With several streams, what is still in flight would decide how their events interleave.
      if (block->ran_dry || lanes.size() > 1) lane.scan.drain();
    }
    printer.send();
    show_progress(playback.progress(), playback.signal_s());
    if (interrupted()) return false;
  }
  return true;
}

}  // namespace

int run_scan(std::span<const std::string> args) {
  const config::CommandLine line = read_command_line(scan_command(), args);
  widen_result_buffer();
  const config::Settings settings = load_search_settings(line);
  const auto streams = pick_streams(settings, line);
  Results results(line);
  const dsp::Backend backend = chosen_backend(settings);
  Reading reading(line);
  reading.threads = backend.threads;
  Playback playback(line.operands[0], streams.front(), reading);
  playback.check_serves(streams);
  note(playback.describe());
  if (line.has("plan")) {
    print_result(describe_division(playback, streams, backend));
    return 0;
  }
  if (line.has("annotate")) results.annotate(playback, streams);
  if (const auto path = line.value("cand")) results.cand.emplace(*path, line.operands[0]);
  if (const auto path = line.value("dat"))
    results.dat.emplace(*path, line.operands[0], playback.info());

  note("back end " + daemon::describe(backend));
  // Not from a settings file, whose folder is a daemon's: this would push out its snippets.
  std::optional<io::SnippetStore> snippets;
  if (const auto& wanted = settings.get<io::SnippetSettings>();
      line.sets("snippets") && !wanted.path.empty()) {
    try {
      snippets.emplace(
          wanted.path, wanted.limit_bytes,
          [](std::string_view text) { warn(fmt::format("snippets: {}", text)); }, true);
    } catch (const std::runtime_error& error) {
      throw config::Error(fmt::format("snippets {}", error.what()));
    }
  }
  const std::string run = io::new_run_name();
  std::list<Lane> lanes;
  for (const config::StreamSettings& stream : streams) {
    located(stream.origins,
            [&] { lanes.emplace_back(stream, playback.facts(), backend, results); });
    if (snippets) lanes.back().scan.cut_snippets(*snippets, run);
    if (results.cand)
      results.cand->add_stream(stream.name, stream.search(playback.facts()),
                               lanes.back().scan.plan());
    note_plan(stream.name, stream.search(playback.facts()), lanes.back().scan.plan());
    if (results.dat)
      results.dat->add_stream(stream.search(playback.facts()), lanes.back().scan.plan());
  }

  playback.reserve(block_bytes_for(lanes), backend.kind);
  catch_interrupts();
  results.begin();
  const auto started = std::chrono::steady_clock::now();
  bool whole = false;
  try {
    whole = search(playback, lanes, results.printer());
    for (Lane& lane : lanes) lane.scan.finish();
  } catch (...) {
    results.printer().finish();  // What was found before the fault.
    throw;
  }
  results.printer().finish();
  std::uint64_t detections = 0;
  for (Lane& lane : lanes) {
    detections += lane.scan.counters().detections;
    if (const std::uint64_t count = lane.scan.counters().samples_dropped; count > 0 && whole) {
      warn(
          fmt::format("{} samples made no whole frame of {}. Is the recording cut short, or are "
                      "pulses, pulse-samples or channels wrong?",
                      count, lane.scan.plan().frame_samples));
    }
  }
  if (snippets)
    std::ignore = snippets->finish(std::chrono::steady_clock::now() + std::chrono::hours(24));
  warn_of_nonfinite(lanes.front().scan.counters().samples_nonfinite);
  if (const std::uint64_t blanked = lanes.front().scan.counters().samples_blanked; blanked > 0)
    note(fmt::format("{} sample{} blanked as interference", blanked, blanked == 1 ? "" : "s"));
  results.finish(whole);
  if (results.cand && (whole || !playback.progress())) results.cand->write();
  if (results.dat && (whole || !playback.progress())) results.dat->write(playback.signal_s());
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - started;
  note(fmt::format("{}{} detection{} in {} of signal, searched in {}",
                   whole ? "" : "interrupted: ", detections, detections == 1 ? "" : "s",
                   format_quantity(playback.signal_s(), Unit::seconds, 4),
                   format_quantity(took.count(), Unit::seconds, 4)));
  // An interrupt is how a live pipe ends, but it leaves a file half done.
  return whole || !playback.progress() ? 0 : 1;
}

}  // namespace chirpd::chirpctl
