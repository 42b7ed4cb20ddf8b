#include "daemon/web/detector_module.hpp"

#include <nlohmann/json.hpp>

#include "dsp/detectors/kind.hpp"

namespace chirpd::daemon::web {

std::string detector_module() {
  nlohmann::ordered_json kinds;
  for (const dsp::DetectorKind& kind : dsp::detector_kinds()) {
    auto fields = nlohmann::ordered_json::array();
    for (const dsp::Field& field : kind.fields) {
      if (field.label.empty()) continue;
      fields.push_back(
          {{"key", field.key}, {"label", field.label}, {"unit", dsp::symbol_of(field.unit)}});
    }
    kinds[kind.name] = {{"noun", kind.noun}, {"span", kind.span_label}, {"fields", fields}};
  }
  return "export default " + kinds.dump() + ";\n";
}

}  // namespace chirpd::daemon::web
