#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "daemon/settings.hpp"
#include "dsp/core/settings/text.hpp"
#include "io/formats/sigmf/sigmf.hpp"
#include "tools/bench/scoreboard/board.hpp"
#include "tools/bench/scoreboard/cases.hpp"
#include "tools/bench/selection.hpp"
#include "tools/chirpctl/commands.hpp"
#include "tools/chirpctl/output/console.hpp"
#include "tools/chirpctl/output/replace_file.hpp"
#include "tools/chirpctl/process/private_daemon.hpp"

namespace chirpd::chirpctl {
namespace {

namespace scoreboard = bench::scoreboard;
using synth::Fault;

bench::Names fault_names() { return {Fault::kNames.begin(), Fault::kNames.end()}; }

config::Command scoreboard_command(const bench::Names& cases) {
  return {
      "chirpctl bench scoreboard",
      "[CASE...] [options]",
      fmt::format(
          "Searches random scenes of mixed signals, on a clean receiver and on faulty ones. It "
          "counts the signals that are found once, found once with the wrong length (misfit), "
          "split, merged or missed, and the events that are invented or are a fault's click. "
          "CASE is {}. With none named it runs them all; the table breaks those that are "
          "named down by signal and by fault.\n\n"
          "  chirpctl bench scoreboard --seeds 16\n"
          "  chirpctl bench scoreboard dm --fault gain-step --failures\n"
          "  chirpctl bench scoreboard chirp --fault mirror --seed 3 --write scene.sigmf-meta",
          dsp::alternatives(cases)),
      with_output_options(
          {{"seeds", "N", "Scenes for each case and fault. Default: 1."},
           {"seed", "N", "The first of them. Default: 1."},
           {"fault", "NAME", fmt::format("Only this one: {}.", dsp::alternatives(fault_names()))},
           {"failures", "", "List what went wrong, with truth and events, and no counts."},
           {"write", "FILE",
            "Write one scene as SigMF with its truth, and its search as a .conf beside it, "
            "replacing them. It needs one CASE and --fault."}}),
      {dsp::Topic::backend}};
}

std::vector<Fault::Kind> chosen_faults(const config::CommandLine& line) {
  const auto wanted = line.value("fault");
  std::vector<Fault::Kind> kinds;
  for (std::size_t i = 0; i < Fault::kNames.size(); ++i) {
    if (!wanted || *wanted == Fault::kNames.at(i)) kinds.push_back(static_cast<Fault::Kind>(i));
  }
  if (kinds.empty()) {
    throw config::Error(fmt::format("{} is not a fault. Try {}.", dsp::quote(*wanted),
                                    dsp::alternatives(fault_names())));
  }
  return kinds;
}

void write_round(const scoreboard::Round& round, const io::SigmfPair& pair) {
  const auto write = [](const std::string& path, std::string_view bytes) {
    replace_file(path, [&] { return std::string(bytes); });
  };
  const auto write_samples = [&](const std::string& path, const synth::Signal& x) {
    write(path, {reinterpret_cast<const char*>(x.data()), x.size() * sizeof(x[0])});
  };
  const auto beside = [&](const char* extension) {
    return std::filesystem::absolute(pair.meta).replace_extension(extension).string();
  };
  dsp::Search search = round.search;
  const dsp::Input& input = search.input;
  std::vector<io::SigmfAnnotation> annotations;
  for (const scoreboard::Sent& sent : round.truth.signals) {
    const auto& [span, position, slope, trial] = sent.locus;
    const bool in_hz = round.of.position_key == "offset_hz";
    const double middle_hz = input.center_freq_hz + (in_hz ? position : 0);
    const double half_hz = in_hz
                               ? sent.reach + std::abs(slope) * static_cast<double>(span.size()) / 2
                               : input.sample_rate_hz / 2;
    annotations.push_back({span.begin, span.size(),
                           dsp::Band{middle_hz - half_hz, middle_hz + half_hz},
                           fmt::format("{}, {:.0f} dB over", sent.kind, sent.margin_db)});
  }
  std::ranges::stable_sort(annotations, {}, &io::SigmfAnnotation::sample);
  write_samples(pair.data, round.samples);
  write(pair.meta, io::sigmf_metadata(input, annotations));

  if (auto* pulse = std::get_if<dsp::PulseSearch>(&search.detector); pulse && pulse->waveform) {
    if (auto* recorded = std::get_if<dsp::RecordedWaveform>(&*pulse->waveform)) {
      recorded->name = beside(".cf32");
      write_samples(recorded->name, recorded->samples);
    }
  }
  write(beside(".conf"), settings_text(search));
  note(fmt::format("wrote {}. Scan or plot it with --config {}", pair.meta, beside(".conf")));
}

}  // namespace

int run_scoreboard(std::span<const std::string> args) {
  const auto cases = scoreboard::cases();
  const bench::Names names = bench::names_in(cases);
  const auto line = bench::parse_with_names(scoreboard_command(names), args, names, "case");
  if (line.reply) return reply(*line.reply);
  const bool as_table = wants_table(line);
  const int seeds = config::count_option<int>(line, "seeds", 1, 1e9).value_or(1);
  const int first = config::count_option<int>(line, "seed", 0, 1e9).value_or(1);
  const auto faults = chosen_faults(line);
  const auto pair = io::sigmf_pair(line.value("write").value_or(""));
  if (line.has("write") && !(pair && line.operands.size() == 1 && faults.size() == 1 && seeds == 1))
    throw config::Error("--write needs a FILE named .sigmf-meta, one CASE, one seed and --fault.");
  const dsp::Backend backend = chosen_backend(daemon::load_settings(line));

  const bool lists = line.has("failures");
  if (as_table && !lists) print_result(scoreboard::Board::heading());
  for (const scoreboard::Case& each : cases) {
    if (!bench::selects(line, each.name)) continue;
    scoreboard::Player player(each, backend);
    scoreboard::Board board(each.name);
    for (const Fault::Kind fault : faults) {
      for (int seed = first; seed < first + seeds; ++seed) {
        const scoreboard::Round round = player.play(fault, seed);
        board.add(round);
        if (lists) print_result(scoreboard::failures(round, !as_table));
        if (pair) write_round(round, *pair);
      }
    }
    if (!lists)
      print_result(as_table ? board.text(!line.operands.empty()) : board.json(backend, seeds));
    flush_results();
  }
  return 0;
}

}  // namespace chirpd::chirpctl
