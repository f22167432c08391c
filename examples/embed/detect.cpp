// Prints what a trained net finds in a picture.
#include <cstdio>
#include <lungo/predictor.hpp>

int main(int argc, char** argv) {
  if (argc != 3 && argc != 4) {
    std::fputs("usage: detect MODEL_FILE PICTURE, or detect NET WEIGHTS PICTURE\n", stderr);
    return 2;
  }
  try {
    auto predictor = argc == 3 ? lungo::Predictor(argv[1]) : lungo::Predictor(argv[1], argv[2]);
    const lungo::Prediction prediction = predictor.predict(argv[argc - 1]);
    for (const auto& object : prediction.objects) {
      const auto [left, top, right, bottom] = object.box;
      std::printf("%s %.4f at %.0f,%.0f to %.0f,%.0f\n", object.name.c_str(), object.score, left,
                  top, right, bottom);
    }
  } catch (const lungo::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
