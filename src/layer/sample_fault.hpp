// A fault that a layer finds, on the host, in one sample of its batch.
#pragma once

#include "lungo/error.hpp"
#include "lungo/shape.hpp"

namespace lungo {

/// The net puts the sample's record before the message, which goes on as in "has label 7".
class SampleFault : public Error {
 public:
  SampleFault(int input, Index sample, std::string message, std::string help)
      : Error(std::move(message), std::move(help)), input_(input), sample_(sample) {}

  int input() const { return input_; }
  Index sample() const { return sample_; }

 private:
  int input_;
  Index sample_;
};

}  // namespace lungo
