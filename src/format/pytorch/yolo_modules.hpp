// Writes the modules that YOLOs are made of as layers, with the names that the zoo's blocks give
// them.
#pragma once

#include "format/pytorch/module.hpp"

namespace lungo::pytorch {

class ModuleWriter {
 public:
  /// Returns the blob that the module gives, which is `top` unless it does nothing. Throws Error
  /// for a module that it does not know, or that has a part that it does not know.
  std::string add(const Module& module, const std::string& bottom, const std::string& top);
  std::string add(const Module& module, const std::string& bottom) {
    return add(module, bottom, module.name());
  }
  /// `fields` is prototxt.
  std::string layer(const std::string& name, const std::string& type,
                    const std::vector<std::string>& bottoms, const std::string& top,
                    const std::string& fields = {});
  std::string concat(const Module& module, const std::vector<std::string>& bottoms);

  /// Fields that every further layer gets, such as its phase.
  void set_rules(std::string rules) { rules_ = std::move(rules); }
  const std::string& text() const { return text_; }

 private:
  using Blob = const std::string&;
  std::string convolution(const Module& module, Blob bottom, Blob top);
  std::string sequence(const Module& module, Blob bottom, Blob top);
  std::string bottleneck(const Module& module, Blob bottom, Blob top);
  std::string csp_unit(const Module& module, Blob bottom, Blob top);
  std::string stage(const Module& module, Blob bottom, Blob top);
  std::string half_stage(const Module& module, Blob bottom, Blob top);
  std::string pyramid_pool(const Module& module, Blob bottom, Blob top);
  std::string transformer(const Module& module, Blob bottom, Blob top);
  std::string attention(const Module& module, Blob bottom, Blob top);
  std::string prototypes(const Module& module, Blob bottom, Blob top);
  std::string enlarge(const Module& module, Blob bottom, Blob top);
  std::string upsample(const Module& module, Blob bottom, Blob top);
  std::string max_pool(const Module& module, Blob bottom, Blob top);
  std::string identity(const Module& module, Blob bottom, Blob top);

  std::string pool_named(const std::string& name, const Module& module, Blob bottom, Blob top);
  /// The two halves of what the module's `cv1` gives.
  std::vector<std::string> halves(const Module& module, Blob bottom);
  std::string join(const Module& module, const std::vector<std::string>& parts);
  /// `last`, and then the sum with the module's own bottom if it has `add`.
  std::string residual(const Module& module, const Module& last, Blob bottom, Blob own, Blob top);

  std::string text_;
  std::string rules_;
};

/// Throws Error unless it is of Ultralytics or of PyTorch, with one of these types.
void require_type(const Module& module, const std::vector<std::string>& types);
/// Throws Error if it has any other children, or if it is a block with weights of its own. With no
/// children named, they must be numbered.
void require_parts(const Module& module, const std::vector<std::string>& parts);
/// Throws Error unless each attribute is absent, or has this value.
void require_usual(const Module& module,
                   std::initializer_list<std::pair<const char*, Index>> usual);

}  // namespace lungo::pytorch
