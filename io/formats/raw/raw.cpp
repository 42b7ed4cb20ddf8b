#include "io/formats/raw/raw.hpp"

#include "io/formats/other_containers.hpp"
#include "io/formats/raw/file_name.hpp"
#include "io/formats/sigmf/sigmf.hpp"

namespace chirpd::io {

std::unique_ptr<Recording> open_raw(Candidate& candidate) {
  InputFile& file = candidate.file();
  const std::string name = candidate.name();
  refuse_other_containers(file, extension_of(name));
  // Metadata leads back to this file only by its name, which must also tell of any compression.
  const bool findable = name != "-" && file.progress() && stored_name(name) == candidate.path() &&
                        file.compressed() == (name != candidate.path());
  std::optional<std::string> fault;
  try {
    if (const auto meta = findable ? find_sigmf_sidecar(name) : std::nullopt) {
      return open_recording(*meta);
    }
  } catch (const RecordingError& error) {
    fault = error.what();
  }
  auto recording = std::make_unique<Recording>(std::move(file), RecordingInfo{});
  if (fault) recording->warn("the metadata beside it is not used: " + *fault);
  complete_from_name(*recording, name, /*raw=*/true);
  return recording;
}

}  // namespace chirpd::io
