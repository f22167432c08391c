#pragma once

#include "bindings.hpp"
#include "lungo/layer.hpp"

namespace lungo::python {

/// The user's instance of lungo.Layer, or None for a layer of any other type.
nb::object instance_behind(const Layer& layer);

}  // namespace lungo::python
