// The module lungo._core. The package's classes wrap it, and hold a lock while they call it.
#include "bindings.hpp"
#include "distributed/process_group.hpp"
#include "format/prototxt/schema.hpp"
#include "layer/registry.hpp"
#include "predict/image_input.hpp"

namespace lungo::python {
namespace {

// A message may quote a file in any encoding.
void raise_as_python_error(const std::exception_ptr& thrown, void* type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    std::string_view text = error.what();
    if (constexpr std::string_view kPrefix = "error: "; text.starts_with(kPrefix))
      text.remove_prefix(kPrefix.size());
    PyErr_SetObject(static_cast<PyObject*>(type), to_text(text).ptr());
  }
}

std::vector<std::string> layer_types() {
  std::vector<std::string> names;
  for (const auto& entry : layer_registry()) names.push_back(entry.first);
  return names;
}

nb::bytes schema_bytes() {
  const std::string bytes = prototxt::serialized_schema();
  return nb::bytes(bytes.data(), bytes.size());
}

nb::object image_in(const Path& path, int channels) {
  Image image;
  {
    const nb::gil_scoped_release released;
    image = read_image(path, channels);
  }
  return to_numpy(std::move(image.pixels), {image.height, image.width, image.channels});
}

}  // namespace
}  // namespace lungo::python

NB_MODULE(_core, module) {
  using namespace lungo::python;
  // Python layers may hold their net until the interpreter ends.
  nb::set_leak_warnings(false);
  PyObject* error = PyErr_NewExceptionWithDoc(
      "lungo.Error", "A fault in a file, an argument or the machine.", PyExc_RuntimeError, nullptr);
  module.attr("Error") = nb::handle(error);
  nb::register_exception_translator(raise_as_python_error, error);

  module.attr("version") = LUNGO_VERSION;
  module.def("release_threads", lungo::release_threads);
  module.def("layer_types", layer_types);
  module.def("schema", schema_bytes);
  module.def("read_picture", image_in);
  module.def("solver_rank", [] { return lungo::process_seat().worker; });
  module.def("solver_count", [] { return lungo::process_seat().workers; });
  bind_net(module);
  bind_solver(module);
  bind_predictor(module);
}
