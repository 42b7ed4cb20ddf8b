#include "tools/chirpctl/output/annotator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "io/events/detection_note.hpp"
#include "io/formats/sigmf/sigmf.hpp"
#include "tools/chirpctl/output/console.hpp"
#include "tools/chirpctl/output/replace_file.hpp"

namespace chirpd::chirpctl {
namespace {

namespace fs = std::filesystem;

/// The last capture that starts at or before a place, which `start_of` gives for each.
template <typename Start>
const io::Capture& capture_at(const std::vector<io::Capture>& captures, std::int64_t place,
                              Start start_of) {
  const auto after = std::ranges::upper_bound(captures, place, {}, start_of);
  return after == captures.begin() ? *after : *std::prev(after);
}

bool is_taken(const std::string& path) { return fs::exists(fs::symlink_status(path)); }

}  // namespace

Annotator::Annotator(const Playback& playback, const std::vector<config::StreamSettings>& streams)
    : input_(playback.input()), path_(playback.info().meta_path), described_(playback.info()) {
  if (input_.holds_spectra()) {
    throw io::RecordingError(
        playback.name(),
        "--annotate marks voltages for a SigMF viewer, and these are power spectra. Use --csv.");
  }
  if (path_.empty()) prepare_sidecar(playback);
  check_replaceable(path_);
  std::ignore = io::add_annotations(path_, current_text(), {});
  const std::size_t described_bytes = described_.format.value_or(input_.format).bytes() *
                                      static_cast<unsigned>(described_.channels.value_or(1));
  if (described_bytes != input_.sample_bytes()) {
    throw io::RecordingError(
        path_, fmt::format("it has samples of {} bytes, but format and channels make them {}, so "
                           "annotations would be misplaced. Correct the one that is wrong.",
                           described_bytes, input_.sample_bytes()));
  }
  for (const io::Capture& capture : playback.info().captures) {
    if (runs_.empty() || capture.shift < runs_.back().back().shift) runs_.emplace_back();
    runs_.back().push_back(capture);
  }
  for (const config::StreamSettings& settings : streams) {
    Stream& stream = streams_[settings.name];
    stream.input = input_;
    stream.input.swap_iq = settings.get<dsp::Input>().swap_iq;
    stream.bin_turns = 1 / static_cast<double>(settings.get<dsp::ChirpSearch>().fft_size);
  }
}

void Annotator::prepare_sidecar(const Playback& playback) {
  const std::string& name = playback.name();
  if (playback.info().kind == "SigMF archive") {
    throw io::RecordingError(name, "--annotate does not rewrite an archive. Unpack it with tar.");
  }
  if (!playback.progress() || !fs::is_regular_file(name)) {
    throw io::RecordingError(name, "--annotate needs a recording's file, by its name.");
  }
  // Metadata may name only a file in its own folder.
  const std::string dataset = fs::is_symlink(name) ? fs::canonical(name).string() : name;
  if (const auto found = io::find_sigmf_sidecar(dataset)) {
    path_ = *found;
    described_ = io::open_recording(path_)->info();
    return;
  }
  for (const std::string& candidate : io::sigmf_sidecar_names(dataset)) {
    if (is_taken(candidate) || is_taken(io::sigmf_pair(candidate).value().data)) continue;
    path_ = candidate;
    described_.format = input_.format;
    described_.sample_rate_hz = input_.sample_rate_hz;
    described_.channels = input_.channels;
    described_.captures.front().center_freq_hz = playback.facts().center_freq_hz;
    fresh_text_ =
        io::sidecar_metadata(dataset, fs::file_size(dataset), described_,
                             io::open_recording(name)->find_extents(io::kMaxSigmfCaptures));
    return;
  }
  throw io::RecordingError(name, "both names for its .sigmf-meta belong to other recordings.");
}

std::string Annotator::current_text() const {
  if (!fresh_text_.empty() && !is_taken(path_)) return fresh_text_;
  if (!fs::is_regular_file(path_)) throw io::RecordingError(path_, "it is not a plain file.");
  io::InputFile file(path_);
  if (file.size() > io::kMaxSigmfMetaBytes) throw io::RecordingError(path_, "it is past 1 GiB.");
  std::string text = file.take(file.size().value());
  // Another scan may have made it meanwhile, for a file that differs only in its extension.
  const std::string_view head = std::string_view(fresh_text_).substr(0, fresh_text_.rfind('['));
  if (!text.starts_with(head)) throw io::RecordingError(path_, "it was made during the scan.");
  return text;
}

void Annotator::take(const io::Event& event) {
  Stream& stream = streams_.at(event.stream);
  if (const auto* start = std::get_if<io::StartEvent>(&event.body)) {
    if (start->start.cause == io::Start::Cause::restart) ++stream.run;
    stream.input.sample_rate_hz = start->start.layout.sample_rate_hz;
  }
  const auto* found = std::get_if<io::DetectionEvent>(&event.body);
  const auto* group = std::get_if<io::GroupEvent>(&event.body);
  // A group's last report covers all of it.
  if (found == nullptr && (group == nullptr || !group->group.final)) return;
  if (notes_.size() == kMaxAnnotations) {
    throw std::runtime_error(fmt::format(
        "--annotate takes {} detections, and there are more. Raise the threshold, or use --csv.",
        kMaxAnnotations));
  }
  io::SigmfAnnotation& added = notes_.emplace_back(
      found != nullptr
          ? io::note_of(event.stream, *found, stream.bin_turns * stream.input.sample_rate_hz)
          : io::note_of(event.stream, *group));
  const std::int64_t file_sample =
      added.sample - capture_at(runs_.at(stream.run), added.sample, [](const io::Capture& c) {
                       return c.sample + c.shift;
                     }).shift;
  added.sample = described_.meta_origin + file_sample;
  if (!added.band) return;
  const io::Capture& capture = capture_at(described_.captures, file_sample, &io::Capture::sample);
  added.band = io::place_band(*added.band, stream.input, capture.center_freq_hz.value_or(0),
                              capture.sample_rate_hz.value_or(stream.input.sample_rate_hz));
}

void Annotator::write() const {
  std::size_t added = 0;
  replace_file(path_, [&]() -> std::optional<std::string> {
    io::EditedMetadata edited = io::add_annotations(path_, current_text(), notes_);
    added = edited.added;
    if (added == 0 && is_taken(path_)) return std::nullopt;
    return std::move(edited.text);
  });
  const std::size_t known = notes_.size() - added;
  note(fmt::format("{}: {} annotation{} added{}", path_, added, added == 1 ? "" : "s",
                   known > 0 ? fmt::format(", {} there already", known) : ""));
}

}  // namespace chirpd::chirpctl
