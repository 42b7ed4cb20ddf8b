#pragma once

#include <any>
#include <map>
#include <typeindex>

namespace chirpd::dsp {

/// What settings are read into: the structs of the code that uses them, one of each type. A
/// struct's own initialisers are its settings' defaults.
class Values {
 public:
  template <class Part>
  [[nodiscard]] const Part& get() const {
    static const Part kDefaults{};
    const auto found = parts_.find(typeid(Part));
    return found == parts_.end() ? kDefaults : std::any_cast<const Part&>(found->second);
  }

  template <class Part>
  Part& edit() {
    std::any& part = parts_[typeid(Part)];
    return part.has_value() ? std::any_cast<Part&>(part) : part.emplace<Part>();
  }

 private:
  std::map<std::type_index, std::any> parts_;
};

}  // namespace chirpd::dsp
